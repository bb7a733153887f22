"""From results to files: PSG's layout, the summary, the manifest and the report."""
