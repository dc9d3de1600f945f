"""Joining the schemas of two models that are to be merged."""

from dataclasses import replace

from nbcli.cells.keys import NameIndex
from nbcli.columns.profile.categories import say_synonyms, synonyms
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
    respelt = (_respelt(y, x, a.case_sensitive, False) for x, y in zip(a.features, b.features))
    b = replace(
        b, target=_respelt(b.target, a.target, a.case_sensitive, True), features=tuple(respelt)
    )
    features = (_united(x, y, a.case_sensitive) for x, y in zip(a.features, b.features))
    both = replace(
        a,
        target=a.target.including(b.classes, a.case_sensitive),
        features=tuple(features),
        missing=tuple(dict.fromkeys(a.missing + b.missing)),
    )
    return both, a.recoding_to(both), b.recoding_to(both)


def _respelt(column: Column, like: Column, case_sensitive: bool, is_target: bool) -> Column:
    """Spell a column's values as another column does, where they are the same. Codes stay."""
    if not column.type == like.type == "category":
        return column
    same = synonyms(like, column.values, case_sensitive, is_target)
    values = tuple(same.get(value, value) for value in column.values)
    if not same or len(set(values)) < len(values):
        return column
    say_synonyms(like.name, same, is_target)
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
    if {a.scale, b.scale} == {"fraction", "percent"}:
        raise NbcliError(
            f"Column {name} holds percentages in one model and fractions in the other.",
            hint="Write it the same way in both files.",
        )
    if a.separator != b.separator or a.matrix != b.matrix:
        raise NbcliError(
            f"Column {name} is split into words in another way in each model.",
            hint="Train both with the same --choices, on cells that are written the same way.",
        )
    if (a.scale == "duration") != (b.scale == "duration"):
        raise NbcliError(
            f"Column {name} holds durations in one model and plain numbers in the other.",
            hint="Write it the same way in both files.",
        )
    if a.unit and b.unit and a.unit != b.unit:
        raise NbcliError(
            f"Column {name} is in {a.unit} in one model and in {b.unit} in the other.",
            hint="Convert it in one of the files.",
        )
    # The stricter rule keeps apart all that either model kept apart.
    rules = [column.matching for column in (a, b) if column.values] or [a.matching]
    matching = min(rules, key=("typed", "loose", "number").index)
    scale = b.scale if a.scale == "fraction" or b.scale == "abbreviated" else a.scale
    merged = replace(a, matching=matching, scale=scale, unit=a.unit or b.unit)
    merged = replace(merged, date_order=a.date_order or b.date_order)
    return merged.including(b.values, case_sensitive)
