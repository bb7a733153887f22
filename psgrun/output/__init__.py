"""From results to tables and text."""
