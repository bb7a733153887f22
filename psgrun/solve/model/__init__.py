"""A task as a conic program that holds only the scenarios that matter."""
