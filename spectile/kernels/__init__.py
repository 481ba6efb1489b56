"""numba kernels: arrays in, arrays out. They trust their input."""
