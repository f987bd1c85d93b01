"""The records that are sent and stored."""
