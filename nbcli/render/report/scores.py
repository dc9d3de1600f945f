"""Charts of how models scored: their ranking, and one model's confusion matrix."""

import numpy as np

from nbcli.core.arrays import Array, ranking, ratio
from nbcli.evaluation.compare import Comparison
from nbcli.evaluation.measured import Evaluation
from nbcli.evaluation.metrics import described
from nbcli.render.blocks import amount, figure
from nbcli.render.report import marks
from nbcli.render.report.canvas import BLUE, GREY, Chart, Key, named, quoted

MAX_TICKED_FOLDS = 50  # that get a tick each
MAX_MATRIX_CLASSES = 26  # of a confusion matrix


def ranking_chart(found: Comparison) -> Chart:
    """Draw each model's figure, with its spread between the folds."""
    results, (title, more_is_better) = found.results, described(found.metric)
    pooled = np.array([result.metrics[found.metric] for result in results])
    spreads = np.array([result.spread(found.metric) for result in results])
    axis = f"{title} ({'more' if more_is_better else 'less'} is better)"
    axes = marks.lines([result.name for result in results], list(map(figure, pooled)), axis)
    caption = (
        "A dot is a model's figure over all tested rows, and its stroke reaches one standard "
        "deviation between folds to either side."
    )
    folds = np.array([result.by_fold[found.metric] for result in results])
    if folds.shape[1] <= MAX_TICKED_FOLDS:
        lines = np.indices(folds.shape)[0]
        axes.plot(folds.ravel(), lines.ravel(), "|", color=GREY, alpha=0.45, markersize=11)
        caption += " Each tick is one fold."
    colours = [BLUE if r is found.best and found.has_clear_winner else GREY for r in results]
    marks.intervals(axes, pooled, np.transpose([pooled - spreads, pooled + spreads]), colours)
    return Chart(f"Models by {title}", axes, caption)


def confusion_chart(result: Evaluation) -> Chart:
    """Draw true classes by decisions. Among too many, the commonest mistakes are kept."""
    counts, k = result.confusion, len(result.policy.classes)
    right = np.zeros(counts.shape)
    right[range(k), range(k)] = counts.diagonal()[:k]
    wrong = counts - right
    mistakes = np.maximum(wrong[:k].max(axis=1), wrong[:, :k].max(axis=0))
    classes = _largest(mistakes, MAX_MATRIX_CLASSES)
    rows = classes + [k + i for i in _largest(counts[k:].sum(axis=1), MAX_MATRIX_CLASSES // 3)]
    columns = classes + [
        k + i for i in _largest(counts[:, k:].sum(axis=0), MAX_MATRIX_CLASSES // 3)
    ]
    # The root keeps a rare mistake in sight.
    shades = np.sqrt(ratio(counts, counts.sum(axis=1, keepdims=True))) * np.where(right, 1, -1)
    shown = np.ix_(rows, columns)
    axes = marks.cells(
        [result.labels[i] + " (new)" * (i >= k) for i in rows],
        [result.policy.decisions[j] for j in columns],
        shades[shown],
        [[amount(n) if n or k < 6 else "" for n in row] for row in counts[shown]],
    )
    caption = (
        f"Each row is a true value of {quoted(result.target)}, and each column what "
        f"{named(result.model)} decided. A darker cell holds more of its row."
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


def _largest(weights: Array, limit: int) -> list[int]:
    return sorted(ranking(weights)[:limit].tolist())
