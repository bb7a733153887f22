"""Definitions, time order, missing cells and matching, in whole statements."""

import numpy as np
import pandas as pd
import pytest
from labelled import LEAST_CVAR, NAMES, gains, prices, solved
from statements import refusal

import psgrun

FOLDS = "for {{#a; #b; #k}} = {}\n" + LEAST_CVAR.format("#a").replace(
    "minimize", "Problem: fit_#k"
).replace("Box", "Value: avg(#b)\nBox")


def points(split, table):
    study = psgrun.run(FOLDS.format(split), {"matrix_r": table}, jobs=1)
    return study.points().iloc[:, 1:].assign(held_out=study.summary()["avg(#b)"])


def test_a_folds_file_repeats_the_definitions_that_it_needs(tmp_path):
    table = prices().assign(firm=[1, 2] * 12)[::-1]
    table.iloc[-8:, 2] = np.nan
    table.to_csv(tmp_path / "matrix_prices.csv")
    opening = (
        "matrix_p = by_date(matrix_prices)\nparameter_of = matrix_p\n"
        "matrix_unused = ones(matrix_x)\nMatrix_R = listed(returns(parameter_of))\n"
    )
    text = opening + FOLDS.format("WalkForward(8, 5, matrix_r)") + "Labels: matrix_r, firm"
    study = psgrun.run(text, tmp_path, tmp_path / "out", jobs=1)
    assert psgrun.verify(tmp_path / "out").differences == ()
    assert psgrun.run(text, tmp_path, tmp_path / "out", resume=True).resumed == 3
    for result in study:
        file = tmp_path / "out" / f"{result.name}.txt"
        assert "matrix_unused" not in file.read_text()
        assert psgrun.run(file, tmp_path)[0].point.equals(result.point)
    table.iloc[0, :3] *= 1.01  # the latest price, which every fold's matrix rests on
    table.to_csv(tmp_path / "matrix_prices.csv")
    assert not psgrun.verify(tmp_path / "out").ok
    again = psgrun.run(text, tmp_path, tmp_path / "out", resume=True)
    assert again[2].functions != study[2].functions


@pytest.mark.parametrize(
    ("opening", "words"),
    [
        ("matrix_a = returns(matrix_a)", "before it is defined"),
        ("matrix_a = ones(matrix_b)\nmatrix_b = matrix_r", "before it is defined"),
        ("matrix_a = matrix_r\nmatrix_a = matrix_r", "defined twice"),
        ("matrix_a = retruns(matrix_r)", "did you mean 'returns'"),
        ("minimize\n avg(matrix_r)\nmatrix_a = matrix_r", "must come before the first problem"),
    ],
)
def test_bad_definitions(opening, words):
    assert words in str(refusal(f"{opening}\nminimize\n avg(matrix_a)"))


@pytest.mark.parametrize(
    "split", ["WalkForward(12, 6, matrix_r)", "CrossValidation(3, matrix_r, gap = 2)"]
)
def test_time_order_does_not_depend_on_the_files(split):
    expected = points(split, gains().reset_index(drop=True))
    for table in (gains()[::-1], gains().sample(frac=1, random_state=1)):
        pd.testing.assert_frame_equal(points(split, table), expected, atol=1e-12)


def test_plain_cross_validation_keeps_the_files_order():
    split, table = "CrossValidation(3, matrix_r)", gains().sample(frac=1, random_state=1)
    pd.testing.assert_frame_equal(points(split, table), points(split, table.reset_index(drop=True)))


def test_parts_in_two_orders_are_refused():
    text = "minimize\n avg(cutout(1, 3, matrix_r, gap = 1))\nValue: avg(takein(1, 3, matrix_r))"
    assert "by_date(matrix_r)" in str(refusal(text, {"matrix_r": gains()[::-1]}))


def test_drawdown_follows_the_dates():
    text, point = "calculate\nPoint: point_w\n drawdown_dev_max(matrix_r)", {"equity": 1}
    wealth = gains().Equity.cumsum()
    result = solved(text, matrix_r=gains().sample(frac=1, random_state=2), point_w=point)
    assert list(result.functions.values()) == pytest.approx([(wealth.cummax() - wealth).max()])


def test_a_walk_never_cuts_through_a_date():
    panel = pd.concat([gains(8), gains(8, 1)])
    error = refusal(FOLDS.format("WalkForward(7, 4, matrix_r)"), {"matrix_r": panel})
    assert "2024-01-04" in error.message and "by = date" in error.hint
    expected = points("WalkForward(8, 4, matrix_r)", panel)
    pd.testing.assert_frame_equal(points("WalkForward(4, 2, matrix_r, by = date)", panel), expected)


@pytest.mark.parametrize("period", ["week", "month", "quarter", "year"])
def test_a_walk_counts_calendar_periods(period):
    table = gains(40).set_axis(pd.date_range("2023-11-20", periods=40, freq="3D"))
    text = f"for {{#a; #b}} = WalkForward(1, 1, matrix_r, by = {period})\ncalculate\nValue: L(#b)"
    sizes = [len(result.vectors["vector_l"]) for result in psgrun.run(text, {"matrix_r": table})]
    assert sizes == table.groupby(table.index.to_period(period[0].upper())).size().tolist()[1:]


def test_held_out_calls_are_known_through_operations():
    text = (
        "for {#a; #b} = CrossValidation(3, matrix_r)\nminimize\n"
        " meansquare_err(intercept(benchmark(gold, #a)))\n"
        "Value: meansquare_err(intercept(benchmark(gold, #b)))"
    )
    table = psgrun.run(text, {"matrix_r": gains()}).cross_validation()
    assert table.function.tolist() == ["meansquare_err(intercept(benchmark(gold,matrix_r)))"]
    assert table.held_out_mean[0] > table.in_sample_mean[0]


def late_gold():
    table = gains()
    table.iloc[:5, 2] = np.nan
    return table


def test_a_missing_cell_is_an_error_only_where_it_is_read():
    error = str(refusal(LEAST_CVAR.format("matrix_r"), {"matrix_r": late_gold()}))
    assert all(
        words in error for words in ("row 1: column 'gold'", "5 cells", "complete(", "listed(")
    )
    expected = solved(LEAST_CVAR.format("matrix_r"), matrix_r=gains()[5:]).objective
    for rows in ("complete(matrix_r)", "rows(6, 24, matrix_r)"):
        found = solved(LEAST_CVAR.format(rows), matrix_r=late_gold())
        assert found.objective == pytest.approx(expected)


@pytest.mark.parametrize(
    "term",
    [
        "cvar_risk(0.75, matrix_r)",
        "st_dev(matrix_r)\n quadratic(matrix_c)",
        "st_dev(matrix_r)\n polynom_abs(matrix_t)",
        "avg(matrix_r)\n entropyr(ones(matrix_r))",
    ],
)
def test_a_variable_that_is_not_listed_leaves_with_its_box_and_entries(term):
    text = f"minimize\n {term}\nConstraint: == 1\n linear(ones(matrix_r))\nBox: >= 0.1"
    order = ["Gold", "Equity", "Bond"]
    others = {
        "matrix_c": gains().cov().loc[order, order] * 100,
        "matrix_t": pd.DataFrame([[1, 1, 1], [0.3, 0.3, 0.4]], columns=NAMES) / 100,
    }
    found = solved(f"matrix_r = listed(matrix_g)\n{text}", matrix_g=late_gold(), **others)
    without = {k: v.drop("Gold", axis=1).drop("Gold", errors="ignore") for k, v in others.items()}
    expected = solved(text, matrix_r=gains().drop(columns="Gold"), **without)
    assert found.status == "optimal" and found.objective == pytest.approx(expected.objective)
    assert found.point["Gold"] == 0 and any("Gold" in note for note in found.notes)


def test_held_out_rows_never_decide_what_may_be_bought():
    table = gains()
    table.iloc[20:, 2] = np.nan
    text = LEAST_CVAR.format("rows(1, 18, listed(matrix_r))") + (
        "calculate\nPoint: point_problem_1\n avg(rows(19, 24, listed(matrix_r)))"
    )
    fit, score = psgrun.run(text, {"matrix_r": table})
    assert fit.point["Gold"] > 0.1
    loss = -(table[18:].fillna(0) @ fit.point).mean()
    assert list(score.functions.values()) == pytest.approx([loss])
    assert any("count as 0: Gold" in note for note in score.notes)


def test_selection_passes_over_a_variable_that_is_not_listed():
    table = late_gold().assign(y=gains().Gold * 3 + gains().Bond)
    text = "minimize\n meansquare_err(listed(benchmark(y, matrix_r)))\nSolver: predictive"
    assert solved(text, matrix_r=table).point["Gold"] == 0


def test_several_matrices_are_matched_by_date_or_index():
    text = "calculate\nPoint: point_w\n avg_max_risk(matrix_a, matrix_b)"
    one, other, point = gains(), gains(seed=1), {"bond": 1}
    expected = [np.maximum(-one.Bond, -other.Bond).mean()]
    for index in (one.index, pd.RangeIndex(24), [f"s{k}" for k in range(24)]):
        a, b = one.set_axis(index), other.set_axis(index).sample(frac=1, random_state=0)
        found = solved(text, matrix_a=a, matrix_b=b, point_w=point)
        assert list(found.functions.values()) == pytest.approx(expected)
    data = {"matrix_a": one[1:], "matrix_b": other[:-1], "point_w": point}
    assert "matrix_b has '2024-01-01' and matrix_a does not" in str(refusal(text, data))


CAPPED = """maximize
 linear(matrix_m)
Constraint: caps, <= vector_cap
 linearmulti(matrix_g)
Box: >= 0"""
GROUPS = {
    "matrix_m": (["A", "B"], [1, 1]),
    "matrix_g": pd.DataFrame(np.eye(2), ["Risky", "Safe"], ["A", "B"]),
}


def test_bounds_are_matched_by_label_and_files_show_it(tmp_path):
    data = GROUPS | {"vector_cap": pd.Series({"safe": 0.9, "risky": 0.3})}
    (result,) = psgrun.run(CAPPED, data, tmp_path)
    assert result.point.to_dict() == pytest.approx({"A": 0.3, "B": 0.9})
    for kind in ("", "slack_", "dual_"):
        lines = (tmp_path / f"vector_{kind}caps_problem_1.txt").read_text().splitlines()
        assert [line.split()[0] for line in lines] == ["id", "Risky", "Safe"]
    assert psgrun.verify(tmp_path, data).differences == ()
    assert psgrun.run(CAPPED, data, tmp_path, resume=True).resumed == 1
    assert solved(CAPPED, **GROUPS, vector_cap=[0.9, 0.3]).point["A"] == pytest.approx(0.9)
    other = GROUPS | {"vector_cap": pd.Series({"safe": 0.9, "cash": 0.3})}
    assert "matrix_g has 'risky' and vector_cap does not" in str(refusal(CAPPED, other))


def test_numbered_groups_are_matched_by_a_vectors_ids(tmp_path):
    (tmp_path / "matrix_m.csv").write_text("a,b\n1,1\n")
    (tmp_path / "matrix_s.csv").write_text("name,code\na,20\nb,10\n")
    (tmp_path / "vector_cap.csv").write_text("id,value\n10,0.9\n20,0.3\n")
    (result,) = psgrun.run(CAPPED.replace("matrix_g", "groups(code, matrix_s)"), tmp_path)
    assert result.point.to_dict() == pytest.approx({"a": 0.3, "b": 0.9})


def test_a_member_without_data_cannot_fill_its_groups_floor():
    sectors = pd.Series(
        {"Equity": "risky", "Bond": "safe", "Gold": "risky", "Bund": "safe"}, name="s"
    )
    floor = "Constraint: >= vector_floor\n linearmulti(groups(s, matrix_s))\nBox"
    text = LEAST_CVAR.format("matrix_r").replace("Box", floor)
    found = solved(text, matrix_r=gains(), matrix_s=sectors, vector_floor={"safe": 0.9, "risky": 0})
    assert (found.point["Bond"], found.point["Bund"]) == pytest.approx((0.9, 0))


def test_names_come_back_as_they_are_spelled(tmp_path):
    data = {"matrix_r": gains(), "matrix_one": (["equity", "BOND", "gold"], [1, 1, 1])}
    text = (
        LEAST_CVAR.format("matrix_r").replace("ones(matrix_r)", "matrix_one") + "Value: L(matrix_r)"
    )
    for resume in (False, True):
        (result,) = study = psgrun.run(text, data, tmp_path, resume=resume)
        losses = -(gains() * result.point).sum(axis=1)
        assert losses.to_numpy() == pytest.approx(result.vectors["vector_l"])
    assert study.resumed == 1 and list(study.points())[1:] == NAMES
    assert "Equity,Bond,Gold" in (tmp_path / "points.csv").read_text()
    assert "\nequity\t" in (tmp_path / "point_problem_1.txt").read_text()
    assert "\n2024-01-02\t" in (tmp_path / "vector_l_problem_1.txt").read_text()
    assert "Equity" in psgrun.report(tmp_path).read_text("utf-8")


VARIANCE = "minimize\n quadratic(matrix_c)\nConstraint: == 1\n linear(ones(matrix_c))\nBox: >= 0"


def test_a_covariance_is_put_in_one_order():
    covariance = gains().cov()
    weights = np.linalg.solve(covariance, np.ones(3))
    found = solved(VARIANCE, matrix_c=covariance[::-1]).point
    assert found.to_numpy() == pytest.approx(weights / weights.sum())


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda c: c[:2], "no row with that label"),
        (lambda c: c.rename({"Bond": "Bund"}), "column 'bond', but no row"),
        (lambda c: c.where(np.tri(3, dtype=bool)), "triangle"),
        (lambda c: c.where(np.tri(3, dtype=bool).T, 0), "triangle"),
        (lambda c: c * 0 + np.diag([1, 1, -0.25]), "least eigenvalue is -0.25"),
        (lambda c: c * 0 + np.diag([1, 1, -0.001]), "least eigenvalue is -0.001"),
    ],
)
def test_a_covariance_that_cannot_be_right(change, words):
    assert words in str(refusal(VARIANCE, {"matrix_c": change(gains().cov())}))


@pytest.mark.parametrize("layout", ["%.8f", "%.4g"])
def test_negative_eigenvalues_from_rounding_are_zero(layout):
    exact = pd.DataFrame(np.random.default_rng(0).normal(0, 0.02, (6, 8))).add_prefix("a").cov()
    exact += 1e-4  # a common factor keeps the least variance from 0
    rounded = exact.map(lambda number: float(layout % number))
    assert np.linalg.eigvalsh(rounded)[0] < -1e-10
    found, expected = (solved(VARIANCE, matrix_c=c) for c in (rounded, exact))
    assert found.status == "optimal"
    assert found.objective == pytest.approx(expected.objective, rel=1e-3)


def test_integer_names_come_back_as_integers(tmp_path):
    text, table = LEAST_CVAR.format("matrix_r"), gains().set_axis([10107, 7, 0], axis=1)
    for resume in (False, True):
        study = psgrun.run(text, {"matrix_r": table}, tmp_path, resume=resume)
        assert study.resumed == resume
        found = (table * study[0].point).sum(axis=1)
        np.testing.assert_allclose(found, table.to_numpy() @ study[0].coordinates)
        assert list(study.points()) == ["problem", 10107, 7, 0]
    assert psgrun.to_cvxpy(text, {"matrix_r": table})["problem_1"].variables == (10107, 7, 0)


BY_SECTOR = LEAST_CVAR.format("matrix_r").replace(
    "Box", "Constraint: caps, <= vector_c\n linearmulti(groups(sector, matrix_s))\nBox"
)


def test_groups_whose_members_are_no_variables_are_refused():
    sectors = pd.DataFrame({"firm": ["E Inc", "B Inc", "G Inc"], "ticker": NAMES, "sector": "x"})
    with pytest.raises(psgrun.InputError, match=r"no member of .* 'E Inc'"):
        solved(BY_SECTOR, matrix_r=gains(), matrix_s=sectors, vector_c=[0.5])


def test_numeric_codes_on_one_side_only_are_refused(tmp_path):
    sectors = pd.DataFrame({"sector": [45, 10, 40]}, NAMES)
    caps = pd.Series({40: 0.5, 45: 0.6, 15: 0.7})
    with pytest.raises(psgrun.InputError, match="has '10' and vector_c does not"):
        solved(BY_SECTOR, matrix_r=gains(), matrix_s=sectors, vector_c=caps)
    gains().to_csv(tmp_path / "matrix_r.csv")
    sectors.to_csv(tmp_path / "matrix_s.csv")
    caps.rename("value").to_csv(tmp_path / "vector_c.csv", index_label="id")
    with pytest.raises(psgrun.InputError, match="has '10' and vector_c does not"):
        psgrun.run(BY_SECTOR, tmp_path)


def test_all_pairs_of_matrices_that_share_most_dates_get_a_note():
    text = "minimize\n cvar_risk(0.9, L(matrix_a) - L(matrix_b))\nBox: >= 0, <= 1"
    notes = solved(text, matrix_a=gains()[1:], matrix_b=gains(seed=1)[:-1]).notes
    assert any("benchmark(matrix_b, matrix_a) pairs them" in note for note in notes)
