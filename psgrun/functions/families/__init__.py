"""The language's functions, a file per family."""
