"""How large a statement may be. docs/language.md lists the same figures."""

from dataclasses import dataclass

from psgrun.common.errors import InputError, Span


@dataclass(frozen=True)
class Limit:
    most: int
    what: str

    def error(self, span: Span) -> InputError:
        return InputError(f"this passes the limit of {self.most:,} {self.what}", span)

    def check(self, amount: int, span: Span) -> None:
        if amount > self.most:
            raise self.error(span)


STATEMENT_SIZE = Limit(10_000_000, "characters on the size of a statement")
EXPANDED_SIZE = Limit(200_000_000, "characters on the size of a statement with its cycles expanded")
PROBLEMS = Limit(100_000, "problems per statement")
CYCLE_DEPTH = Limit(50, "levels on the nesting of cycles")
CYCLE_NAMES = Limit(1_000, "names in a cycle")
CALL_DEPTH = Limit(50, "levels on the nesting of calls")
NAME_LENGTH = Limit(128, "characters in a name")
SET_MEMBERS = Limit(100_000, "members of a function set")
ALL_MEMBERS = Limit(2_000_000, "members of all function sets of a statement")
BLOCK_COPIES = Limit(10_000, "block copies")
BLOCK_VARIABLES = Limit(1_000_000, "variables in a block")
BLOCK_ENTRIES = Limit(50_000_000, "rows and nonzero entries in a block")
DUMMY_ENTRIES = Limit(200_000_000, "entries in the dummies of a column")
SPLINE_VARIABLES = Limit(10_000, "coefficients in a spline_sum")
