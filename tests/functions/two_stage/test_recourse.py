"""`recourse` against a linear program per scenario, and against the full model."""

import numpy as np
import pytest
from scipy.optimize import linprog
from tables import matrix, names, solve

import psgrun

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning:cvxpy")

CALL = "recourse(matrix_first, matrix_stage, matrix_draws)"
HEADER = [*names(2), "y1", "y2", "y3", "y4", "lower_bounds", "upper_bounds"]
FARMER = np.array(
    [
        [150, 260, 238, -170, -36, -10, 0, 0],
        [2.5, 0, 1, -1, 0, 0, 200, 1e20],
        [0, -20, 0, 0, 1, 1, -1e20, 0],
        [0, 0, 0, 0, 0, 0, 0, 0],
        [0, 0, 1e20, 1e20, 6000, 1e20, 0, 0],
    ]
)
LAND = "Constraint: land, <= 400\n linear(matrix_first)\nBox: >= 0\n"
YIELDS = {"x1(2)": [3, 2.5, 2], "x2(3)": [-24, -20, -16]}
EVERY_KIND = ["x1(1)", "y2(1)", "x1(2)", "x2(3)", "y1(2)", "y3(3)", "lower_bounds(2)", "y3(5)"]


def data(draws, table=FARMER):
    return {
        "matrix_first": matrix([1, 1]),
        "matrix_stage": (HEADER, table),
        "matrix_draws": (list(draws), np.column_stack(list(draws.values())).astype(float)),
    }


def place(entry):
    name, row = entry[:-1].split("(")
    return int(row) - 1, HEADER.index(name)


def drawn(entries, count, table=FARMER):
    rng = np.random.default_rng(count)
    return {entry: table[place(entry)] * rng.uniform(0.85, 1.15, count) for entry in entries}


def changed(**entries):
    table = FARMER.copy()
    for entry, value in entries.items():
        table[place(entry.replace("_", "(") + ")")] = value
    return table


def one_by_one(draws, x):
    for values in zip(*draws.values(), strict=True):
        table = FARMER.copy()
        for entry, value in zip(draws, values, strict=True):
            table[place(entry)] = value
        rows, moved = table[1:3, 2:6], table[1:3, :2] @ x
        sides = [moved[0] - table[1, 6], table[2, 7] - moved[1]]
        least = linprog(table[0, 2:6], [-rows[0], rows[1]], sides, bounds=table[3:, 2:6].T)
        yield table[0, :2] @ x + least.fun


def assert_as_the_full_model(statement, given):
    (model,) = psgrun.to_cvxpy(statement, given).values()
    model.problem.solve("HIGHS" if model.problem.is_lp() else "CLARABEL")
    result = solve(statement, **given)
    assert (result.status, model.problem.status) == ("optimal", "optimal")
    assert result.objective == pytest.approx(model.problem.value, rel=1e-6)
    return result


@pytest.mark.parametrize(("measure", "best"), [("avg(", -124725), ("cvar_risk(0.6, ", -99187.5)])
def test_the_farmer(measure, best):
    given = data(YIELDS | {"scenario_probability": [0.3, 0.45, 0.25]})
    result = solve(f"minimize\n {measure}{CALL})\n{LAND}", **given)
    assert (result.status, result.objective) == ("optimal", pytest.approx(best, rel=1e-12))
    assert result.variables == ("x1", "x2")


@pytest.mark.parametrize("entries", [*([entry] for entry in EVERY_KIND), EVERY_KIND], ids=str)
def test_shared_bases_give_each_scenario_its_own_optimum(entries):
    draws, x = drawn(entries, 40), np.array([80.0, 300])
    point = dict(zip(names(2), x, strict=True))
    result = solve(f"calculate\nPoint: point_x\n {CALL}", **data(draws), point_x=point)
    assert result.vectors["vector_recourse"] == pytest.approx(list(one_by_one(draws, x)), rel=1e-10)


@pytest.mark.parametrize(
    "sections",
    [
        f"minimize\n avg({CALL})",
        f"maximize\n avg_g({CALL})",
        f"minimize\n cvar_risk(0.9, {CALL})\n 0.1*max_risk({CALL})",
        f"minimize\n pm_pen(-110000, {CALL})",
        f"maximize\n variable(x1)\nConstraint: <= -85000\n cvar_risk(0.8, {CALL})",
    ],
)
def test_many_scenarios_agree_with_the_full_model(sections):
    assert_as_the_full_model(f"{sections}\n{LAND}", data(drawn(EVERY_KIND, 700)))


@pytest.mark.parametrize(
    "measure", ["evar_risk(0.8", "pm2_pen(-1.3", "exp_eut(2", "cvar2_risk(0.5"]
)
def test_curved_measures_agree_with_the_full_model(measure):
    table = FARMER.copy()  # in numbers near 1, which the full model's solver needs
    table[0, :2], table[0, 2:6] = table[0, :2] / 1e3, table[0, 2:6] / 1e3
    table[1, 6], table[4, 4] = 2, 60
    sense = "maximize" if "eut" in measure else "minimize"
    given = data(drawn(EVERY_KIND, 20, table), table)
    assert_as_the_full_model(f"{sense}\n {measure}, {CALL})\n{LAND.replace('400', '4')}", given)


def test_whole_acres():
    statement = f"minimize\n avg({CALL})\n{LAND}Box: types = 2"
    assert not (
        assert_as_the_full_model(statement, data(drawn(EVERY_KIND, 30))).coordinates % 1
    ).any()


@pytest.mark.parametrize("measure", ["var_risk(0.8, {})", "pr_pen(-110000, {})"])
def test_a_search_does_as_well_as_the_best_cvar(measure):
    given, call = data(drawn(EVERY_KIND, 40)), measure.format(CALL)
    start = solve(f"minimize\n cvar_risk(0.8, {CALL})\n{LAND}Value:\n {call}", **given)
    result = solve(f"minimize\n {call}\n{LAND}", **given)
    assert result.status == "feasible"
    assert result.objective <= start.functions[call.replace(" ", "")] + 1e-9


def test_units_do_not_matter():
    table = FARMER.copy()
    table[0] *= 1e-7  # money
    table[2, :6] *= 1e6  # a row
    table[:3, 4] *= 1e5  # a second-stage variable
    table[4, 4] /= 1e5
    statement = f"minimize\n avg({CALL})\n{LAND}"
    plain, scaled = (solve(statement, **data(drawn(EVERY_KIND, 50, t), t)) for t in (FARMER, table))
    assert scaled.coordinates == pytest.approx(plain.coordinates, rel=1e-9)
    assert scaled.objective == pytest.approx(1e-7 * plain.objective, rel=1e-9)


@pytest.mark.parametrize("count", [5, 900])
def test_the_first_stage_stays_where_every_second_is_feasible(count):
    draws = drawn(list(YIELDS), count)
    given = data(draws, changed(y1_5=0, x1_1=600))  # wheat is dear, and cannot be bought
    result = assert_as_the_full_model(f"minimize\n avg({CALL})\n{LAND}", given)
    assert result.point["x1"] == pytest.approx(200 / draws["x1(2)"].min())


def test_an_infeasible_scenario_is_named():
    given = data({"x1(2)": [3, 0.4, 2, 0.3]}, changed(y1_5=0))
    result = solve(f"minimize\n avg({CALL})\n{LAND}", **given)
    assert result.status == "infeasible"
    assert "scenario 2 of matrix_draws is infeasible" in result.conflicts[0]
    result = solve(
        f"calculate\nPoint: point_x\n avg({CALL})", **given, point_x={"x1": 600, "x2": 0}
    )
    assert result.status == "failed"
    assert "scenario 4 of matrix_draws is infeasible" in result.notes[-1]


@pytest.mark.parametrize("sense", ["minimize", "calculate"])
def test_an_unbounded_scenario_is_named(sense):
    prices = np.where(np.arange(1000) == 776, 100, 238)  # wheat is bought for less than it sells
    result = solve(f"{sense}\n avg({CALL})\n{LAND}", **data({"y1(1)": prices}))
    assert result.status == "failed"
    assert "scenario 777 of matrix_draws is unbounded" in result.notes[-1]


def test_folds_are_written_and_verified(tmp_path):
    statement = "for {fit; test; #k} = CrossValidation(2, matrix_draws)\nProblem: p_#k, minimize\n"
    statement += f" avg({CALL.replace('matrix_draws', 'fit')})\n{LAND}Value:\n"
    statement += f" avg({CALL.replace('matrix_draws', 'test')})\nend for"
    given = data(drawn(EVERY_KIND, 30))
    assert [result.status for result in psgrun.run(statement, given, tmp_path)] == ["optimal"] * 2
    assert not psgrun.verify(tmp_path, given).differences


@pytest.mark.parametrize(
    ("call", "draws", "words"),
    [
        ("avg({})", {"x1": [1]}, "'x1' of matrix_draws names no entry"),
        ("avg({})", {"y9(2)": [1]}, "matrix_stage has no column 'y9'"),
        ("avg({})", {"y1(6)": [1]}, "matrix_stage has no row 6"),
        ("avg({})", {"y3(4)": [1, 7000]}, "scenario 2 of matrix_draws is infeasible.*y3"),
        ("cvar_dev(0.5, {})", YIELDS, "neither convex nor concave"),
        ("meansquare({})", YIELDS, "neither convex nor concave"),
        ("cvar_risk(0.5, G({}))", YIELDS, "neither convex nor concave"),
        ("avg_g({})", YIELDS, "is concave"),
        ("avg(recourse(matrix_first, matrix_first, matrix_draws))", YIELDS, "'lower_bounds'"),
    ],
)
def test_misuse_is_refused(call, draws, words):
    with pytest.raises(psgrun.InputError, match=words):
        psgrun.run(f"minimize\n {call.format(CALL)}", data(draws))


def random_stages(seed):
    """Small whole numbers, so that ties are common; equations, ranges, free and fixed y."""
    rng = np.random.default_rng(seed)
    height, width, count = rng.integers(1, 5), rng.integers(2, 7), rng.choice([3, 30, 450])
    header = [*names(2), *(f"y{k}" for k in range(width)), "lower_bounds", "upper_bounds"]
    table = rng.integers(-3, 4, (height + 3, len(header))).astype(float)
    table[1:-2, -1] = table[1:-2, -2] + rng.choice([0, 4, 1e20], height)
    table[-2, 2:-2] = rng.choice([0, -9, -9, -1e20], width)
    table[-1, 2:-2] = rng.choice([0, 9, 9, 9, 1e20], width)
    places = {(rng.integers(height + 1), rng.integers(width + 2)) for _ in range(3)}
    draws = np.column_stack([table[p] + rng.integers(-2, 3, count) / 2 for p in sorted(places)])
    return {
        "matrix_first": matrix([1, 1]),
        "matrix_stage": (header, table),
        "matrix_draws": ([f"{header[c]}({r + 1})" for r, c in sorted(places)], draws),
    }


@pytest.mark.parametrize("seed", range(25))
def test_random_second_stages(seed):
    statement = f"minimize\n avg({CALL})\n max_risk({CALL})\nBox: >= -5, <= 5"
    given = random_stages(seed)
    (model,) = psgrun.to_cvxpy(statement, given).values()
    model.problem.solve("HIGHS", presolve="off")
    result = solve(statement, **given)
    if model.problem.status == "optimal":
        assert result.status == "optimal"
        assert result.objective == pytest.approx(model.problem.value, abs=1e-7)
    else:
        assert not result.status.succeeded
        assert "the second stage of scenario" in " ".join(result.notes + result.conflicts)
