"""The rules scheduled for CUDA. A block of any size works on one tree, or one set, at a time."""
