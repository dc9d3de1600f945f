"""Adding rows to a card. Its bins stay, and what the earlier rows said is the prior."""

from dataclasses import replace
from functools import partial

import numpy as np

from nbcli.core.arrays import Array
from nbcli.core.rows import Rows
from nbcli.models.base import Task
from nbcli.models.scorecard.backfitting import Backfitter, Block, to_classes, to_outputs
from nbcli.models.scorecard.card import Card, CardTable
from nbcli.models.scorecard.fitting import signs_of
from nbcli.models.scorecard.priors import TINY, constrained


def refitted(card: Card, rows: Rows, task: Task) -> Card:
    """Move the card's values as far as the new rows outweigh the earlier ones (Laplace's
    approximation, cell by cell). The rows' weights are in the card's unit."""
    start = to_outputs(card.base)
    fitter = Backfitter(rows.labels, rows.mass, start * 0)

    def base_smoother(targets: Array, curvature: Array) -> Array:
        return start + (targets - start) * curvature / (curvature + card.curvature + TINY)

    base = fitter.added(np.zeros(len(rows)), start[None], base_smoother)
    blocks = []
    for table in card.tables:
        signs = signs_of(table.features[0], task)
        values = to_outputs(table.logs).reshape(-1, len(start))
        smoother = partial(_posterior, values, table.curvature.reshape(values.shape), signs)
        blocks.append(fitter.added(table.cells(rows), values, smoother))
    fitter.converge([base, *blocks])
    tables = (_stored(fitter, table, block) for table, block in zip(card.tables, blocks))
    curvature = card.curvature + fitter.targets(base)[1][0]
    return Card(to_classes(base.values[0]), tuple(tables), curvature, card.unit)


def _posterior(
    earlier: Array, firmness: Array, signs: Array | None, targets: Array, curvature: Array
) -> Array:
    """Weigh a table's new targets against its earlier values. A neutral cell, which has no
    firmness, stays 0, and so does the table's mean, since a change in that belongs to the base."""
    moved = (firmness > 0) * curvature / (curvature + firmness + TINY)
    held = (firmness > 0) - moved
    steps = moved * (targets - earlier)
    drift = (firmness * steps).sum(axis=0) / (firmness * held + TINY).sum(axis=0)
    values = earlier + steps - held * drift
    if signs is not None:
        values[1:-1] = constrained(values[1:-1], (curvature + firmness)[1:-1], signs)
    return values


def _stored(fitter: Backfitter, table: CardTable, block: Block) -> CardTable:
    added = fitter.targets(block)[1].reshape(table.curvature.shape) * (table.curvature > 0)
    logs = to_classes(block.values).reshape(table.logs.shape)
    return replace(table, logs=logs, curvature=table.curvature + added)
