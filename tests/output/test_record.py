"""The held-out record, pooled scores and performance, against sums written out in pandas."""

import json
import pickle

import numpy as np
import pandas as pd
import pytest
from studies import contents, cvar, returns
from walks import dated

import psgrun
from psgrun.audit.findings import saved_findings, saved_record
from psgrun.audit.saved import SavedStudy
from psgrun.data.splits import permutation
from psgrun.output.folder.layout import digest
from psgrun.output.scores import comparisons


def study_text(split, values="", objective="cvar_risk(0.8, #train)", tag="#k"):
    return f"""
for {{#train; #test; #k}} = {split}
Problem: fit_{tag}, minimize
  {objective}
Constraint: == 1
  linear(ones(matrix_r))
{"Value:" if values else ""}
  {values}
Box: >= 0
end for
"""


def windows(values):
    inner = study_text("WalkForward(#w, 10, matrix_r)", values, tag="#w_#k")
    return f"for {{#w}} = {{40}}, {{20}}{inner}end for\n"


def gains(study, frame, parts, name="problem_fit_{}"):
    found = [frame.iloc[p] @ study[name.format(k)].point for k, p in enumerate(parts, 1)]
    return pd.concat(found).sort_index()


def blocks(start, stop, length):
    return [slice(first, first + length) for first in range(start, stop, length)]


def test_a_split_gives_a_record_with_no_further_lines():
    frame = returns()
    study = psgrun.run(study_text("CrossValidation(3, matrix_r)"), {"matrix_r": frame})
    record = study.held_out()
    assert record.index.tolist() == list(range(1, 61))
    assert record.columns.tolist() == ["problem_fit_*"]
    np.testing.assert_allclose(record.iloc[:, 0], gains(study, frame, blocks(0, 60, 20)))


def test_shuffled_rows_return_to_their_places():
    frame = dated(60)
    text = study_text("CrossValidation(20, matrix_r, shuffle = 3)", "drawdown_dev_max(#test)")
    study = psgrun.run(text, {"matrix_r": frame})
    expected = gains(study, frame, np.split(permutation(60, 3), 20))
    assert study.held_out().index.equals(frame.index)
    np.testing.assert_allclose(study.held_out().iloc[:, 0], expected)
    fall = (expected.cumsum().cummax() - expected.cumsum()).max()
    assert study.cross_validation().held_out_pooled.dropna().item() == pytest.approx(fall)


def test_the_record_reads_held_out_rows_as_the_fit_reads_its_own():
    frame = returns(40)
    text = """
for {#train; #test; #k} = CrossValidation(2, matrix_r)
Problem: fit_#k, minimize
  meansquare_err(intercept(benchmark(tech, #train)))
end for"""
    design, target = frame[["bond", "gold"]].assign(one=1.0).to_numpy(), frame.tech.to_numpy()
    halves = slice(20), slice(20, 40)
    fits = [np.linalg.lstsq(design[rows], target[rows])[0] for rows in halves[::-1]]
    expected = np.concatenate(
        [design[r] @ b - target[r] for r, b in zip(halves, fits, strict=True)]
    )
    np.testing.assert_allclose(
        psgrun.run(text, {"matrix_r": frame}).held_out().iloc[:, 0], expected
    )


def test_pooling_keeps_each_rows_probability_and_other_calls_keep_the_mean():
    frame = returns()
    weights = np.random.default_rng(1).integers(1, 4, 60)
    text = study_text(
        "CrossValidation(3, matrix_r)", "cvar_risk(0.9, #test) st_dev(L(#test) - L(#test))"
    )
    given = frame.assign(scenario_probability=weights / weights.sum())
    study = psgrun.run(text, {"matrix_r": given})
    table = study.cross_validation().dropna(subset="held_out_mean")
    losses = -gains(study, frame, blocks(0, 60, 20)).to_numpy()
    assert table.held_out_pooled.iloc[0] == pytest.approx(cvar(np.repeat(losses, weights), 0.9))
    assert table.held_out_pooled.iloc[1] == table.held_out_mean.iloc[1]
    assert table.columns[2] == "held_out_pooled"


def test_a_likelihood_is_pooled_with_its_labels():
    frame = returns(90) * 50
    labels = (frame.bond + np.random.default_rng(2).normal(size=90) > 0).astype(float)
    text = """
for {#train; #test; #k} = CrossValidation(4, matrix_r)
Problem: fit_#k, maximize
  logexp_sum(#train)
Value: logexp_sum(#test)
end for"""
    study = psgrun.run(text, {"matrix_r": frame.assign(scenario_benchmark=labels)})
    score = gains(study, frame, np.array_split(np.arange(90), 4))
    expected = (labels * score - np.log1p(np.exp(score))).mean()
    assert study.cross_validation().held_out_pooled.item() == pytest.approx(expected)


def test_settings_are_compared_on_their_common_rows():
    frame = dated()
    study = psgrun.run(windows("cvar_risk(0.9, #test)"), {"matrix_r": frame})
    record = study.held_out()
    assert record.columns.tolist() == ["problem_fit_* #w=40", "problem_fit_* #w=20"]
    assert record.count().tolist() == [40, 60]
    (group,) = comparisons(study.findings.scores)
    for score, window, line in zip(group, (40, 20), study.performance().itertuples(), strict=True):
        name = f"problem_fit_{window}_{{}}"
        common = gains(study, frame, blocks(window, 80, 10), name)[frame.index[40] :]
        assert score.pooled == pytest.approx(cvar(-common, 0.9))
        assert line.mean == pytest.approx(common.mean() * 265)  # 79 steps in 109 days
        assert line.volatility == pytest.approx(common.std() * 265**0.5)
        assert line.sharpe == pytest.approx(line.mean / line.volatility)
        totals = np.r_[0, common.cumsum()]
        assert line.max_drawdown == pytest.approx((np.maximum.accumulate(totals) - totals).max())
        points = study.points().set_index("problem").filter(like=f"fit_{window}_", axis=0)
        trades = points.diff().abs().sum(axis=1).iloc[1:]
        assert line.turnover == pytest.approx(trades.iloc[-4:].mean())
    (note,) = study.notes
    assert "40 common rows, from 2021-03-01 to 2021-04-23" in note


@pytest.mark.parametrize(("freq", "per_year"), [("ME", 12), ("W", 52), ("QE", 4), (None, 1)])
def test_performance_is_per_year_if_dated(freq, per_year):
    frame = dated(40, freq) if freq else returns(40)
    study = psgrun.run(study_text("WalkForward(20, 10, matrix_r)"), {"matrix_r": frame})
    mean = gains(study, frame, blocks(20, 40, 10)).mean()
    assert study.performance()["mean"].item() == pytest.approx(mean * per_year)


def test_a_failed_fold_leaves_blanks_and_no_pooled_value():
    frame = returns(40)
    frame.iloc[10:20] -= 1
    text = study_text("WalkForward(10, 10, matrix_r)", "avg(#test)")
    text = text.replace("Value:", "Constraint: <= 0.5\n  avg_in(#train)\nValue:")
    study = psgrun.run(text, {"matrix_r": frame})
    assert study.held_out().iloc[:, 0].isna().tolist() == [False] * 10 + [True] * 10 + [False] * 10
    assert study.cross_validation().held_out_pooled.isna().all()
    assert study.performance().drop(columns="model").isna().all(axis=None)


def test_rows_of_one_date_stay_apart_and_missing_cells_are_blank():
    frame = returns(40).set_index(pd.date_range("2021-01-04", periods=20).repeat(2))
    frame.iloc[-1, 0] = np.nan
    study = psgrun.run(study_text("WalkForward(10, 5, matrix_r, by = date)"), {"matrix_r": frame})
    assert study.held_out().index.equals(frame.index[20:])
    parts = [frame.iloc[20:30] @ study[0].point, frame.iloc[30:] @ study[1].point]
    np.testing.assert_allclose(study.held_out().iloc[:, 0], pd.concat(parts))


def test_inner_folds_are_compared_within_their_outer_fold():
    inner = study_text("CrossValidation(2, #outer)", "avg(#test)", tag="#j_#k")
    text = f"for {{#outer; #rest; #j}} = CrossValidation(3, matrix_r){inner}end for"
    study = psgrun.run(text, {"matrix_r": returns()})
    pooled = study.cross_validation().held_out_pooled.dropna()
    np.testing.assert_allclose(pooled, -study.held_out().mean())


def test_the_folder_holds_the_record_and_a_pickle_does_too(tmp_path):
    data, text = {"matrix_r": dated()}, windows("cvar_risk(0.9, #test)")
    study = psgrun.run(text, data, tmp_path / "one", jobs=1)
    table = pd.read_csv(tmp_path / "one/held_out.csv", index_col="date")
    np.testing.assert_array_equal(table, study.held_out())
    saved = SavedStudy(tmp_path / "one")
    assert saved_record(saved).frame().index.equals(study.held_out().index)
    assert saved.rows == study.rows
    assert saved.rows[0].held_out_period == ("2021-03-01", "2021-03-12")
    assert saved_findings(saved).scores == study.findings.scores
    assert saved_findings(saved).performance == study.findings.performance
    assert pickle.loads(pickle.dumps(study)).held_out().equals(study.held_out())
    before = contents(tmp_path / "one")
    assert psgrun.run(text, data, tmp_path / "one", resume=True).resumed == len(study)
    assert contents(tmp_path / "one") == before


@pytest.mark.parametrize("what", ["gains", "pooled values", "figures of performance"])
def test_verify_recomputes_what_the_hashes_would_let_pass(tmp_path, what):
    data = {"matrix_r": dated()}
    psgrun.run(windows("cvar_risk(0.9, #test)"), data, tmp_path)
    assert psgrun.verify(tmp_path, data).ok
    manifest = json.loads((tmp_path / "study.json").read_text())
    if what == "gains":
        text = (tmp_path / "held_out.csv").read_text().replace(",-", ",", 1)
        (tmp_path / "held_out.csv").write_text(text)
        manifest["files"]["held_out.csv"] = digest("held_out.csv", text.encode())
    elif what == "pooled values":
        manifest["held_out"]["pooled"][0]["value"] *= 1.001
    else:
        manifest["held_out"]["performance"][1]["sharpe"] += 0.001
    (tmp_path / "study.json").write_text(json.dumps(manifest))
    (difference,) = psgrun.verify(tmp_path, data).differences
    assert f"its {what} are not" in difference
