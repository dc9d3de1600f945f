"""Charts of how models scored: their ranking, and one model's confusion matrix."""

from dataclasses import replace

import numpy as np

from nbcli.core.arrays import Array, ranking, ratio
from nbcli.evaluation.compare import Comparison
from nbcli.evaluation.measured import Evaluation
from nbcli.evaluation.metrics import described
from nbcli.render.blocks import Grid, amount, figure, left_out
from nbcli.render.report import marks
from nbcli.render.report.canvas import BLUE, GREY, Chart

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
    colours = [BLUE if r is found.best and found.has_clear_winner else GREY for r in results]
    marks.intervals(axes, pooled, np.transpose([pooled - spreads, pooled + spreads]), colours)
    return Chart(f"Models by {title}", axes, caption)


def confusion_table(result: Evaluation) -> Grid:
    """Shade the true classes by decisions. Among too many, the commonest mistakes are kept."""
    counts, k = result.confusion, len(result.policy.classes)
    is_right = np.eye(*counts.shape, dtype=np.bool_) & (np.arange(counts.shape[1]) < k)
    wrong = counts * ~is_right
    mistakes = np.maximum(wrong[:k].max(axis=1), wrong[:, :k].max(axis=0))
    classes = _largest(mistakes, MAX_MATRIX_CLASSES)
    rows = classes + [k + i for i in _largest(counts[k:].sum(axis=1), MAX_MATRIX_CLASSES // 3)]
    columns = classes + list(range(k, counts.shape[1]))
    # The root keeps a rare mistake in sight.
    shades = np.sqrt(ratio(counts, counts.sum(axis=1, keepdims=True))) * np.where(is_right, 1, -1)
    footer = (
        "Each row is a true class, and each column a decision. Blue is right, and a darker cell "
        "holds more of its row. "
    )
    footer += left_out(len(counts) - len(rows), "class", "they are confused less often")
    header = [result.target, *(result.policy.decisions[j] for j in columns)]
    labels = [result.labels[i] + " (new)" * (i >= k) for i in rows]
    shown = np.ix_(rows, columns)
    table = marks.heat_map(header, labels, counts[shown], shades[shown], amount)
    return replace(table, title="Confusion matrix", footer=footer.strip())


def _largest(weights: Array, limit: int) -> list[int]:
    return sorted(ranking(weights)[:limit].tolist())
