"""The long-lived worker, which takes jobs for every target of its machine."""
