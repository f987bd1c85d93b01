"""The suite `explore`: endless new cases, each a pure function of its id. Start at `stream.py`."""
