"""Helpers that know nothing of problems."""
