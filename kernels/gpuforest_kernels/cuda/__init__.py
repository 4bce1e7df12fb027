"""The rules scheduled for CUDA. A block of whole warps works on one tree, or one set, at a time."""
