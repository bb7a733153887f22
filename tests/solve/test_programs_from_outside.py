"""Netlib, its infeasible set, MIPLIB 3 and Maros and Meszaros's set, where they are at hand."""

from pathlib import Path

import pytest

import psgrun
from benchmarks.programs import is_right, load, statement_and_data

FOLDER = Path(__file__).parents[3] / "shared" / "reference" / "programs"


@pytest.mark.parametrize("path", sorted(FOLDER.glob("*.npz")), ids=lambda path: path.stem)
def test_status_and_optimum(path):
    program = load(path)
    (result,) = psgrun.run(*statement_and_data(program))
    assert is_right(result, program["optimum"]), (result.status, result.objective)
