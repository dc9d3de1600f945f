"""The target: its classes, and the rows that have none."""

from collections import Counter

from nbcli.cells.keys import key, plain_number
from nbcli.cells.spellings import DATE, NUMBER
from nbcli.columns.profile.categories import counted_values, gap_labels, remark_on_values, synonyms
from nbcli.columns.profile.census import census, spellings_in
from nbcli.columns.profile.measures import quoted
from nbcli.columns.profile.survey import survey
from nbcli.columns.schema import Column
from nbcli.support import limits
from nbcli.support.errors import DataError, counted, listed, shown
from nbcli.support.messages import notice, warn
from nbcli.tables.table import ParsedTable


def counted_labels(
    table: ParsedTable,
    name: str,
    marks: tuple[str, ...],
    case_sensitive: bool,
    known: tuple[str, ...] = (),
) -> dict[str, int]:
    """Count the rows of each label, under its usual spelling. `known` are a model's classes."""
    if not census(table, name).complete:
        raise too_many_classes(table, name)
    labels = counted_values(table, name, Column(name, "category"), marks, case_sensitive)
    gaps = gap_labels([*labels, *known])
    labels = {label: count for label, count in labels.items() if key(label) not in gaps}
    if len(labels) > limits.CLASSES:
        raise too_many_classes(table, name)
    if len(table.origins) > 1 and not known:
        labels = _in_first_spelling(table, name, labels, case_sensitive)
    remark_on_values(name, labels, is_target=True)
    return labels


def _in_first_spelling(
    table: ParsedTable, name: str, labels: dict[str, int], case_sensitive: bool
) -> dict[str, int]:
    """Count a later file's `1.0` as an earlier file's `1`, unless some file has both."""
    by_key = {key(label, case_sensitive): label for label in labels}
    files = [
        {by_key.get(key(word, case_sensitive), "") for word in spellings_in(table, name, origin)}
        for origin in range(len(table.origins))
    ]
    classes: list[str] = []
    for found in files:
        new = sorted(found - {"", *classes})
        same = synonyms(Column(name, "category", tuple(classes)), new, case_sensitive, True)
        classes += [
            label
            for label in new
            if label not in same or any({label, same[label]} <= other for other in files)
        ]
    # The encoder matches the labels of all files at once, which is stricter.
    same = synonyms(Column(name, "category", tuple(classes)), labels, case_sensitive, True)
    counts: Counter[str] = Counter()
    for label, count in labels.items():
        counts[same.get(label, label)] += count
    return dict(counts) if len(counts) == len(classes) else labels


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
    if 9 * found.strays > count or "padded" in found.traits or 2 * len(found.bounds) >= distinct:
        return
    numbers = (plain_number(str(example)) for example in found.examples[NUMBER])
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


def warn_of_new_labels(
    table: ParsedTable, target: Column, labels: dict[str, int], new: list[str], consequence: str
) -> None:
    """Warn of labels that a model lacks, and say so if they are in most of the rows."""
    examples = listed([f"{shown(label)} ({counted(labels[label], 'row')})" for label in new], 5)
    message = f"{table.name} has labels that the model never saw, and so {consequence}: {examples}."
    if are_most(labels, new):
        classes = listed([shown(label) for label in target.values], 5)
        message += f" These are most of its rows. If they mean {classes}, write them that way."
    warn(message)


def are_most(labels: dict[str, int], new: list[str]) -> bool:
    """Say whether the new labels are in at least half of the labelled rows."""
    return bool(new) and 2 * sum(labels[label] for label in new) >= sum(labels.values())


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
