"""Small conic programs with answers worked out by hand, on every back end that takes them."""

import math
from dataclasses import replace

import cvxpy as cp
import numpy as np
import pytest
from scipy import sparse
from scipy.optimize import linprog

from psgrun.solve.backends import (
    clarabel,
    daqp,
    highs,
    highs_basis,
    highs_dual,
    scip,
    shortcut,
    sifting,
    via_cvxpy,
)
from psgrun.solve.conic.answer import Limits, Stop
from psgrun.solve.conic.cones import Cone, ConeKind
from psgrun.solve.conic.polish import polished
from psgrun.solve.conic.program import ProgramBuilder

INF = math.inf


def program(cost, rows=(), lower=-INF, upper=INF, integer=False, hessian=None, cone=None):
    builder = ProgramBuilder()
    columns = builder.add_columns(len(cost), lower, upper, integer)
    for least, entries, most in rows:
        builder.add_rows([(columns, np.array([entries], float))], least, most)
    return replace(
        builder.form(),
        cost=np.array(cost, float),
        offset=1.0,
        hessian=hessian and sparse.csr_array(np.array(hessian, float)),
        cones=(Cone(cone, columns, 0.25),) if cone is not None else (),
    )


KNAPSACK = [(-INF, [2, 3], 7)]
# The program, its optimal point or how it stops, and the duals of its rows.
PROGRAMS = {
    "linear": (program([-3, -5], KNAPSACK, 0, [INF, 2]), [0.5, 2], [1.5]),
    "ranged row": (program([1, 2], [(1, [1, 1], 4), (0, [1, -1], 0)]), [0.5, 0.5], [-1.5, 0.5]),
    "infeasible": (program([1, 1], [(3, [1, 1], INF)], 0, 1), Stop.INFEASIBLE, None),
    "unbounded": (program([-1, 0], [(-INF, [1, -1], 1)], 0), Stop.UNBOUNDED, None),
    "quadratic": (program([0, 0], [(3, [1, 1], 3)], hessian=[[2, 0], [0, 4]]), [2, 1], [-4]),
    "quadratic on a bound": (
        program([0, 0], [(3, [1, 1], INF)], 0, [1, 9], hessian=[[2, 0], [0, 4]]),
        [1, 2],
        [-8],
    ),
    "quadratic infeasible": (
        program([0, 0], [(3, [1, 1], INF)], 0, 1, hessian=[[2, 0], [0, 4]]),
        Stop.INFEASIBLE,
        None,
    ),
    "second order": (
        program([1, 0, 0], [(3, [0, 1, 0], INF), (4, [0, 0, 1], 4)], cone=ConeKind.SECOND_ORDER),
        [5, 3, 4],
        [-0.6, -0.8],
    ),
    "exponential": (
        program([0, 0, 1], [(1, [1, 0, 0], 1), (1, [0, 1, 0], 1)], cone=ConeKind.EXPONENTIAL),
        [1, 1, math.e],
        [-math.e, 0],
    ),
    "power": (
        program([0, 0, -1], [(-INF, [1, 0, 0], 16), (-INF, [0, 1, 0], 1)], cone=ConeKind.POWER),
        [16, 1, 2],
        [1 / 32, 1.5],
    ),
    "integer": (program([-3, -5], KNAPSACK, 0, integer=True), [2, 1], None),
    "integer infeasible": (program([1], [(1, [2], 1)], 0, 9, True), Stop.INFEASIBLE, None),
    "integer quadratic": (program([-2.8, 0.8], (), -9, 9, True, [[2, 0], [0, 2]]), [1, 0], None),
}


def is_real(form):
    return not form.integer.any()


def is_lp(form):
    return is_real(form) and form.is_linear


def is_qp(form):
    return is_real(form) and form.hessian is not None


# How to make each, and which programs it takes.
BACKENDS = {
    "simplex": (lambda: highs.Simplex(presolve=False), is_lp),
    "simplex on the dual": (highs_dual.SimplexOnDual, is_lp),
    "daqp": (shortcut.ActiveSets, is_qp),
    "branch and cut": (highs.BranchAndCut, lambda form: form.is_linear and not is_real(form)),
    "clarabel": (clarabel.Clarabel, is_real),
    "sifting": (lambda: sifting.Sifting(clarabel.Clarabel(), None), is_real),
    "scip": (scip.Scip, lambda form: scip.is_installed() and not is_real(form)),
    **{
        name: (lambda n=name: via_cvxpy.ViaCvxpy(n), lambda form, n=name: via_cvxpy.takes(n, form))
        for name in cp.installed_solvers()
    },
}
PAIRS = [(b, p) for b in BACKENDS for p in PROGRAMS if BACKENDS[b][1](PROGRAMS[p][0])]


@pytest.mark.parametrize(("backend", "name"), PAIRS)
def test_the_answer_is_the_known_one(backend, name, capfd):
    form, point, duals = PROGRAMS[name]
    with np.errstate(all="ignore"):
        answer = BACKENDS[backend][0]().solve(form, Limits(INF))
        if duals and not answer.is_vertex:
            answer = polished(form, answer, Limits(INF))
    assert capfd.readouterr() == ("", "")
    if isinstance(point, Stop):
        assert answer.stop is point
        return
    assert answer.stop is Stop.SOLVED
    assert answer.w == pytest.approx(point, abs=1e-9)
    assert answer.bound == pytest.approx(form.value(np.array(point, float)), abs=1e-7)
    if duals:
        assert answer.row_duals == pytest.approx(duals, abs=1e-9)


@pytest.mark.parametrize("rank", [400, 100])
def test_a_large_dense_program_meets_the_conditions_of_optimality(rank):
    rng = np.random.default_rng(rank)
    factor, rows, cost = (
        rng.normal(size=(rank, 150)),
        rng.normal(size=(9, 150)),
        rng.normal(size=150),
    )
    hessian, room = factor.T @ factor / rank, np.append(np.ones(158), 0)
    answer = daqp.solve_dense(daqp.DenseProgram(hessian, cost, rows, -room, room), Limits(INF))
    values = np.append(answer.w, rows @ answer.w)
    duals = np.append(answer.column_duals, answer.row_duals)
    slopes = hessian @ answer.w + cost + answer.column_duals + answer.row_duals @ rows
    assert np.abs(slopes).max() < 1e-5 and np.all(np.abs(values) <= room + 1e-12)
    assert duals @ values == pytest.approx(np.abs(duals) @ room) and answer.column_duals.any()
    assert answer.bound == pytest.approx((cost + hessian @ answer.w / 2) @ answer.w)


@pytest.mark.parametrize("has_twins", [False, True])
def test_a_dense_dual_starts_from_its_optimal_basis_unless_its_equations_depend(has_twins):
    rng = np.random.default_rng(0)
    matrix, cost = rng.normal(size=(160, 300)), rng.normal(size=300)
    matrix[1] = matrix[0] if has_twins else matrix[1]
    right, entries = matrix @ rng.uniform(-1, 1, 300), sparse.csr_array(matrix)
    model = highs.new_highs(presolve="off")
    model.addCols(300, cost, -np.ones(300), np.ones(300), *highs.NO_ENTRIES)
    model.addRows(160, right, right, *highs.rows_from(entries, 0))
    highs_basis.start_near_optimum(model, Limits(INF))
    assert highs.run(model, Limits(INF)) is Stop.SOLVED
    assert (model.getInfo().simplex_iteration_count > 0) == has_twins
    best = linprog(cost, A_eq=matrix, b_eq=right, bounds=(-1, 1)).fun
    assert model.getObjectiveValue() == pytest.approx(best)


def test_sifting_frees_more_columns_where_the_cheapest_cannot_meet_a_row():
    rng, widths = np.random.default_rng(0), []
    rows = [(-INF, row, 9) for row in rng.random((200, 20)).tolist()] + [(1, [1] * 20, 1)]
    form = program(np.arange(20.0).tolist(), rows, 0, 0.1, False, np.eye(20).tolist())

    class Counted(clarabel.Clarabel):
        def solve(self, form, limits):
            widths.append(len(form.cost))
            return super().solve(form, limits)

    answer = sifting.Sifting(Counted(), None).solve(form, Limits(INF))
    assert answer.w == pytest.approx([0.1] * 10 + [0] * 10, abs=1e-8)
    assert widths == [4, 13]


def test_daqp_stops_at_the_deadline():
    rng = np.random.default_rng(0)
    rows, room = rng.normal(size=(600, 300)), np.ones(900)
    dense = daqp.DenseProgram(np.eye(300), 100 * rng.normal(size=300), rows, -room, room)
    assert daqp.solve_dense(dense, Limits(0.0)).stop is Stop.LIMIT
