"""Kernels that run both interpreted and compiled. They never allocate, and access memory by `pointers`."""
