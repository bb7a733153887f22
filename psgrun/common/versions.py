"""The versions on which a result's last digits depend."""

from contextlib import suppress
from functools import cache
from importlib.metadata import PackageNotFoundError, version

import psgrun

LIBRARIES = ("numpy", "scipy", "pandas", "lark", "cvxpy", "highspy", "clarabel", "pyscipopt")


@cache
def versions() -> dict[str, str]:
    """Of psgrun, and of those of its libraries that are installed."""
    found = {"psgrun": psgrun.__version__}
    for name in LIBRARIES:
        with suppress(PackageNotFoundError):
            found[name] = version(name)
    return found
