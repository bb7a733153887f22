"""The versions on which a result's last digits depend."""

from contextlib import suppress
from functools import cache
from importlib import import_module, metadata

_IMPORTED = (
    "psgrun",
    "numpy",
    "scipy",
    "pandas",
    "lark",
    "cvxpy",
    "highspy",
    "clarabel",
    "daqp",
)
_RARELY_USED = "qdldl", "scs", "pyscipopt"
# By cvxpy's name of a solver, its package, where that has another name.
_PACKAGES = {
    "CBC": "cylp",
    "COPT": "coptpy",
    "GLPK": "cvxopt",
    "GLPK_MI": "cvxopt",
    "GUROBI": "gurobipy",
    "HIGHS": "highspy",
    "SCIP": "pyscipopt",
}


@cache
def versions(solver: str = "") -> dict[str, str]:
    """Of psgrun, of its libraries and of a chosen solver, as far as they are installed.

    A module is asked first, since one package can overwrite another's files, as cvxpy-base does.
    Solvers that few runs need are not loaded just for this.
    """
    found = {}
    for name in filter(None, (*_IMPORTED, *_RARELY_USED, _PACKAGES.get(solver, solver.lower()))):
        with suppress(ImportError):
            module = import_module(name) if name in _IMPORTED else None
            found[name] = getattr(module, "__version__", None) or metadata.version(name)
    return found
