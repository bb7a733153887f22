"""Each recipe runs as the page prints it, and does what the page says."""

import re
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import nnls

import psgrun

ROOT = Path(__file__).parents[1]
PRICES = ROOT / "problems" / "backtest" / "matrix_prices.csv"
PAGE = (ROOT / "docs" / "recipes.md").read_text("utf-8")
FILES = dict(re.findall(r'^```\w+ title="(.*)"\n((?s:.*?))^```', PAGE, re.MULTILINE))
RETURNS = pd.read_csv(PRICES, index_col="date", parse_dates=True).pct_change().iloc[1:]
OTHERS, BANKS = RETURNS.drop(columns="Banks"), RETURNS["Banks"]
PENALTIES = np.geomspace(1e-7, 1e-3, 9)


def equal_weights(study):
    gains = study.held_out().iloc[:, 0]
    assert gains.to_numpy() == pytest.approx(RETURNS["2021":].mean(axis=1).to_numpy(), abs=1e-9)


def turnover(study):
    points = pd.DataFrame([result.point for result in study]).to_numpy()
    trades = np.abs(np.diff(points, axis=0)).sum(axis=1)
    assert len(study) == 17 and trades.max() == pytest.approx(0.2)
    first = RETURNS["2021-04":].iloc[0]
    gain = study.held_out().loc[first.name].item()
    assert gain == pytest.approx(first @ points[1] - 0.001 * trades[0])


def sector_caps(study):
    assert study[0].point[["Food", "Health", "Water"]].sum() == pytest.approx(0.6)
    assert study[0].point["Software"] <= 0.2


def long_short(study):
    x = study[0].point
    assert [x[x > 0].sum(), x[x < 0].sum()] == pytest.approx([1.3, -0.3])


def tracking(study):
    x = study[0].point
    assert study[0].objective == pytest.approx((BANKS - OTHERS @ x).std(ddof=0))
    slopes = OTHERS.apply((OTHERS @ x - BANKS).cov)
    assert slopes[x > 0].to_numpy() == pytest.approx(slopes.min())


def sharpe(study):
    x, _ = nnls(RETURNS, np.ones(len(RETURNS)))
    assert study[0].coordinates == pytest.approx(x / x.sum(), abs=1e-8)


def risk_parity(study):
    shares = study[0].point * (RETURNS.cov() @ study[0].point)
    assert shares.to_numpy() == pytest.approx(shares.mean(), rel=1e-6)


def lasso_errors(train, test, penalty):
    """By coordinate descent."""
    a, b = OTHERS.to_numpy(), BANKS.to_numpy()
    moments = np.cov(a[train], b[train], rowvar=False, ddof=0)
    x = np.zeros(5)
    for j in np.tile(range(5), 60):
        pull = moments[j, -1] - moments[j, :-1] @ x + moments[j, j] * x[j]
        x[j] = np.sign(pull) * max(abs(pull) - penalty / 2, 0) / moments[j, j]
    return ((b - a @ x)[test] - (b - a @ x)[train].mean()) ** 2


def scores_on(rows):
    splits = [(np.setdiff1d(rows, test), test) for test in np.array_split(rows, 5)]
    return [np.concatenate([lasso_errors(*s, p) for s in splits]).mean() for p in PENALTIES]


def lasso(study):
    scores = scores_on(np.arange(len(RETURNS)))
    assert study[0].tuning["score"].tolist() == pytest.approx(scores)
    assert float(study[0].chosen["#penalty"]) == pytest.approx(PENALTIES[np.argmin(scores)])


def nested(study):
    rows, errors = np.arange(len(RETURNS)), []
    for test in np.array_split(rows, 4):
        train = np.setdiff1d(rows, test)
        errors += [*lasso_errors(train, test, PENALTIES[np.argmin(scores_on(train))])]
    assert study.cross_validation()["held_out_pooled"][0] == pytest.approx(np.mean(errors))


@pytest.mark.parametrize("name", [name[:-4] for name in FILES if name.endswith(".txt")])
def test_recipe(name, tmp_path):
    shutil.copy(PRICES, tmp_path)
    for file, text in FILES.items():
        (tmp_path / file).write_text(text)
    study = psgrun.run(tmp_path / f"{name}.txt", jobs=1)
    assert {result.status for result in study} == {"optimal"}
    globals()[name](study)
