"""Reads a finished folder back, to verify it or to draw it. No solver runs here."""
