"""The coordinator's HTTPS API."""
