"""A model's description for people: what it relies on, its structure and its tables."""

from collections.abc import Iterator

from nbcli.core.arrays import ranking
from nbcli.explaining.description import Description, FeatureView, provenance
from nbcli.learning.records.reliance import MIN_IMPORTANCE, Reliance
from nbcli.render.blocks import Block, Cell, Grid, Line, amount, bar, figure, left_out, probability
from nbcli.render.card import card_blocks
from nbcli.render.overview import SHOWN_COLUMNS, decision_blocks, structure_sentences
from nbcli.render.wording import EffectWords, percent
from nbcli.support.errors import counted, listed

SHOWN_TABLES = 12
SHOWN_LINES = 24  # of one table
SHOWN_CLASSES = 6  # with more, a table has only the largest
SHOWN_DEPENDENCES = 10
SHOWN_FEATURES = 15
SHOWN_PARTS = 3
SHOWN_INTERACTIONS = 5
MIN_ALONE_SHARE = 0.3  # of a feature's importance; a smaller effect is not described
SHOW_ALL = "--all shows everything"


def model_blocks(
    described: Description, focus: str | None, everything: bool, only_summary: bool
) -> Iterator[Block]:
    """Show what the model relies on, its structure, and the tables that it scores with."""
    yield Cell(title_of(described), "bold")
    if described.card and not only_summary:
        yield from card_blocks(described.card, everything)
        yield from left_out_columns(described)
        yield from structure_blocks(described, everything)
        return
    yield from reliance_blocks(described, focus, everything)
    if not only_summary:
        yield from structure_blocks(described, everything)
        yield from table_blocks(described, everything)


def title_of(described: Description) -> str:
    """Name a model in one sentence."""
    return (
        f"{described.kind} for {described.target}, trained on {counted(described.n_rows, 'row')}."
    )


def left_out_columns(described: Description) -> Iterator[Grid]:
    """List the columns that the model does not use, and why, if there are any."""
    if rows := [[name, why] for name, why in described.left_out.items()]:
        yield Grid(["column", "why"], "tt", rows, title="Columns left out")


def structure_blocks(described: Description, everything: bool) -> Iterator[Block]:
    """Show the classes and how the model is put together."""
    is_ensemble = bool(described.members)
    if described.reliance is None and not is_ensemble:  # information would misrank an ensemble's
        features = described.features[: None if everything else SHOWN_COLUMNS]
        rows = [[view.name, view.role, figure(view.information)] for view in features]
        footer = left_out(len(described.features) - len(rows), "feature", SHOW_ALL)
        yield Grid(["feature", "role", "nats"], "ttn", rows, 1, "Mutual information", footer)
    classes = zip(described.classes, described.counts, described.prior)
    rows = [[name, amount(n), probability(prior)] for name, n, prior in classes]
    yield Grid(["class", "rows", "prior"], "tnn", rows, title="Classes")
    yield from structure_sentences(described)
    yield from map(Cell, described.notes)
    yield from decision_blocks(described.model)
    if is_ensemble and everything:
        rows = [[name, figure(weight, 3)] for name, weight in described.members]
        yield Grid(["member", "weight"], "tn", rows, title="Members")
    if is_ensemble:
        return
    if edges := described.links[: None if everything else SHOWN_COLUMNS]:
        rows = [[parent, child, figure(nats)] for parent, child, nats in edges]
        footer = left_out(len(described.links) - len(rows), "edge", SHOW_ALL)
        yield Grid(["parent", "child", "nats"], "ttn", rows, 2, "Edges between features", footer)
    if links := described.dependences[: None if everything else SHOWN_DEPENDENCES]:
        rows = [[a, b, figure(nats)] for a, b, nats in links]
        title = "Strongest dependences, given the class"
        yield Grid(["feature", "and", "nats"], "ttn", rows, 2, title)


def table_blocks(described: Description, everything: bool) -> Iterator[Grid | Cell]:
    """Show the first tables that the model scores with, and the words that it weighs most."""
    views = [v for v in described.features if (v.table and v.table.is_used) or v.words]
    for view in views[: None if everything else SHOWN_TABLES]:
        yield _words(view, described) if view.words else _table(view, described, everything)
    if not everything and len(views) > SHOWN_TABLES:
        yield Cell(left_out(len(views) - SHOWN_TABLES, "table", SHOW_ALL), "dim")


def _table(view: FeatureView, described: Description, everything: bool) -> Grid:
    table = view.table
    assert table is not None
    shown = sorted(ranking(described.counts)[: None if everything else SHOWN_CLASSES].tolist())
    show = probability if table.kind == "probability" else "{:.6g}".format
    rows = [
        [*key[1:], key[0], *map(show, figures[shown])]
        for key, figures in zip(table.keys[: None if everything else SHOWN_LINES], table.figures)
    ]
    title = f"P({view.name} | {', '.join([described.target, *table.given])})"
    footers = [
        left_out(table.size - len(rows), "row", "they are the rarest" if everything else SHOW_ALL),
        left_out(len(described.classes) - len(shown), "class", SHOW_ALL),
    ]
    keys = len(table.given) + 1
    header = [*table.given, view.name, *(described.classes[c] for c in shown)]
    title = title if table.kind == "probability" else f"{view.name} in each class"
    return Grid(header, "t" * keys, rows, keys, title, " ".join(footers))


def _words(view: FeatureView, described: Description) -> Grid:
    rows = [
        [c, ", ".join(word for word, _ in words)] for c, words in zip(described.classes, view.words)
    ]
    return Grid(["class", "words"], "tt", rows, title=f"The most telling words of {view.name}")


def used_parts(view: FeatureView) -> list[tuple[str, float]]:
    """List a feature's derived axes that matter, with their importances, the greatest first."""
    parts = sorted(view.parts.items(), key=lambda part: -part[1])
    return [part for part in parts if part[1] >= MIN_IMPORTANCE]


def reliance_blocks(
    described: Description, focus: str | None, everything: bool, has_charts: bool = True
) -> Iterator[Block]:
    """Show the features by importance, each with its effect, and then the interactions."""
    reliance = described.reliance
    if reliance is None:
        yield Cell(provenance(described))
        return
    words = EffectWords(described.target, reliance.classes, reliance.prior, focus, has_charts)
    views = described.features[: None if everything else SHOWN_FEATURES]
    top = float(reliance.importance.max(initial=0.0)) or 1.0
    rows: list[Line] = []
    for view in views:
        share = view.importance or 0.0
        effect = _effect_cell(described, reliance, view, words)
        rows.append([view.name, percent(share), Cell(bar(share / top, 8), "cyan"), effect])
        for name, part in used_parts(view)[: None if everything else SHOWN_PARTS]:
            effect = words.cell(view.calendar[name], True) if name in view.calendar else Cell("")
            rows.append([Cell(f"  {name}", "dim"), Cell(percent(part), "dim"), "", effect])
    footer = (
        f"Importance is a feature's share of all that moves predictions. {provenance(described)}"
    )
    if any(isinstance(row[-1], Cell) and row[-1].below for row in rows):
        footer = f"A chart is high where values favour {words.name(words.focus_code)}. {footer}"
    footer += " " + left_out(len(described.features) - len(views), "feature", SHOW_ALL)
    header = ["feature", "importance", "", "effect"]
    yield Grid(header, "tnbt", rows, title="What it relies on", footer=footer)
    if pairs := reliance.interactions[: None if everything else SHOWN_INTERACTIONS]:
        rows = [
            [" and ".join(pair.axes), percent(pair.importance), words.of_pair(pair)]
            for pair in pairs
        ]
        footer = "An interaction is what two features add to their separate effects. "
        footer += left_out(len(reliance.interactions) - len(pairs), "pair", SHOW_ALL)
        header = ["features", "importance", "for example"]
        yield Grid(header, "tnt", rows, title="Strongest interactions", footer=footer)


def _effect_cell(
    described: Description, reliance: Reliance, view: FeatureView, words: EffectWords
) -> Cell:
    assert view.effect is not None
    partners = [
        second if first == view.name else first
        for first, second, _ in described.interactions
        if view.name in (first, second)
    ]
    size = (view.importance or 0.0) * reliance.scale
    if view.type == "text" or view.effect.size(reliance.prior) > MIN_ALONE_SHARE * size:
        return words.cell(view.effect, bool(view.effect.spans))
    if parts := used_parts(view):
        return Cell(f"mostly through {parts[0][0]}")
    if partners:
        return Cell(f"mostly through its interaction with {listed(partners, 2)}")
    return Cell("mostly through interactions" if size else "none")
