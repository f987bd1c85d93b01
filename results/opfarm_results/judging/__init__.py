"""Judging: profiles turn measurements into verdicts."""
