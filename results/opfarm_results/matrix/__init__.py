"""The conformance matrix: the judged results of one or more runs."""
