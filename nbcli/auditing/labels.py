"""Labels that are probably wrong (Northcutt et al. 2021), and classes with too few rows."""

from collections.abc import Iterator

import numpy as np

from nbcli.auditing.findings import MAX_LISTED_ROWS, Finding
from nbcli.columns.schema import Schema
from nbcli.core.arrays import Array, ratio, softmax
from nbcli.core.folds import Plan
from nbcli.explaining.importance import measure_reliance
from nbcli.explaining.reliance import sample_size
from nbcli.learning.dataset import Dataset
from nbcli.learning.folds import Fold, cross_validate
from nbcli.learning.records.reliance import Reliance
from nbcli.learning.train import RecodedModel, learn
from nbcli.settings import Settings
from nbcli.support.errors import counted, shown

MAX_TRAINING_ROWS = 50_000  # of one fold's model
MIN_CONFIDENCE = 0.5  # the least posterior of the other class
MIN_JUDGED_CLASS_ROWS = 5  # a smaller class cannot be learned, so all its rows would be suspects
MIN_CLASS_ROWS = 10
MIN_UNEVEN_CLASS_ROWS, MIN_UNEVEN_CLASS_SHARE = 50, 0.01
UNEVEN_SHARE = 0.2  # of what each class would have, were all of one size


def cross_validated(data: Dataset, plan: Plan, settings: Settings) -> tuple[Array, Reliance]:
    """Give each of some shuffled rows the posteriors of a model that is trained on the other folds.

    Also give what the first of those models relies on.
    """

    def scores(fold: Fold) -> tuple[Array, RecodedModel]:
        fitted = learn(fold.select(np.arange(min(fold.n_rows, MAX_TRAINING_ROWS))).held(), settings)
        _ = fitted.model.network  # estimated here, or each thread would do it
        return np.concatenate(list(fold.tested.map(fitted.scores))), fitted

    by_fold, (first, *_) = zip(*cross_validate(data, plan, scores, "Checking labels"))
    size = sample_size(first.model, data.n_rows)
    tested = first.recoding.of_rows(data.select(plan.split(0)[1][:size]).rows())
    posteriors = softmax(np.concatenate(by_fold)[np.argsort(plan.tested)])
    return posteriors, measure_reliance(first.model, tested)


def suspect_labels(
    posteriors: Array, labels: Array, indices: Array, schema: Schema
) -> tuple[list[Finding], int]:
    """List the rows whose posterior is confident of another class, and count them.

    A posterior is confident of a class if it reaches that class's mean among the class's own rows.
    The rows come by the rising posterior of their label. `indices` are their places in the table.
    """
    n_classes, each = len(schema.classes), np.arange(len(labels))
    sizes, given = np.bincount(labels, minlength=n_classes), posteriors[each, labels]
    confident = ratio(np.bincount(labels, given, n_classes), sizes).clip(min=MIN_CONFIDENCE)
    likeliest = posteriors.argmax(axis=1)
    is_suspect = (likeliest != labels) & (posteriors[each, likeliest] >= confident[likeliest])
    suspects = np.flatnonzero(is_suspect & (sizes[labels] >= MIN_JUDGED_CLASS_ROWS))
    findings = []
    for i in suspects[np.lexsort((indices[suspects], given[suspects]))][:MAX_LISTED_ROWS]:
        row, posterior = int(indices[i]) + 1, float(posteriors[i, likeliest[i]])
        label, other = schema.classes[labels[i]], schema.classes[likeliest[i]]
        message = (
            f"Row {row} is labelled {shown(label)}, but a model that never saw it gives "
            f"{shown(other)} {min(posterior, 0.999):.1%}. Look it up, and correct a wrong label."
        )
        details = {
            "label": label,
            "label_posterior": float(given[i]),
            "likeliest": other,
            "likeliest_posterior": posterior,
        }
        findings.append(Finding("suspect_label", message, row=row, details=details))
    return findings, len(suspects)


def rare_classes(sizes: dict[str, int], target: str) -> Iterator[Finding]:
    """Find the classes with too few rows to learn or to measure, the smallest first."""
    total = sum(sizes.values())
    for name, size in sorted(sizes.items(), key=lambda item: item[1]):
        is_uneven = size < UNEVEN_SHARE * total / len(sizes)
        if size < (MIN_UNEVEN_CLASS_ROWS if is_uneven else MIN_CLASS_ROWS):
            advice = "Collect more, join it to a similar class, or correct it if it is misspelt."
        elif is_uneven and size < MIN_UNEVEN_CLASS_SHARE * total:
            advice = "Judge a model by this class's recall, and set --costs or --threshold for it."
        else:
            continue
        message = (
            f"Class {shown(name)} has only {counted(size, 'row')} ({100 * size / total:.2g}%). "
        )
        details = {"class": name, "rows": size}
        yield Finding("rare_class", message + advice, column=target, details=details)
