"""From a request to a run: its cases, its targets and its shards."""
