"""In-sample against held-out values, fold by fold."""

from collections.abc import Sequence

from matplotlib.ticker import MaxNLocator

from psgrun.audit.report import drawing
from psgrun.audit.report.drawing import MOST_CHARTS, SAMPLES, Chart
from psgrun.output.calls import Part
from psgrun.output.scores import Score

_MOST_MARKERS = 60


def charts(groups: Sequence[Sequence[Score]]) -> list[Chart]:
    return [_chart(group) for group in on_split(groups)]


def on_split(groups: Sequence[Sequence[Score]]) -> list[Sequence[Score]]:
    """The first few functions with values on the split; held-out ones alone if one has both."""
    found = [g for g in groups if any(s.values.get(sample) for s in g for sample in SAMPLES)]
    if any(SAMPLES.keys() <= group[0].values.keys() for group in found):
        found = [group for group in found if Part.HELD_OUT in group[0].values]
    return found[:MOST_CHARTS]


def _chart(group: Sequence[Score]) -> Chart:
    group = [score for score in group if any(map(score.values.get, SAMPLES))]
    scores = drawing.spread(group)
    figure, axes = drawing.panels(len(scores), sharey=True)
    for panel, score in zip(axes, scores, strict=True):
        for sample, look in SAMPLES.items():
            if values := score.values.get(sample):
                folds = range(1, max(score.folds, *values) + 1)  # a failed fold leaves a gap
                few = len(folds) <= _MOST_MARKERS
                size = {} if few else {"marker": None, "linewidth": 0.7}
                panel.plot(folds, [values.get(fold) for fold in folds], **look | size)
        panel.xaxis.set_major_locator(MaxNLocator("auto", integer=True, min_n_ticks=1))
        failed = f" ({score.failed} failed)" if score.failed else ""
        panel.set(title=drawing.setting_text(score.setting) + failed, xlabel="fold")
    drawing.legend(figure)
    caption = f"{group[0].function} for {group[0].model}.{drawing.share_shown(len(group))}"
    return Chart(caption, drawing.svg(figure))
