import cvxpy
import osqp

from psgrun.common.versions import versions


def test_the_imported_module_counts_and_not_its_metadata(monkeypatch):
    monkeypatch.setattr(cvxpy, "__version__", "1.0.overwritten")
    assert versions.__wrapped__()["cvxpy"] == "1.0.overwritten"


def test_a_chosen_solver_is_among_them():
    assert versions("OSQP") == versions() | {"osqp": osqp.__version__}
