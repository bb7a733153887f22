"""A result folder: PSG's files, the manifest, and the rules for writing there."""
