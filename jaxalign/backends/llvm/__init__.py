"""Kernels as machine code for the CPU, made by LLVM and called from within XLA's programs."""
