"""The one lowering of operators onto the primitives, shared by every kernel set. Start at `graph.py`."""
