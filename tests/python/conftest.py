import os

import pytest

# On a GPU host, a skip would pass for success.
REQUIRES_GPU = "EMBCACHE_REQUIRE_GPU" in os.environ


@pytest.fixture(scope="session")
def torch():
    if REQUIRES_GPU:
        import torch
    else:
        torch = pytest.importorskip(
            "torch", reason="no PyTorch; docs/testing.md says how to add it"
        )
    import embcache.torch  # noqa: F401

    return torch


@pytest.fixture
def gpu(torch):
    if not torch.cuda.is_available():
        (pytest.fail if REQUIRES_GPU else pytest.skip)("no GPU")
    return f"cuda:{torch.cuda.current_device()}"


@pytest.fixture(params=["cpu", "gpu"])
def device(request, torch):
    return "cpu" if request.param == "cpu" else request.getfixturevalue("gpu")
