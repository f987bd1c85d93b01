"""How much a report in one file holds in full."""

FAILURES_KEPT = 100_000
"""Past this many failures, a file has only the worst of each cell, and at least one."""
RESULTS_READ = 2_000_000
"""Past this many results, a file has details only for failures."""
MESSAGE_LENGTH = 4000
"""A page cuts a backend's message to so many characters. The JSON report has all of it."""
