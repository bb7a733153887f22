"""Any text gives problems or an InputError, and a problem's own text gives the problem back."""

import random
import re
from contextlib import suppress

from hypothesis import given, settings
from hypothesis import strategies as st
from statements import check, meaning

from psgrun.checking import check_syntax
from psgrun.common.errors import InputError

SEED = """\
parameter_a = 0.9; parameter_m = matrix_r
for {#l, #k} = {0.5, 1}, {parameter_a, 2}
for {#a; #b; #n} = CrossValidation(2, matrix_g, group = firm, shuffle = 3), {matrix_r;matrix_t#k;z}
Problem: fit_#k_#n, type = minimize
Objective: risk, linearize = 1
  2*cvar_risk(#l, abs(#a)) - avg_g(L(#b)) + variable("x")
Constraint: budget, >= -Infinity, upper_bound = 1
  linear(matrix_one)
MultiConstraint: <= vector_levels
  vector_levels*max_risk(matrix_t1,...,matrix_t3)
Constraint: <= 9
  linearmulti(block(2, matrix_s))
Value: avg(cut(2, rows(1, 6, parameter_m)))
Box: >= 0, <= point_a, types = 0
Solver: van, timelimit = 5, init_point = point_a
end for
end
for {#w} = WalkForward(6, 3, matrix_r, gap = 1, expanding = 1)
calculate
Point: point_problem_fit_1_z
  pr_pen(0, L(#w) - L(takein(1, 2, matrix_r)))
Labels: matrix_g, firm
"""
TOKENS = re.findall(r"[\w#.]+|\s+|.", SEED)
EXTRA = [
    *"\0\r\t%\"'{}();,=*-\u0130\xdf\u2028\ud800\u0663",
    "1e999",
    "0",
    "\nend\n",
    "\nfor ",
    "9" * 5000,
]


def survives(text):
    with suppress(InputError):
        check_syntax(text, "s.txt")
    try:
        check(text)
    except InputError as error:
        assert "error: " in str(error)


def mutated(generator):
    tokens = list(TOKENS)
    for _ in range(generator.choice([1, 1, 2, 4])):
        start = generator.randrange(len(tokens))
        other = generator.choice(generator.choice([TOKENS, TOKENS, EXTRA]))
        tokens[start : start + generator.choice([0, 1, 1, 2, 9])] = [other] * generator.randrange(2)
    return "".join(tokens)


def test_the_seed_is_sound():
    assert len(check(SEED)) == 8


def test_damaged_statements():
    generator = random.Random(0)
    for _ in range(600):
        survives(mutated(generator))


@settings(derandomize=True, deadline=None, max_examples=150)
@given(st.text() | st.lists(st.sampled_from(TOKENS + EXTRA)).map("".join))
def test_any_text(text):
    survives(text)


def lines(strategy, least=0):
    return st.lists(strategy, min_size=least, max_size=2).map("".join)


def joined(*parts):
    return st.tuples(*(st.sampled_from(p) if isinstance(p, list) else p for p in parts)).map(
        "".join
    )


TERM = joined(
    [" ", "+", " 2*", " + .5E1 * ", "0*", "#n*"],
    ["AVG(", "cvar_risk_a(0.#n, ", "pm_pen(vector_two,", "max_risk( "],
    ["#a", "#b", "abs(G(#b))", "matrix_g", "cut(2, #a)", "matrix_t1,...,matrix_t2"],
    [")\n", ") % note\n\n"],
)
PROBLEM = joined(
    ["minimize\n", "Problem: p_#n\n", "problem_q#n, calculate\n", "Problem:\nObjective: o\n"],
    lines(TERM, 1),
    lines(joined(["Constraint: <= 1\n", "MultiConstraint < #n\n", "constraint\n"], lines(TERM, 1))),
    lines(joined(["Value:\n", "Point: point_a\n"], lines(TERM))),
    lines(st.sampled_from(["Box: >= -#n\n", "Box <= point_a, types = 2\n", "Solver: stages=#n\n"])),
)
SPLITS = [
    "CrossValidation(2, matrix_r, gap = 1)",
    "CrossValidation(2, matrix_g, shuffle = 5)",
    "CrossValidation(2, matrix_g, group = firm)",
    "WalkForward(5, 3, matrix_r)",
    "{matrix_r; matrix_t1; 7}",
]


@settings(derandomize=True, deadline=None, max_examples=80)
@given(st.sampled_from(SPLITS), PROBLEM)
def test_a_problem_prints_back_as_itself(split, body):
    for problem in check(f"for {{#a; #b; #n}} = {split}\n{body}"):
        (again,) = check(problem.text)
        assert meaning(again) == meaning(problem)
        assert again.text == problem.text == problem.text.lower()
