"""From a graph to the source of a Python function of PyTorch calls. Writing it needs no PyTorch.

The backend executes that source and a repro script prints it, so the two cannot differ. It may use `torch`,
`F`, `inf` and `nan`. Its tensors are numbered, since a case's own names may be anything.
"""
