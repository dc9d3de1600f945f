"""Which settings apply to which models. One that does not apply gets a message."""

from collections.abc import Sequence

from nbcli.data.schema import Schema
from nbcli.models import FAMILIES, family
from nbcli.settings import EM, MODEL, TEXT, Settings, changed, declared, flag, in_groups, replaced
from nbcli.support.errors import SpecError, listed
from nbcli.support.messages import warn

UNIVERSAL = {"model", "values", "calibrate", "seed"}


def applied(settings: Settings) -> Settings:
    """Without the model settings that the model does not use, and with those that others imply."""
    defaults = {name: declared()[name].default for name in _foreign(settings)}
    settings = replaced(settings, **defaults, em=settings.em or settings.classes is not None)
    if settings.em:
        _check_em(settings)
    return settings


def _foreign(settings: Settings) -> list[str]:
    own = family(settings.model).options | UNIVERSAL
    return [name for name in changed(settings, in_groups(MODEL)) if name not in own]


def _check_em(settings: Settings) -> None:
    if not family(settings.model).learns_by_em:
        able = [name for name in FAMILIES if family(name).learns_by_em]
        raise SpecError(
            f"{settings.model} cannot learn by EM (--em).", f"Pass --model with {_either(able)}."
        )
    for name in changed(settings, ["smoothing", "variance"]):
        if (value := getattr(settings, name)) != "mle":
            raise SpecError(
                f"--em cannot be used with {flag(name)} {value}, which maximises no likelihood.",
                hint=f"Leave out {flag(name)}.",
            )


def warn_of_unused(runs: Sequence[tuple[Settings, Schema]]) -> None:
    """Warn of each setting that was given, and that changes nothing in any of these models."""
    reasons = [_unused(settings, schema) for settings, schema in runs]
    for name in dict.fromkeys(name for own in reasons for name in own):
        if all(name in own for own, run in zip(reasons, runs) if changed(run[0], [name])):
            why = [own[name] for own in reasons if name in own]
            warn(f"{flag(name)} has no effect: {min(why, key=len)}.")


def _unused(settings: Settings, schema: Schema) -> dict[str, str]:
    """Why each such setting has no effect on one model."""
    own, reasons = family(settings.model), {}
    numeric = settings.numeric or own.numeric

    def unless(applies: object, names: Sequence[str], reason: str) -> None:
        reasons.update({} if applies else dict.fromkeys(changed(settings, list(names)), reason))

    unless(numeric == "gaussian", ["variance"], "the numbers are binned, not Gaussian")
    unless(numeric not in ("gaussian", "mdl"), ["bins"], f"--numeric is {numeric}")
    unless(schema.domain.of_kind("number"), ["numeric", "bins", "variance"], "no column is numeric")
    unless(schema.domain.of_kind("text"), in_groups(TEXT), "no column is free text (see --text)")
    unless(not settings.char_ngrams, ["ngrams"], "--char-ngrams counts characters, not words")
    unless(settings.model != "bernoulli", ["tfidf"], "bernoulli asks only whether a word is there")
    unless(schema.latent or not settings.classes, ["classes"], "the rows have labels")
    unless(settings.edges is None, ["k"], "the edges are given")
    unless(settings.em or settings.classes, in_groups(EM), "it needs --em")
    backs_off = settings.smoothing == "backoff" and not schema.domain.of_kind("text")
    unless(not backs_off or settings.prior_alpha is None, ["alpha"], "back-off has no alpha")
    has_tables = numeric not in ("gaussian", "count") or schema.domain.of_kind("discrete")
    unless(has_tables or settings.cuts, ["smoothing"], "no column has categories or bins")
    for name in _foreign(settings):
        users = [model for model in FAMILIES if name in family(model).options]
        users = [model for model in users if model != "majority"]
        reasons[name] = f"it does not apply to {settings.model}, only to {_either(users)}"
    return reasons


def _either(names: list[str]) -> str:
    return f"{listed(names[:-1], 12)} or {names[-1]}" if len(names) > 1 else names[0]
