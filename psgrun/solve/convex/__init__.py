"""The loops that solve a convex task, with or without integer variables."""
