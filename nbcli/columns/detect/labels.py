"""The target: its classes, and the rows that have none."""

from collections import Counter

from nbcli.cells.keys import key, plain_number
from nbcli.cells.spellings import DATE, NUMBER
from nbcli.cells.synonyms import merged_stems, merged_truths, truth
from nbcli.columns.profile.categories import counted_values, gap_labels
from nbcli.columns.profile.census import census
from nbcli.columns.profile.survey import BOUND, survey
from nbcli.columns.schema import Column
from nbcli.support import limits
from nbcli.support.errors import DataError, counted, quoted, shown
from nbcli.support.messages import notice, warn
from nbcli.tables.table import ParsedTable


def counted_labels(
    table: ParsedTable,
    name: str,
    marks: tuple[str, ...],
    case_sensitive: bool,
    known: tuple[str, ...] = (),
) -> Counter[str]:
    """Count the rows of each label, under its usual spelling. `known` are a model's classes."""
    if not census(table, name).complete:
        raise too_many_classes(table, name)
    labels = counted_values(table, name, Column(name, "category"), marks, case_sensitive)
    gaps = gap_labels([*labels, *known])
    labels = Counter({label: count for label, count in labels.items() if key(label) not in gaps})
    if len(labels) > limits.CLASSES:
        raise too_many_classes(table, name)
    return labels


def merged_labels(name: str, labels: Counter[str], case_sensitive: bool) -> Counter[str]:
    """Count the spellings of a class as one: 1 and 1.0, `gold` and `gold.`, or true and 1."""
    plainest = merged_stems(labels, case_sensitive)
    are_truths = not case_sensitive and all(truth(label) is not None for label in labels)
    truths = merged_truths(sorted(set(plainest.values()))) if are_truths else {}
    merged: Counter[str] = Counter()
    for label, count in labels.items():
        merged[truths.get(plainest[label], plainest[label])] += count
    by_number: dict[float | None, str] = {}
    for label in sorted(merged):
        other = by_number.setdefault(number := plain_number(label), label)
        if number is not None and other != label:
            warn(
                f"Column {shown(name)} has both {shown(other)} and {shown(label)}, which count as "
                "different classes. If they are one, write them the same way."
            )
    return merged


def too_many_classes(table: ParsedTable, name: str) -> DataError:
    """Make the error for a target past the limit."""
    return DataError(
        f"{table.name}: the target {shown(name)} has more than the limit of "
        f"{limits.CLASSES:,} classes.",
        hint="Name the column to predict with --target, or group the rare classes.",
    )


def refuse_measurement(table: ParsedTable, name: str, marks: tuple[str, ...]) -> None:
    """Refuse a target with many different numbers: it calls for regression, or is the wrong one."""
    found, tally = survey(table, name, marks), census(table, name)
    count, distinct = found.cells[found.main], len(tally)
    is_ranges = 2 * len(found.examples(BOUND)) >= distinct
    if 9 * found.strays > count or found.tally("padded") or is_ranges:
        return
    numbers = (plain_number(str(example)) for example in found.examples(NUMBER))
    has_fractions = any(number is None or not number.is_integer() for number in numbers)
    if has_fractions or found.main == DATE:
        is_measure = distinct > 20 or (distinct >= 6 and 2 * distinct > count)
    else:
        labels = (plain_number(word) or 0 for word, _ in tally[: limits.CLASSES].items())
        is_numbered = max(labels) <= distinct  # classes 0, 1, 2 …
        is_measure = (
            (distinct > 20 and 2 * distinct > count)
            or distinct > max(100, count / 10)
            or (distinct >= max(8, 0.9 * count) and not is_numbered)
        )
        if distinct > 20 and not (is_measure or is_numbered):
            notice(
                f"The target {shown(name)} has {distinct:,} different numbers, and each is a "
                "class. If it is a measurement, group it into ranges, or name another with "
                "--target."
            )
    if is_measure:
        many = f"{'' if tally.complete else 'over '}{distinct:,}"
        raise DataError(
            f"{table.name}: the target {shown(name)} looks like a measurement, with {many} "
            f"different {'dates' if found.main == DATE else 'numbers'}. nbcli predicts classes, "
            "not continuous values.",
            hint="Name another column with --target, or group the values into ranges. If they "
            f"are classes, pass --categorical {quoted(name)}.",
        )


def warn_unlabelled(table: ParsedTable, name: str, labels: dict[str, int], em: bool | None) -> None:
    """Say how many rows are skipped. `em` is None where it is no option."""
    if (skipped := table.n_rows - sum(labels.values())) and not em:
        advice = "" if em is None else " With --em they are learned from too."
        warn(
            f"{table.name}: skipped {counted(skipped, 'row')} with no label in column "
            f"{shown(name)}.{advice}"
        )


def no_labels(table: ParsedTable, name: str, hint: str) -> DataError:
    """Make the error for a target that is empty in every row."""
    return DataError(f"{table.name}: the target {shown(name)} is empty in every row.", hint)
