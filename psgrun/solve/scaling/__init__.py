"""Units in which a task's numbers are of order 1."""
