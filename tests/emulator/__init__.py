"""Runs the product's kernels and CUDA host code without a GPU. See docs/testing.md."""
