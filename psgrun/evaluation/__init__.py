"""Values and violations at a point, with no solver."""
