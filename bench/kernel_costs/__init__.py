"""What the CUDA kernels would cost on a GPU, counted without one."""
