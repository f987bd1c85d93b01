"""From a graph to the source of a function of PyTorch calls, which may use `torch`, `F`, `inf` and `nan`."""
