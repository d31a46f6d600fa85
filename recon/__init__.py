"""Arrays in, arrays out: CT, anatomy, surface mapping, light transport, solvers and networks."""

from recon.kernel_cache import choose_kernel_cache

choose_kernel_cache()
