"""FDK's two kernels for the CPU, in explicit vector code."""
