"""From a failure to its cause: trying, shrinking, tracing and bisecting are further runs."""
