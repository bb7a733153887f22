"""From the text of a statement to checked problems, before anything is solved."""

from psgrun.checking.statement import check_statement, check_syntax

__all__ = ["check_statement", "check_syntax"]
