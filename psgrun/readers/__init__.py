"""From files and frames to matrices, points and vectors."""
