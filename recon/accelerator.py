"""Whether there is a CUDA GPU to compute on."""

import ctypes
from functools import cache


@cache
def cuda_available() -> bool:
    """Asks the driver first, to spare machines without one the seconds that torch takes to import."""
    try:
        ctypes.CDLL("libcuda.so.1")
    except OSError:
        return False
    import torch

    return torch.cuda.is_available()
