# A PyTorch for the CPU. PyPI's, and conda-forge's with MKL, are many times the download.
channels:
  - conda-forge
dependencies:
  - python=3.12
  - pytorch-cpu=2.13
  - numpy=2.5
  - libblas=*=*openblas
  - nomkl
  - pip
