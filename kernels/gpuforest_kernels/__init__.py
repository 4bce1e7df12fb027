"""Compiled code for gpuforest: arrays in, arrays out.

The modules at this level hold the rules that define a forest. They run unchanged on the CPU and on CUDA.
`cpu` and `cuda` only schedule them, which is why both give the same bits.

Two habits keep it so. Every sum is of integers, so its order cannot matter. No floating-point product
feeds an addition, because NVVM would fuse the pair and the CPU would not.
"""
