from pathlib import Path

import numpy as np
import pytest
from statements import DATA, refusal

from psgrun.common.errors import InputError
from psgrun.language import limits, read_statement

BODY = "minimize\n avg(matrix_r)\n"


def cycles(depth, items):
    return "".join(f"for {{#{k:02}}} = {items(k)}\n" for k in range(depth))


PAST = {
    "long text": (limits.STATEMENT_SIZE, lambda: BODY + "%" * 10_000_000),
    "long parameter": (
        limits.STATEMENT_SIZE,
        lambda: f"parameter_a = {'1' * 100_000}\n{BODY}" + "parameter_a " * 100_000,
    ),
    "items that multiply": (
        limits.STATEMENT_SIZE,
        lambda: cycles(30, lambda k: "{" + f"#{k + 1:02}" * 10 + "}") + BODY + "#00",
    ),
    "long body": (
        limits.EXPANDED_SIZE,
        lambda: cycles(4, lambda _: ",".join(["{1}"] * 10)) + BODY + " avg(matrix_r)\n" * 2000,
    ),
    "plain problems": (limits.PROBLEMS, lambda: BODY * 100_001),
    "tuples": (limits.PROBLEMS, lambda: cycles(1, lambda _: "{1}," * 100_000 + "{1}") + BODY),
    "nested tuples": (limits.PROBLEMS, lambda: cycles(40, lambda _: "{1}, {2}") + BODY),
    "folds": (limits.PROBLEMS, lambda: "for {#a} = CrossValidation(1e9, matrix_r)\n" + BODY),
    "counts from names": (
        limits.PROBLEMS,
        lambda: (
            cycles(
                7,
                lambda k: (
                    f"CrossValidation(#{k - 1:02}, matrix_r)" if k == 6 else "{9}," * 5 + "{9}"
                ),
            )
            + BODY
        ),
    ),
    "cycles": (limits.CYCLE_DEPTH, lambda: cycles(5000, lambda _: "{1}") + BODY),
    "names": (limits.CYCLE_NAMES, lambda: "for {" + "#a;" * 1000 + "#b} = {1}\n" + BODY),
    "calls": (limits.CALL_DEPTH, lambda: BODY + "abs(" * 5000 + "matrix_r" + ")" * 5000),
    "name": (limits.NAME_LENGTH, lambda: f"minimize\n variable({'x' * 129})"),
    "range": (limits.SET_MEMBERS, lambda: BODY + "avg(matrix_t1,...,matrix_t999999999999)"),
    "long range": (limits.SET_MEMBERS, lambda: BODY + f"avg(matrix_t1,...,matrix_t{'9' * 40})"),
    "cut": (limits.SET_MEMBERS, lambda: BODY + "avg(cut(100001, matrix_r))"),
    "sets in a cycle": (
        limits.ALL_MEMBERS,
        lambda: cycles(2, lambda _: "{1}," * 19 + "{1}") + BODY + "variable(x1,...,x6000)",
    ),
    "block": (limits.BLOCK_COPIES, lambda: BODY + "avg(block(1e9, matrix_s))"),
}


@pytest.mark.parametrize(("limit", "text"), PAST.values(), ids=PAST)
def test_refusal_names_the_limit(limit, text):
    assert refusal(text()).message == f"this passes the limit of {limit.most:,} {limit.what}"


MANY_MEMBERS = {
    "ranges": BODY + "".join(f"variable(x{k}_1,...,x{k}_99999)\n" for k in range(21)),
    "cuts": BODY + "avg(abs(cut(99999, matrix_r)))\n" * 21,
    "vectors": BODY + "vector_long*avg(matrix_r)\n" * 21,
    "lists": cycles(5, lambda _: "{1}," * 9 + "{1}") + BODY + f"variable({'x,' * 20}y)",
    "groups": "for {#a} = CrossValidation(3, matrix_g, group = firm)\n"
    + (BODY + "variable(x1,...,x99999)\n") * 7,
}


@pytest.mark.parametrize("text", MANY_MEMBERS.values(), ids=MANY_MEMBERS)
def test_too_many_members_are_refused_before_any_is_made(text, monkeypatch):
    for name in ("statement.form_of", "terms.form_of"):
        monkeypatch.delattr(f"psgrun.checking.{name}")
    error = refusal(text, {**DATA, "vector_long": np.ones(99_999)})
    assert limits.ALL_MEMBERS.what in error.message


def test_members_count_also_where_the_longest_tuple_has_few():
    header = "for {#n; #p} = {2; the_longest}, {99999; b}\n"
    text = header + "Problem: #p\n" + "variable(x1,...,x#n)\n" * 21
    assert limits.ALL_MEMBERS.what in refusal(text).message


def test_a_huge_file_is_not_read_whole(tmp_path):
    path = tmp_path / "s.txt"
    with path.open("wb") as file:
        file.truncate(20_000_000)
    with pytest.raises(InputError, match="size of a statement"):
        read_statement(path)


def test_result_files_must_have_possible_names():
    text = f"Problem: {'p' * 120}\nConstraint: {'c' * 120}, <= 1\n linearmulti(matrix_r)"
    assert "too long" in refusal(text).message


def test_the_docs_state_every_limit():
    page = (Path(__file__).parents[2] / "docs" / "language.md").read_text(encoding="utf-8")
    for limit in vars(limits).values():
        if isinstance(limit, limits.Limit):
            assert f"| {limit.most:,} |" in page
