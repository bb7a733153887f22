"""Every factorization gives the projection that least squares gives."""

import numpy as np
import pytest
from scipy import sparse

from psgrun.solve.conic import kkt
from psgrun.solve.conic.active import entries_of


@pytest.mark.parametrize("limits", [(500, 500), (0, 500), (0, 0)], ids=["dense", "LU", "LDL"])
def test_a_projection_on_equations_that_repeat(limits, monkeypatch):
    monkeypatch.setattr(kkt, "_LARGEST_DENSE", limits[0])
    monkeypatch.setattr(kkt, "_LARGEST_PIVOTED", limits[1])
    rng, places = np.random.default_rng(0), np.arange(200)
    rows = np.tile(rng.normal(size=(40, 200)) * (rng.random((40, 200)) < 0.03), (2, 1))
    free, point = places % 7 > 0, rng.normal(size=200)
    identity, equations = (places, places, np.ones(200)), entries_of(sparse.csr_array(rows))
    moved = kkt.kkt_solver([identity], equations, 80, free, 1e-12)(point, np.zeros(80))[0]
    across = np.linalg.lstsq(rows[:, free], rows[:, free] @ point[free])[0]
    assert moved[free] == pytest.approx(point[free] - across, abs=1e-8)
    assert not moved[~free].any()
