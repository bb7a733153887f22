"""The cones' boundaries, against differences of their own values."""

import numpy as np
import pytest

from psgrun.solve.conic.cones import Boundaries, Cone, ConeKind, Cones

CONES = Cones(
    [
        Cone(ConeKind.POWER, np.array([9, 1, 4]), 0.3),
        Cone(ConeKind.SECOND_ORDER, np.array([0, 2, 3, 10])),
        Cone(ConeKind.EXPONENTIAL, np.array([5, 7, 6])),
    ]
)


def test_values_are_0_on_the_boundaries_and_depths_positive_inside():
    w = np.ones(11)
    w[[0, 2, 3, 10]], w[[5, 7, 6]], w[[9, 1, 4]] = (3, 1, 2, 2), (2, 2, 2 * np.e), (8, 1, -(8**0.3))
    assert Boundaries(CONES, w).values == pytest.approx(np.zeros(3))
    w[[0, 6, 9]] += 1
    assert (Boundaries(CONES, w).depths > 0).all()


@pytest.mark.parametrize("seed", range(5))
def test_gradients_and_the_hessian_are_the_values_derivatives(seed):
    rng = np.random.default_rng(seed)
    w, weights, steps = rng.uniform(0.5, 2, 11), rng.uniform(1, 2, 3), 1e-6 * np.eye(11)

    def at(point):
        near = Boundaries(CONES, point, np.full(3, 1.5))
        gradient = np.bincount(CONES.columns, weights[CONES.owners] * near.gradients, 11)
        return np.append(weights @ near.values, gradient)

    rates = np.array([(at(w + step) - at(w - step)) / 2e-6 for step in steps])
    hessian = np.zeros((11, 11))
    rows, columns, entries = Boundaries(CONES, w, np.full(3, 1.5)).hessian(weights)
    np.add.at(hessian, (rows, columns), entries)
    assert rates == pytest.approx(np.column_stack([at(w)[1:], hessian]), abs=1e-7)
