"""Run Portfolio Safeguard (PSG) problem files, and fit least-squares models."""

from importlib import import_module
from typing import Any

__version__ = "0.1.0"

# Loaded on first use, so that `psgrun --help` does not wait for cvxpy and pandas.
_HOMES = {
    "InputError": "psgrun.common.errors",
    "Result": "psgrun.result",
    "Status": "psgrun.result",
    "Study": "psgrun.study",
    "check": "psgrun.plan",
    "linear_regression": "psgrun.regression",
    "load_model": "psgrun.regression",
    "pack": "psgrun.audit.pack",
    "predictive_least_squares": "psgrun.regression",
    "psg_importfromtext": "psgrun.psg_call",
    "psg_solver": "psgrun.psg_call",
    "report": "psgrun.audit.report",
    "run": "psgrun.study",
    "to_cvxpy": "psgrun.export",
    "verify": "psgrun.audit.verify",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'psgrun' has no attribute '{name}'")
    return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return __all__
