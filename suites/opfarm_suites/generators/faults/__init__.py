"""One module for each kind of fault. A generator knows a kind, never a particular bug."""
