"""The suite `explore`: endless new cases, each of which is a pure function of its id. Start at `stream.py`."""
