"""What a validation file needs beside the metrics: where a model came from, and what it does."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from nbcli.drift.comparison import Drift
from nbcli.explaining.description import Description
from nbcli.render import models
from nbcli.render.blocks import Grid, amount, footnotes
from nbcli.render.report.document import Section
from nbcli.render.report.explanation_page import card_sections, summary_sections
from nbcli.settings import KEPT_IN_MODEL, changed, spec_key
from nbcli.support.errors import listed

MAX_NAMED = 30  # files, or classes


@dataclass(frozen=True)
class Provenance:
    """A model with its `file` and that file's SHA-256, and the `drift` of the evaluated rows."""

    described: Description
    file: str
    checksum: str
    training_files: Sequence[str]
    drift: Drift


def model_sections(source: Provenance, focus: str) -> Iterator[Section]:
    """Show the model's identity and settings, the columns that it leaves out, and its effects."""
    described = source.described
    parts = [_identity(source), _settings(described), *models.left_out_columns(described)]
    if not described.left_out:
        parts.append(Grid(["column", "why"], "tt", [["(none)", ""]], title="Columns left out"))
    yield Section("The model", [*parts, _directions(described), *footnotes(described.notes)])
    yield from card_sections(described) or summary_sections(described, focus)


def _identity(source: Provenance) -> Grid:
    described = source.described
    sizes = [f"{name} ({amount(n)})" for name, n in zip(described.classes, described.counts)]
    rows = [
        ["model file", source.file],
        ["SHA-256", source.checksum],
        ["kind", f"{described.kind}: {described.structure}"],
        ["training files", listed(source.training_files, MAX_NAMED) or "(none: fitted in Python)"],
        ["training rows", f"{described.n_rows:,}"],
        ["target", described.target],
        ["classes", listed(sizes, MAX_NAMED)],
        ["evaluated on", source.drift.source],
    ]
    return Grid(["item", "value"], "tt", rows, title="Identity")


def _settings(described: Description) -> Grid:
    settings = described.model.settings
    given = {"model": settings.model, "seed": settings.seed} | changed(settings, KEPT_IN_MODEL)
    rows = [
        [spec_key(name), value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)]
        for name, value in given.items()
        if name != "data"
    ]
    footer = "Every other setting has its default."
    return Grid(["setting", "value"], "tt", rows, title="Settings", footer=footer)


def _directions(described: Description) -> Grid:
    task, focus = described.model.task, described.focus
    rows = [
        [task.names[j], f"the probability of {focus} never {'falls' if sign > 0 else 'rises'}"]
        for j, sign in task.directions.items()
    ]
    footer = "Each holds for every row and value, with all else fixed." * bool(rows)
    header = ["column", "as it rises"]
    return Grid(header, "tt", rows or [["(none)", ""]], title="Imposed directions", footer=footer)
