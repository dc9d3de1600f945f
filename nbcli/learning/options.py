"""Which settings apply to which models. One that does not apply gets a message."""

from collections.abc import Sequence
from typing import Any, get_args

from nbcli.columns.schema import Schema
from nbcli.learning.monotone import require_monotone_model
from nbcli.models import family
from nbcli.settings import (
    EM,
    IMPLIED,
    MODEL,
    TEXT,
    ModelName,
    Settings,
    changed,
    declared,
    flag,
    in_groups,
    replaced,
    without,
)
from nbcli.support.errors import SpecError, listed
from nbcli.support.messages import warn

UNIVERSAL = {"model", "values", "calibrate", "seed"}  # the model settings that every family obeys


def applied(settings: Settings) -> Settings:
    """Drop the model settings that the model does not use, and set those that others imply."""
    require_monotone_model(settings)
    em = settings.em or settings.classes is not None
    settings = replaced(without(settings, _foreign(settings)), em=em)
    if settings.em:
        _check_em(settings)
    return settings


def effective_values(settings: Settings, schema: Schema) -> dict[str, Any]:
    """Give each setting's value as the model uses it, so that equal values mean equal models."""
    settings = without(settings, _unused(settings, schema))
    implied = IMPLIED | {"prior_alpha": settings.alpha, "numeric": family(settings.model).numeric}
    values = {name: getattr(settings, name) for name in declared()}
    for name in ("values", "cuts"):  # whose order means nothing
        values[name] = {key: sorted(set(items)) for key, items in (values[name] or {}).items()}
    if settings.groups is not None:
        values["groups"] = sorted(map(sorted, settings.groups))
    if settings.edges is not None:
        values["edges"] = sorted(set(settings.edges))
    return {
        name: implied.get(name) if value in (None, {}) else value for name, value in values.items()
    }


def _obeyed(model: str) -> frozenset[str]:
    kind = family(model)
    return (kind.options | UNIVERSAL) - ({"calibrate"} if kind.has_card else set())


def _foreign(settings: Settings) -> list[str]:
    """Name the model settings that are given, and that belong to other families."""
    obeyed = _obeyed(settings.model)
    return [name for name in changed(settings, in_groups(MODEL)) if name not in obeyed]


def _check_em(settings: Settings) -> None:
    if not family(settings.model).learns_by_em:
        able = [name for name in get_args(ModelName) if family(name).learns_by_em]
        raise SpecError(
            f"{settings.model} cannot learn by EM (--em).", f"Pass --model with {_either(able)}."
        )
    for name, value in changed(settings, ["smoothing", "variance"]).items():
        if value != "mle":
            raise SpecError(
                f"--em cannot be used with {flag(name)} {value}, which maximises no likelihood.",
                hint=f"Leave out {flag(name)}.",
            )


def warn_of_unused(runs: Sequence[tuple[Settings, Schema]]) -> None:
    """Warn of each setting that was given, and that changes nothing in any of these models."""
    by_run = [(settings, _unused(settings, schema)) for settings, schema in runs]
    for name in dict.fromkeys(name for _, reasons in by_run for name in reasons):
        whys = [reasons.get(name, "") for settings, reasons in by_run if changed(settings, [name])]
        if all(whys):
            warn(f"{flag(name)} has no effect: {min(whys, key=len)}.")


def _unused(settings: Settings, schema: Schema) -> dict[str, str]:
    """Give the reason why each setting that has no effect on one model has none."""
    kind, reasons = family(settings.model), {}
    numeric, has_text = settings.numeric or kind.numeric, schema.domain.of_kind("text")

    def unless(applies: object, names: Sequence[str], reason: str) -> None:
        reasons.update({} if applies else dict.fromkeys(changed(settings, list(names)), reason))

    unless(numeric == "gaussian", ["variance"], "the numbers are binned, not Gaussian")
    unless(kind.has_card or numeric not in ("gaussian", "mdl"), ["bins"], f"--numeric is {numeric}")
    unless(schema.domain.of_kind("number"), ["numeric", "bins", "variance"], "no column is numeric")
    unless(has_text, in_groups(TEXT), "no column is free text (see --text)")
    unless(not settings.char_ngrams, ["ngrams"], "--char-ngrams counts characters, not words")
    presence = f"{settings.model} asks only whether a word is there"
    unless(not kind.counts_absent_words, ["tfidf"], presence)
    unless(schema.latent or not settings.classes, ["classes"], "the rows have labels")
    unless(settings.edges is None, ["k"], "the edges are given")
    unless(settings.em or settings.classes, in_groups(EM), "it needs --em")
    unless(settings.max_error is not None, ["unsure"], "it needs --max-error")
    backs_off = settings.smoothing == "backoff" and not has_text
    unless(not backs_off or settings.prior_alpha is None, ["alpha"], "back-off has no alpha")
    has_tables = numeric not in ("gaussian", "count") or schema.domain.of_kind("discrete")
    unless(has_tables or settings.cuts, ["smoothing"], "no column has categories or bins")
    for name in _foreign(settings):
        users = [
            model for model in get_args(ModelName) if name in family(model).options | UNIVERSAL
        ]
        reasons[name] = f"it does not apply to {settings.model}, only to {_either(users)}"
    unless(not kind.has_card, ["calibrate"], "a scorecard is fitted to be calibrated already")
    unless(not kind.has_card or len(schema.classes) == 2, ["points"], "points need two classes")
    return reasons


def _either(names: list[str]) -> str:
    return f"{listed(names[:-1], 12)} or {names[-1]}" if len(names) > 1 else names[0]
