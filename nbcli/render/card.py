"""A scorecard for people: its tables, and the sum of one row's points."""

from collections.abc import Iterator, Sequence

from nbcli.explaining.card import CardLine, PrintedCard, PrintedTable, Summand, value_list
from nbcli.render.blocks import Block, Cell, Grid, Line, amount, brief, figure
from nbcli.render.wording import percent

SHOWN_VALUES = 40  # of one bin


def card_blocks(card: PrintedCard, everything: bool) -> Iterator[Block]:
    """Show how to read the card, and then each of its tables."""
    if card.scale is None:
        base = ", ".join(f"{name} {figure(log, 3)}" for name, log in card.base_log.items())
        yield Cell(
            f"A class's log score is its base plus one line of each table. The bases: {base}."
        )
    else:
        yield Cell(f"Start from {card.base_points} points, and add one line of each table.", "bold")
        yield Cell(scale_sentence(card.scale, card.focus))
    yield from (_table(card, table, everything) for table in card.tables)
    yield Cell(
        "Rows and rates are those of training. WoE, the weight of evidence, is the log of a bin's "
        f"share of the rows that are not {card.focus} over its share of those that are.",
        "dim",
    )


def scale_sentence(scale: dict[str, float], focus: str) -> str:
    """Say how a score becomes a probability."""
    base, odds, double = (f"{value:z.15g}" for value in scale.values())
    return f"The probability of {focus} is 1 / (1 + {odds} × 2^((score − {base}) / {double}))."


def _table(card: PrintedCard, table: PrintedTable, everything: bool) -> Grid:
    amounts = ["points"] if card.scale else list(card.base_log)
    header: Line = [*table.features, "rows", Cell("rate of", "", card.focus), "WoE", *amounts]
    title = f"{table.name}: information value {figure(table.information_value, 3)}"
    title += f", monotone {table.monotone}" * bool(table.monotone)
    is_cut = any(len(v or ()) > SHOWN_VALUES for line in table.lines for v in line.values)
    footer = "--all lists every value." * (is_cut and not everything)
    footer += " Any other combination adds 0." * (len(table.features) > 1)
    rows, keys = [_line(line, everything) for line in table.lines], len(table.features)
    return Grid(header, "t" * keys, rows, keys, title, footer)


def _line(line: CardLine, everything: bool) -> Line:
    labels = list(line.bins)
    for i, values in enumerate(line.values):
        if values and len(values) > SHOWN_VALUES and not everything:
            rest = len(values) - SHOWN_VALUES
            labels[i] = f"{value_list(values[:SHOWN_VALUES])} and {rest:,} more"
    cells: Line = [*labels, amount(line.rows), "", ""]
    if line.rate is not None and line.woe is not None:
        cells[-2:] = percent(line.rate), figure(line.woe, 2)
    if line.points is None:
        return [*cells, *(figure(x, 3) for x in line.log.values())]
    return [*cells, Cell(str(line.points), "bold")]


def sum_grid(summands: Sequence[Summand]) -> Grid:
    """Add up one row's points."""
    rows: list[Line] = [
        [each.feature, brief(each.value or ""), brief(each.bin or ""), str(each.points)]
        for each in summands
    ]
    score = str(sum(each.points for each in summands))
    rows += [[], [Cell("score", "bold"), "", "", Cell(score, "bold")]]
    return Grid(["feature", "value", "bin", "points"], "tttn", rows)
