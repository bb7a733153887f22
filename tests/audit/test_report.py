import os
import re
import shutil
import subprocess
from html.parser import HTMLParser

import numpy as np
import pandas as pd
import pytest
from studies import cvar, data, folds, grid, returns, saved

import psgrun
from psgrun.audit.report.losses import tail_of

CHROMIUM = next(filter(None, map(shutil.which, ["chromium", "chromium-browser"])), None)
ODD_NAMES = ["<script>alert(1)</script>", "s&p $500$ \\x", "<img src=x onerror=alert(1)>\u91d1"]


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.links, self.text = [], [], ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.links += [value for name, value in attributes if name.endswith(("href", "src"))]

    def handle_data(self, text):
        self.text += text


def report_of(folder, text, given):
    psgrun.run(text, given, folder, jobs=1)
    return psgrun.report(folder, given).read_text("utf-8")


@pytest.fixture(scope="module")
def odd_report(tmp_path_factory):
    given = {name: frame.set_axis(ODD_NAMES, axis=1) for name, frame in data().items()}
    unmet = "Problem: unmet\nConstraint: >= 4\n linear(matrix_one)\nBox: <= 1\n"
    folder = tmp_path_factory.mktemp("report")
    report_of(folder, "% </pre><script>alert(2)</script>\n" + grid() + unmet, given)
    return folder / "report.html"


def test_the_page_is_whole_and_users_text_stays_text(odd_report):
    html = odd_report.read_text("utf-8")
    page = Page(html)
    assert not {"script", "img", "link", "iframe"} & set(page.tags)
    assert all(link.startswith("#") for link in page.links)
    assert "://" not in html
    assert page.tags.count("svg") == 7
    for expected in (
        *ODD_NAMES,
        "% </pre><script>alert(2)</script>",
        "problem_score_2_3",
        "Validation curve",
        "0.9 quantile",
        "Conflicts",
    ):
        assert expected in page.text


@pytest.mark.skipif(not CHROMIUM, reason="Chromium is not installed")
def test_chromium_draws_the_page(odd_report, tmp_path):
    from matplotlib.image import imread

    flags = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"]
    flags += ["--disable-background-networking", "--disable-component-update"]
    flags += ["--window-size=1100,2400", "--dump-dom"]
    flags += ["--no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0)
    flags += [f"--user-data-dir={tmp_path}", f"--screenshot={tmp_path / 'page.png'}"]
    command = [CHROMIUM, *flags, "--host-resolver-rules=MAP * ~NOTFOUND", odd_report.as_uri()]
    done = subprocess.run(command, capture_output=True, text=True, timeout=120, check=True)
    page = Page(done.stdout)
    assert page.tags.count("svg") == 7 and "script" not in page.tags
    pixels = imread(tmp_path / "page.png")[..., :3]
    held_out_colour = np.array([0xD5, 0x5E, 0x00]) / 255
    assert (np.abs(pixels - held_out_colour).max(axis=2) < 0.02).sum() > 1000


def test_the_tail_is_that_of_the_held_out_rows(tmp_path):
    study = psgrun.run(saved(tmp_path, folds()), out=tmp_path / "out")
    parts = zip(np.split(returns().to_numpy(), 3), study, strict=True)
    losses = np.concatenate([-part @ result.coordinates for part, result in parts])
    html = psgrun.report(tmp_path / "out").read_text("utf-8")
    assert f"tail mean {cvar(losses, 0.8):.3g}<" in html
    assert psgrun.report(tmp_path / "out").read_text("utf-8") == html
    assert tail_of(np.arange(5.0), np.full(5, 0.2), 0.75) == pytest.approx((3, 3.8))


def test_a_cycle_without_folds_gives_a_frontier(tmp_path):
    statement = """for {#gain; #n} = {0.001; 1}, {0.002; 2}, {0.003; 3}, {1; 4}
    Problem: p#n
      cvar_risk(0.8, matrix_r)
    Constraint: >= #gain
      avg_g(matrix_r)
    Box: >= -9, <= 9
    """
    assert "Frontier of problem_p*" in report_of(tmp_path, statement, data())


def test_without_the_inputs_only_the_losses_are_missing(tmp_path):
    psgrun.run(folds(), data(), tmp_path)
    page = Page(psgrun.report(tmp_path).read_text("utf-8"))
    assert "needs the study's inputs" in page.text and page.tags.count("svg") == 2


def test_a_study_where_nothing_has_a_point(tmp_path):
    page = Page(report_of(tmp_path, grid().replace(">= 0", ">= 1"), data()))
    assert "6 infeasible, 6 not_run" in page.text and "svg" not in page.tags


def test_a_large_study_gives_a_small_page(tmp_path):
    matrix = pd.DataFrame(np.random.default_rng(0).normal(size=(120, 500))).add_prefix("x")
    statement = """for {#train; #test; #k} = CrossValidation(120, matrix_r)
    calculate
    Point: point_p
      avg(#test)
    """
    html = report_of(tmp_path, statement, {"matrix_r": matrix, "point_p": matrix.iloc[0]})
    assert "the 30 largest of 500 variables" in html
    assert len(re.findall(r">x\d+</td>", html)) == 500
    assert len(html) < 400_000


def test_a_users_own_page_is_not_replaced(tmp_path):
    psgrun.run(folds(), data(), tmp_path)
    (tmp_path / "report.html").write_text("mine")
    with pytest.raises(psgrun.InputError, match="not written by psgrun"):
        psgrun.report(tmp_path)
