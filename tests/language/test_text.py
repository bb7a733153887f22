"""Statements as people type and save them."""

import pytest
from statements import check, meaning, refusal

from psgrun.common.errors import InputError
from psgrun.language import read_statement

CLEAN = """\
Problem: mix, type = maximize
  avg_g(matrix_r) - 0.5*cvar_risk(0.9, matrix_t1,...,matrix_t3)
Constraint: cap, >= -1, <= 2
  variable("x")
Box: >= 0
"""

SPELLINGS = {
    "windows": lambda text: "\ufeff" + text.replace("\n", "\r\n"),
    "old mac": lambda text: text.replace("\n", "\r"),
    "no last newline": str.rstrip,
    "tabs": lambda text: text.replace(" ", "\t"),
    "no-break spaces": lambda text: text.replace(" ", "\xa0"),
    "zero-width spaces": lambda text: text.replace(",", ",\u200b"),
    "no blanks": lambda text: text.replace(" ", ""),
    "capitals": str.upper,
    "blank lines": lambda text: "\n \n" + text.replace("\n", "  \n\n"),
    "comments": lambda text: "% for {a}\n" + text.replace("\n", ' % 5" \u2013 end\n'),
    "minus signs": lambda text: text.replace("-", "\u2212"),
    "dashes": lambda text: text.replace("-", "\u2013"),
    "typeset": lambda text: text.replace(">=", "\u2265").replace("...", "\u2026"),
    "curly quotes": lambda text: text.replace('"x"', "\u201cx\u201d"),
    "no colons": lambda text: text.replace(":", ""),
    "short head": lambda text: text.replace("Problem: mix, type =", "problem_mix,"),
    "long bounds": lambda text: text.replace(">= -1, <= 2", "upper_bound = 2 lower_bound = -1"),
    "numbers": lambda text: text.replace("0.5", "5D-1").replace("0.9", "+.90").replace(" 2", " 2."),
}


@pytest.mark.parametrize("spell", SPELLINGS.values(), ids=SPELLINGS)
def test_other_spellings_mean_the_same(spell, tmp_path):
    (expected,) = check(CLEAN)
    path = tmp_path / "s.txt"
    path.write_bytes(spell(CLEAN).encode())
    for text in (spell(CLEAN), read_statement(path)):
        assert meaning(*check(text)) == meaning(expected)


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le", "cp1252"])
def test_other_encodings_are_named_as_the_cause(encoding, tmp_path):
    path = tmp_path / "s.txt"
    path.write_text(CLEAN + "% caf\xe9\n" * (encoding == "cp1252"), encoding=encoding)
    with pytest.raises(InputError, match="UTF-8"):
        check(read_statement(path))


def test_unreadable_file(tmp_path):
    for path in (tmp_path, tmp_path / "absent.txt"):
        with pytest.raises(InputError, match="cannot read the statement"):
            read_statement(path)


def test_lines_keep_their_numbers():
    error = refusal("% a\r\n\r\nparameter_a = 1\r\n\r\nminimize\r\n\r\n\tavg(matrix_z)\r\n")
    assert (error.span.line, error.span.column) == (7, 6)


def test_columns_with_signs_can_be_named():
    (problem,) = check(
        'minimize\n variable("S&P  500") + variable(Bond(X)) + variable("top 5%") % a comment\n'
        "Value: linear(matrix_odd)"
    )
    assert problem.variables == ("s&p 500", "bond(x)", "top 5%")
    assert problem.objective[1].call.label == 'variable("bond(x)")'
    assert meaning(*check(problem.text)) == meaning(problem)
