"""Charts of how models scored: their ranking, and one model's confusion matrix."""

import numpy as np

from nbcli.core.arrays import Array, ranking, ratio
from nbcli.evaluation.compare import Comparison
from nbcli.evaluation.evaluate import Evaluation
from nbcli.evaluation.metrics import METRICS
from nbcli.render.blocks import amount, figure
from nbcli.render.report import marks
from nbcli.render.report.canvas import BLUE, GREY, Chart, Key, named, quoted

MOST_FOLDS = 50  # that get a tick each
MOST_CLASSES = 26  # of a confusion matrix


def ranking_chart(own: Comparison) -> Chart:
    """Each model's figure, with its spread between the folds."""
    results, (title, more_is_better) = own.results, METRICS[own.metric]
    pooled = np.array([result.metrics[own.metric] for result in results])
    spreads = np.array([result.spread(own.metric) for result in results])
    axis = f"{title} ({'more' if more_is_better else 'less'} is better)"
    axes = marks.lines([result.name for result in results], list(map(figure, pooled)), axis)
    caption = (
        "A dot is a model's figure over all tested rows, and its stroke reaches one standard "
        "deviation between folds to either side."
    )
    folds = np.array([result.by_fold[own.metric] for result in results])
    if folds.shape[1] <= MOST_FOLDS:
        lines = np.indices(folds.shape)[0]
        axes.plot(folds.ravel(), lines.ravel(), "|", color=GREY, alpha=0.45, markersize=11)
        caption += " Each tick is one fold."
    marks.intervals(axes, pooled, spreads, [BLUE if r is own.best else GREY for r in results])
    return Chart(f"Models by {title}", axes, caption)


def confusion_chart(own: Evaluation) -> Chart:
    """True classes by decisions. Of too many classes, those in the commonest mistakes."""
    counts, k = own.confusion, len(own.policy.classes)
    right = np.zeros(counts.shape)
    right[range(k), range(k)] = counts.diagonal()[:k]
    wrong = counts - right
    mistakes = np.maximum(wrong[:k].max(axis=1), wrong[:, :k].max(axis=0))
    classes = _heaviest(mistakes, MOST_CLASSES)
    rows = classes + [k + i for i in _heaviest(counts[k:].sum(axis=1), MOST_CLASSES // 3)]
    columns = classes + [k + i for i in _heaviest(counts[:, k:].sum(axis=0), MOST_CLASSES // 3)]
    # The root keeps a rare mistake in sight.
    shades = np.sqrt(ratio(counts, counts.sum(axis=1, keepdims=True))) * np.where(right, 1, -1)
    shown = np.ix_(rows, columns)
    axes = marks.cells(
        [own.labels[i] + " (new)" * (i >= k) for i in rows],
        [own.policy.decisions[j] for j in columns],
        shades[shown],
        [[amount(n) if n or k < 6 else "" for n in row] for row in counts[shown]],
    )
    caption = (
        f"Each row is a true value of {quoted(own.target)}, and each column what "
        f"{named(own.model)} decided. A darker cell holds more of its row."
    )
    if len(counts) > k:
        caption += " The model never saw the labels marked as new."
    if shades[shown].size < counts.size:
        caption += (
            f" Only the {len(rows)} labels in the commonest mistakes are shown, of {len(counts):,}."
        )
    other = "wrong" if counts.shape[1] == k else "wrong, or no class"
    keys = [Key("right", marks.shade(1)), Key(other, marks.shade(-1))]
    return Chart("Confusion matrix", axes, caption, keys)


def _heaviest(weights: Array, most: int) -> list[int]:
    return sorted(ranking(weights)[:most].tolist())
