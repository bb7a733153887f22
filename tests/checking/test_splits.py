from itertools import combinations, pairwise

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from statements import calls_of, check

from psgrun.data.splits import even_cuts, permutation

PINNED = [3, 5, 7, 9, 6, 2, 8, 1, 10, 4]  # rows, from 1, under shuffle = 0


def rows(problem):
    return tuple(call.arguments[0].source.indices().tolist() for call in calls_of(problem))


def folds(split, count=11, outer="", **columns):
    """The training and held-out rows of each fold, from 0. Each problem must also run alone."""
    data = {"matrix_m": pd.DataFrame({"x": np.arange(count, dtype=float), **columns})}
    problems = check(f"{outer}\nfor {{#a; #b}} = {split}\nminimize\n avg(#a)\nValue: avg(#b)", data)
    for problem in problems:
        assert problem.variables == ("x",)
        assert rows(*check(problem.text, data)) == rows(problem)
    return [rows(problem) for problem in problems]


def span(start, stop):
    return list(range(start, stop))


def test_plain_folds_put_the_longer_first():
    found = folds("CrossValidation(4, matrix_m)")
    assert [held for _, held in found] == [[0, 1, 2], [3, 4, 5], [6, 7, 8], [9, 10]]
    assert all(sorted(fit + held) == span(0, 11) for fit, held in found)


def test_gap():
    assert folds("CrossValidation(3, matrix_m, gap = 2)") == [
        (span(6, 11), span(0, 4)),
        ([0, 1, 10], span(4, 8)),
        (span(0, 6), span(8, 11)),
    ]


def split_mix(seed, count):
    for index in range(1, count + 1):
        z = (seed + index * 0x9E3779B97F4A7C15) % 2**64
        z = (z ^ z >> 30) * 0xBF58476D1CE4E5B9 % 2**64
        z = (z ^ z >> 27) * 0x94D049BB133111EB % 2**64
        yield z ^ z >> 31


@pytest.mark.parametrize("seed", [0, 1, 2**53 - 1])
def test_the_permutation_is_the_documented_one(seed):
    keys = list(split_mix(seed, 500))
    assert permutation(500, seed).tolist() == sorted(range(500), key=keys.__getitem__)


def test_shuffled_folds_never_change():
    assert next(split_mix(0, 1)) == 0xE220A8397B1DCDAF
    assert (permutation(10, 0) + 1).tolist() == PINNED
    order = [row - 1 for row in PINNED]
    found = folds("CrossValidation(2, matrix_m, shuffle = 0)", 10)
    assert found[0] == (sorted(order[5:]), sorted(order[:5]))


@pytest.mark.parametrize("labels", [list("bbaaabccddd"), [7, 7, 3, 3, 3, 7, 5, 5, 9, 9, 9]])
def test_groups_come_in_order_of_first_appearance(labels):
    found = folds('CrossValidation(2, matrix_m, group = "Firm Name")', **{"firm name": labels})
    assert found == [(span(6, 11), span(0, 6)), (span(0, 6), span(6, 11))]
    found = folds("CrossValidation(4, matrix_m, group = id)", id=labels)
    assert [held for _, held in found] == [[0, 1, 5], [2, 3, 4], [6, 7], [8, 9, 10]]


def test_shuffled_groups_stay_together():
    found = folds("CrossValidation(10, matrix_m, group = g, shuffle = 0)", 20, g=span(0, 10) * 2)
    assert [held for _, held in found] == [[row - 1, row + 9] for row in PINNED]


def test_gap_around_groups():
    found = folds("CrossValidation(3, matrix_m, group = g, gap = 1)", 7, g=list("aabbbcc"))
    assert found[1] == ([0, 6], [2, 3, 4])


def test_a_group_column_is_a_label_in_the_whole_statement():
    plain, *_ = check(
        "minimize\n avg(matrix_g)\n"
        "for {#a} = CrossValidation(2, matrix_g, group = firm)\nminimize\n avg(#a)"
    )
    assert plain.variables == check(plain.text)[0].variables == ("x", "y")


@settings(derandomize=True, deadline=None, max_examples=200)
@given(st.lists(st.integers(1, 3) | st.integers(1, 40), min_size=1, max_size=9), st.data())
def test_groups_are_cut_as_evenly_as_any_way(sizes, data):
    parts = data.draw(st.integers(1, len(sizes)))
    edges = np.cumsum([0, *sizes])

    def badness(cuts):
        rows = [edges[stop] - edges[start] for start, stop in pairwise(cuts)]
        return max(rows), sum(n * n for n in rows), [-cut for cut in cuts]

    ways = ([0, *inner, len(sizes)] for inner in combinations(range(1, len(sizes)), parts - 1))
    assert even_cuts(edges, parts).tolist() == min(ways, key=badness)


def test_many_equal_groups_follow_the_plain_rule():
    assert np.diff(even_cuts(np.arange(0, 3 * 5004, 3), 4)).tolist() == [1251, 1251, 1251, 1250]


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ("", [(0, 4, 4, 7), (3, 7, 7, 10), (6, 10, 10, 11)]),
        (", gap = 2", [(0, 4, 6, 9), (3, 7, 9, 11)]),
        (", gap = 1, expanding = 1", [(0, 4, 5, 8), (0, 7, 8, 11)]),
        (", gap = 4, expanding = 0", [(0, 4, 8, 11)]),
    ],
)
def test_walk_forward(options, expected):
    found = folds(f"WalkForward(4, 3, matrix_m{options})")
    assert found == [(span(a, b), span(c, d)) for a, b, c, d in expected]


@pytest.mark.parametrize("outer", ["", ", shuffle = 3", ", gap = 1"])
@pytest.mark.parametrize("inner", ["CrossValidation(2, {}, shuffle = 1)", "WalkForward(2, 2, {})"])
def test_a_split_of_a_fold_treats_its_rows_as_a_matrix(outer, inner):
    header = f"CrossValidation(3, matrix_m{outer})"
    expected = [
        tuple([kept[row] for row in part] for part in fold)
        for kept, _ in folds(header, 12)
        for fold in folds(inner.format("matrix_m"), len(kept))
    ]
    assert folds(inner.format("#o"), 12, outer=f"for {{#o}} = {header}") == expected
