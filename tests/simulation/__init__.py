"""A whole farm in one thread and in virtual time, under faults that a seed chooses.

The coordinator, its routes for workers, its SQLite files and the workers are the product's own code, with
their own loops. Each of their threads is a greenlet, and `world.py` chooses which one runs next. Only the
network, the broker, the clocks, the room on disks and the process that executes cases are stand-ins.

Start at `simulation.py`. `scenario.py` draws the farm and its faults, and `checks.py` says what must hold.
"""
