from fractions import Fraction
from math import perm

import numpy as np
import pandas as pd
import pytest
from scipy.linalg import null_space
from statements import calls_of, check, refusal

import psgrun

X = [1, 2, 4, 5, 7, 8, 10, 13, 14, 17, 20]
Y = [1, 3, 2, 5, 4, 8, 7, 12, 9, 15, 11]
FIT = "minimize\n meansquare_err(spline_sum(matrix_p, matrix_d))\n"


def objects(shape=(2, 2, 2), x=X, y=Y, **more):
    return {
        "matrix_d": pd.DataFrame({"f": x, "scenario_benchmark": y}),
        "matrix_p": pd.DataFrame({"f": shape}),
        **{f"matrix_{name}": pd.DataFrame(columns) for name, columns in more.items()},
    }


def two_factors(f, g):
    generator = np.random.default_rng(1)
    columns = {name: generator.uniform(-2, 3, 60) for name in ("g", "f", "scenario_benchmark")}
    return {"matrix_d": pd.DataFrame(columns), "matrix_p": pd.DataFrame({"f": f, "g": g})}


def spline_of(problem, index=0):
    return calls_of(problem)[index].arguments[0].source


def least_squares(spline):
    basis = spline.basis()
    hidden = np.linalg.lstsq(basis.design.dense(), basis.design.benchmark())[0]
    return basis.to_raw @ hidden


@pytest.mark.parametrize(("smoothing", "error"), [(0, 2.232996), (1, 2.383849), (2, 2.444800)])
def test_the_errors_that_psg_gives(smoothing, error):
    spline = spline_of(*check(FIT, objects((2, 2, smoothing))))
    assert spline.factors[0].knots == (7.5,)
    assert spline.columns == ("f_1_0", "f_1_1", "f_1_2", "f_2_0", "f_2_1", "f_2_2")
    assert np.mean((Y - spline.fitted(least_squares(spline))) ** 2) == pytest.approx(
        error, abs=1e-6
    )


@pytest.mark.parametrize("f", [(0, 3, 0), (1, 1, 1), (2, 3, 0), (3, 3, 1), (3, 4, 3)])
def test_the_basis_spans_exactly_the_smooth_raw_polynomials(f):
    data = two_factors(f, (2, 2, 2))
    spline = spline_of(*check(FIT, data))
    raw, jumps = pd.DataFrame({"intercept": np.ones(60)}), []
    for factor in spline.factors:
        name, degree, x = factor.name, factor.shape.degree, data["matrix_d"][factor.name]
        piece = 1 + sum(x >= knot for knot in factor.knots)
        for k in range(1, factor.shape.pieces + 1):
            raw = raw.assign(**{f"{name}_{k}_{i}": (piece == k) * x**i for i in range(degree + 1)})
        del raw[f"{name}_1_0"]
        jumps += [
            {
                f"{name}_{k + side}_{i}": (-1) ** side * perm(i, order) * knot ** (i - order)
                for side in (0, 1)
                for i in range(order, degree + 1)
            }
            for k, knot in enumerate(factor.knots, 1)
            for order in range(factor.shape.smoothing)
        ]
    jumps = pd.DataFrame(jumps).reindex(columns=raw.columns).fillna(0).to_numpy()
    basis = spline.basis()
    assert spline.columns == tuple(raw.columns)
    assert raw.to_numpy() @ basis.to_raw == pytest.approx(basis.design.dense(), abs=1e-10)
    assert jumps @ basis.to_raw == pytest.approx(0, abs=1e-9)
    assert (
        np.linalg.matrix_rank(basis.to_raw) == basis.to_raw.shape[1] == null_space(jumps).shape[1]
    )
    rough = np.random.default_rng(2).normal(size=len(spline.columns))
    assert spline.fitted(rough) == pytest.approx(raw.to_numpy() @ rough)
    assert spline.roughness(rough) > 0.1 > 1e-9 > spline.roughness(least_squares(spline))


def test_values_are_exact_for_the_coefficients_given():
    years = [2000 + value for value in X]
    (problem,) = check(FIT, objects((3, 1, 0), years))
    coefficients = least_squares(spline_of(problem))
    exact = [float(sum(Fraction(c) * x**i for i, c in enumerate(coefficients))) for x in years]
    assert spline_of(problem).fitted(coefficients) == pytest.approx(exact, rel=1e-13)


def test_a_factor_far_from_zero_is_noted():
    (problem,) = check(FIT, objects((3, 2, 3), [1e6 + value for value in X]))
    assert "lose digits" in problem.notes[0]


def test_generated_knots_put_the_shorter_runs_first():
    (problem,) = check(FIT, objects((1, 4, 1), X[::-1]))
    saved = {matrix.name: matrix.values.ravel().tolist() for matrix in problem.matrices}
    assert saved["matrix_d_knots"] == [3, 7.5, 13.5]
    assert saved["matrix_d_quant"] == [2, 3, 3, 3]


def test_a_likelihood_shares_out_the_rarer_class():
    # The ones are at sorted places 2, 3, 8 and 11, so the cut falls after place (3 + 8 - 1) div 2.
    labels = [0, 1, 1, 0, 0, 0, 0, 1, 0, 0, 1]
    text = "maximize\n logexp_sum(spline_sum(matrix_p, matrix_d))"
    assert spline_of(
        *check(text, objects(x=[1, 2, 3, 4, 5, 9, 10, 11, 12, 13, 14], y=labels))
    ).factors[0].knots == (7,)


@pytest.mark.parametrize("x", [[0] * 6 + [1] * 5, [0] * 10 + [1], [0] + [1] * 10, [3] * 11])
@pytest.mark.parametrize("shape", [(0, 4, 0), (2, 4, 1), (3, 4, 3)])
def test_tied_values_still_give_each_its_mean(x, shape):
    spline = spline_of(*check(FIT, objects(shape, x)))
    fitted = spline.fitted(least_squares(spline))
    knots = spline.factors[0].knots
    groups = np.searchsorted(knots, x, side="right") if shape[0] == 0 else x
    assert fitted == pytest.approx(pd.Series(Y).groupby(groups).transform("mean").to_numpy())


HELD_OUT = """\
for {#a; #b; #k} = CrossValidation(2, matrix_d)
Problem: f#k
  meansquare_err(spline_sum(matrix_p, #a))
Value: meansquare_err(spline_sum(matrix_p, #b))
calculate
Point: point_problem_f#k
  meansquare_err(spline_sum(matrix_p, #b))
  meansquare_err(spline_sum(matrix_p, #b, matrix_d_knots_in))
Problem: again#k
  meansquare_err(spline_sum(matrix_p, matrix_d, matrix_d_knots_in))
"""


def test_held_out_calls_use_the_fitted_knots():
    problems = check(HELD_OUT, objects((1, 2, 1)))
    knots = [{c.arguments[0].source.factors[0].knots for c in calls_of(p)} for p in problems]
    assert knots == [{(13.5,)}] * 3 + [{(4.5,)}] * 3
    assert not any(problem.notes for problem in problems)
    fit, held_out = (spline_of(problems[0], index).basis() for index in (0, 1))
    assert fit.design.columns == held_out.design.columns
    assert np.array_equal(fit.to_raw, held_out.to_raw)


def test_each_problem_finds_its_knots_when_run_alone(tmp_path):
    for name, frame in objects((1, 2, 1)).items():
        frame.to_csv(tmp_path / f"{name}.csv", index=False)
    out = tmp_path / "out"
    study = psgrun.run(HELD_OUT, data=tmp_path, out=out)
    for result in study:
        alone = tmp_path / "alone.txt"
        alone.write_text((out / f"{result.name}.txt").read_text())
        (again,) = psgrun.run(alone, data=out)
        assert list(again.functions.values()) == pytest.approx(list(result.functions.values()))


def test_new_knots_for_foreign_coefficients_are_noted():
    text = "calculate\nPoint: point_c\n spline_sum(matrix_p, matrix_d)"
    (problem,) = check(text, objects() | {"point_c": {"f_1_0": 1.0}})
    assert "makes its own knots" in problem.notes[0]


def test_a_range_of_zero_forces_a_constant():
    (result,) = psgrun.run(FIT, data=objects((1, 2, 0, 0)))
    assert result.objective == pytest.approx(np.var(Y))
    assert result.point["f_middle"] == pytest.approx(np.mean(Y))


def test_ranges_hold_in_raw_coefficients():
    data = two_factors((1, 3, 1, 0.1), (2, 2, 0, 0.2))
    (result,) = psgrun.run(FIT, data=data)
    point = result.point
    for factor in spline_of(*check(FIT, data)).factors:
        name, shape, x = factor.name, factor.shape, data["matrix_d"][factor.name]
        ends = [x.min(), *factor.knots, x.max()]
        values = [
            sum(point.get(f"{name}_{k}_{i}", 0) * end**i for i in range(shape.degree + 1))
            for k in range(1, shape.pieces + 1)
            for end in ends[k - 1 : k + 1]
        ]
        distance = np.abs(np.array(values) - point[f"{name}_middle"]).max()
        assert distance == pytest.approx(shape.limit, abs=1e-6)


@pytest.mark.parametrize(
    ("data", "words"),
    [
        (objects((2, 2)), "has 2 rows"),
        (objects((1.5, 2, 1)), "the degree of 'f'"),
        (objects((2, 0, 1)), "the number of pieces of 'f'"),
        (objects((2, 2, 3)), "from 0 to 2, not 3"),
        (objects((2, 2, 2, -1)), "is negative"),
        (objects((2, 12, 2)), "too few for the 12 pieces"),
        (objects((2, 1e12, 2)), "limit of 10,000 coefficients"),
        (objects(p={"g": [1, 1, 1]}), "matrix_p has no column 'f'"),
        (objects(p={"f": [1, 1, 1], "g": [1, 1, 1]}), "matrix_d has no column 'g'"),
    ],
)
def test_bad_parameters(data, words):
    assert words in refusal(FIT, data).message


@pytest.mark.parametrize(
    ("knots", "words"),
    [
        ([5], "must give it 2"),
        ([5, 9, 12], "must give it 2"),
        ([9, 5], "must rise"),
        ([5, 9, 0], "other knots"),
    ],
)
def test_bad_knots(knots, words):
    text = FIT + "Constraint: <= 9\n max_risk(spline_sum(matrix_p, matrix_d, matrix_k))"
    assert words in refusal(text, objects((1, 3, 1), k={"f": knots})).message


@pytest.mark.parametrize("unit", [1e-9, 1e10])
def test_the_factor_s_unit_does_not_matter(unit):
    (result,) = psgrun.run(FIT, data=objects(x=[unit * value for value in X]))
    assert (result.status, result.objective) == ("optimal", pytest.approx(2.4448, abs=1e-6))
