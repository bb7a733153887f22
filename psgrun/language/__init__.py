"""From the text of a statement to the parsed lines of each of its problems."""

from psgrun.language.text import read_statement

__all__ = ["read_statement"]
