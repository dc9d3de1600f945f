"""Joining the schemas of two models that are to be merged."""

from dataclasses import replace

from nbcli.cells.keys import NameIndex
from nbcli.cells.numbers import is_same_unit
from nbcli.columns.categorical import UNSEEN, CategoryReader, label_synonyms
from nbcli.columns.profile.categories import say_merged
from nbcli.columns.schema import Column, Schema
from nbcli.core.recoding import Recoding
from nbcli.settings import flag
from nbcli.support.errors import NbcliError, shown


def unite(a: Schema, b: Schema) -> tuple[Schema, Recoding, Recoding]:
    """Join the classes, values and words of two schemas, and say how the codes of each move."""
    for setting in ("case_sensitive", "ngrams", "char_ngrams"):
        if (first := getattr(a, setting)) != (second := getattr(b, setting)):
            raise NbcliError(
                f"The models differ in {setting}: {first} and {second}.",
                hint=f"Train them with the same {flag(setting)}.",
            )
    if not a.is_target(b.target.name):
        raise NbcliError(
            f"The models differ in their target: {shown(a.target.name)} and "
            f"{shown(b.target.name)}.",
            hint="Train them with the same --target.",
        )
    pairs = NameIndex(b.names, a.case_sensitive).pair(a.names)
    paired = set(pairs.values())
    lone = [n for n in a.names if n not in pairs] + [n for n in b.names if n not in paired]
    lone += [name for name, other in zip(a.names, b.names) if pairs.get(name) != other]
    if lone:
        raise NbcliError(
            f"Column {shown(lone[0])} is a feature of one model but not of the other.",
            hint="Train them on the same columns: --ignore leaves one out.",
        )
    respelt = (_respelt(y, x, a.case_sensitive) for x, y in zip(a.features, b.features))
    same = label_synonyms(a.target, b.classes, a.case_sensitive)
    b = replace(b, target=_renamed(b.target, same), features=tuple(respelt))
    features = (_united(x, y, a.case_sensitive) for x, y in zip(a.features, b.features))
    both = replace(
        a,
        target=a.target.including(b.classes, a.case_sensitive),
        features=tuple(features),
        missing=tuple(dict.fromkeys(a.missing + b.missing)),
    )
    return both, a.recoding_to(both), b.recoding_to(both)


def _respelt(column: Column, like: Column, case_sensitive: bool) -> Column:
    """Spell a column's values as another column does, where they are the same. Codes stay."""
    if not column.type == like.type == "category":
        return column
    reader = CategoryReader(like, (), case_sensitive)
    codes = {value: reader.code(value) for value in column.values if reader.exact(value) == UNSEEN}
    same = {value: like.values[code] for value, code in codes.items() if code >= 0}
    return _renamed(column, same)


def _renamed(column: Column, same: dict[str, str]) -> Column:
    values = tuple(same.get(value, value) for value in column.values)
    if len(set(values)) < len(values):
        return column
    say_merged(column.name, same)
    return replace(column, values=values)


def _united(a: Column, b: Column, case_sensitive: bool) -> Column:
    name = shown(a.name)
    if a.type != b.type:
        setting = "continuous"
        if "text" in (a.type, b.type):
            setting = "text"
        elif any(column.values and column.matching != "number" for column in (a, b)):
            setting = "categorical"
        raise NbcliError(
            f"Column {name} is of type {a.type} in one model and {b.type} in the other.",
            hint=f"Train both with {flag(setting)} {name}.",
        )
    if difference := _difference(a, b):
        hint = "Write it the same way in both files, and train both with the same settings."
        raise NbcliError(f"Column {name} {difference}.", hint)
    # The stricter rule keeps apart all that either model kept apart.
    rules = [column.matching for column in (a, b) if column.values] or [a.matching]
    ends = [*(a.span or ()), *(b.span or ())]
    merged = replace(
        a,
        matching=min(rules, key=("typed", "loose", "number").index),
        scale=b.scale if a.scale == "fraction" or b.scale == "abbreviated" else a.scale,
        unit=a.unit or b.unit,
        date_order=a.date_order or b.date_order,
        span=(min(ends), max(ends)) if a.span and b.span else None,
        constant=a.constant and b.constant and (a.values, a.span) == (b.values, b.span),
        used=a.used or b.used or a.values != b.values,
        pruned=a.pruned or b.pruned,
    )
    return merged.including(b.values, case_sensitive)


def _difference(a: Column, b: Column) -> str | None:
    """Say why two columns of one type cannot be joined, if they cannot."""
    if (a.ordered or b.ordered) and a.values != b.values:
        return "has other levels, or another order of them, in each model"
    if {a.scale, b.scale} == {"fraction", "percent"}:
        return "holds percentages in one model and fractions in the other"
    if (a.separator, a.matrix) != (b.separator, b.matrix):
        return "is split into words in another way in each model"
    if (a.scale == "duration") != (b.scale == "duration"):
        return "holds durations in one model and plain numbers in the other"
    if a.unit and b.unit and not is_same_unit(a.unit, b.unit):
        return f"is in {a.unit} in one model and in {b.unit} in the other"
    return None
