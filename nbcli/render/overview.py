"""The overview of a model that `train`, `update` and `merge` print."""

import json
from collections import Counter
from collections.abc import Iterator

from nbcli.explaining.description import Overview
from nbcli.render import machine
from nbcli.render.blocks import Block, Cell, Grid, amount, brief, left_out, visible
from nbcli.support.errors import counted, listed

SHOWN_COLUMNS = 40


def overview_json(overview: Overview, output: str) -> bytes:
    """Write what `train`, `update` or `merge` did."""
    return machine.json_document(
        {
            "model": overview.model,
            "output": visible(output),
            "rows": overview.n_rows,
            "target": overview.target,
            "classes": overview.classes,
            "class_counts": dict(zip(overview.classes, overview.counts.tolist())),
            "columns": [{"name": name, "role": role} for name, role in overview.roles.items()],
            "structure": overview.structure,
            "edges": overview.edges,
        }
    )


def overview_csv(overview: Overview) -> bytes:
    """Write each column's role and parents."""
    rows = [
        (name, role, ", ".join(overview.parents(name))) for name, role in overview.roles.items()
    ]
    return machine.csv_table(["column", "role", "parents"], rows)


def overview_blocks(overview: Overview, verb: str, output: str) -> Iterator[Block]:
    """Show people what `train`, `update` or `merge` did."""
    yield Cell(f"{verb} {overview.model} on {counted(overview.n_rows, 'row')}.", "bold")
    sizes = [
        f"{brief(name, 30)} ({amount(n)})" for name, n in zip(overview.classes, overview.counts)
    ]
    yield Cell(f"{overview.target} has {counted(len(sizes), 'class')}: {listed(sizes, 24)}.")
    names = list(overview.roles)
    rows = [
        [name, overview.roles[name], ", ".join(overview.parents(name))]
        for name in names[:SHOWN_COLUMNS]
    ]
    rest = Counter(overview.roles[name].partition(",")[0] for name in names[SHOWN_COLUMNS:])
    how = listed([f"{n:,} {role}" for role, n in rest.items()])
    width = 3 if overview.edges else 2
    footer = left_out(rest.total(), "column", how)
    yield Grid(["column", "role", "parents"][:width], "ttt"[:width], rows, footer=footer)
    yield from structure_sentences(overview)
    yield Cell(f"Saved to {output}.")


def structure_sentences(overview: Overview) -> Iterator[Cell]:
    """Name the structure, and any directions, costs, priors, temperature and EM run."""
    yield Cell(f"Structure: {overview.structure}.")
    if overview.monotone:
        directions = ", ".join(f"{name} {way}" for name, way in overview.monotone.items())
        yield Cell(f"Monotone in the probability of {overview.focus}: {directions}.")
    for name, given in overview.decisions.items():
        if given and name != "unsure":  # the threshold's own sentence has that word
            yield Cell(f"It decides with the {name} {json.dumps(given, ensure_ascii=False)}.")
    if overview.temperature not in (None, 1):
        yield Cell(f"Calibrated with a temperature of {overview.temperature:.4g}.")
    if overview.likelihoods:
        steps = counted(len(overview.likelihoods) - 1, "step")
        yield Cell(f"EM took {steps} to reach an objective of {overview.likelihoods[-1]:,.2f}.")
