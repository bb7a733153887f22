"""Folders and models as each format stored them. The fixtures are never made again."""

import shutil
from pathlib import Path

import pandas as pd
import pytest
from studies import cli

import psgrun

# Release 0.1.0 made these, from data that are now read in another way.
FIXTURE = Path(__file__).parents[1] / "fixtures" / "labels_format_1"


def test_a_folder_is_checked_against_its_data_as_they_were_read(tmp_path):
    copy = shutil.copytree(FIXTURE, tmp_path / "study")
    assert psgrun.verify(copy / "out").differences == ()
    assert "tail mean" in psgrun.report(copy / "out").read_text("utf-8")
    with pytest.raises(psgrun.InputError, match=r"-99\.99"):
        psgrun.check(copy / "study.txt")


@pytest.mark.parametrize("name", ["named", "nameless"])
def test_a_model_predicts_as_it_did(name, tmp_path):
    model, expected = FIXTURE / f"{name}.json", FIXTURE / f"{name}.csv"
    assert cli("predict", model, FIXTURE / "matrix_d.csv").stdout == expected.read_text()
    table = pd.read_csv(FIXTURE / "matrix_d.csv", dtype={"Flag": str})
    loaded = psgrun.load_model(model)
    assert loaded.predict(table) == pytest.approx(pd.read_csv(expected).prediction.to_numpy())
    loaded.save(tmp_path / "again.json")
    assert (tmp_path / "again.json").read_text() == model.read_text()


def test_a_folder_and_a_model_of_format_2_open(tmp_path):
    copy = shutil.copytree(FIXTURE.with_name("study_format_2"), tmp_path / "study")
    assert psgrun.verify(copy / "out").differences == ()
    assert "Equity" in psgrun.report(copy / "out").read_text("utf-8")
    predicted = cli("predict", copy / "model.json", copy / "table.csv").stdout
    assert predicted == (copy / "predicted.csv").read_text()
