"""Fitting tables together: each in turn takes a Newton step while the others stay fixed."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from nbcli.core.arrays import Array
from nbcli.models.scorecard.parameters import MAX_STEP, MAX_SWEEPS, MAX_TARGET_STEP, TOLERANCE

Smoother = Callable[[Array, Array], Array]


@dataclass
class Block:
    """A table that is being fitted: each row's line in it, and its `values`, (lines, outputs).

    `smoother` turns the lines' unpenalised values and their curvature into penalised values.
    """

    lines: Array
    values: Array
    smoother: Smoother


class Backfitter:
    """The scores of the training rows, (outputs, rows), as their tables change.

    Two classes have one output, the log odds of the second. More classes have one each.
    """

    def __init__(self, labels: Array, weights: Array, start: Array) -> None:
        outputs = np.arange(len(start)) if len(start) > 1 else np.ones(1)
        self.weights, self.n_rows = weights.astype(np.float32), float(weights.sum())
        self.scores = np.repeat(start[:, None], len(labels), axis=1).astype(np.float32)
        self.truth = (labels == outputs[:, None]).astype(np.float32)

    def added(self, lines: Array, values: Array, smoother: Smoother) -> Block:
        """Start to fit a table that has these values."""
        block = Block(lines.astype(np.min_scalar_type(len(values))), values * 0, smoother)
        if values.any():
            self.move(block, values)
        return block

    def zeros(self, n_lines: int) -> Array:
        """Make the values of an empty table."""
        return np.zeros((n_lines, len(self.scores)))

    def _posteriors(self) -> Array:
        if len(self.scores) > 1:
            shares = np.exp(self.scores - self.scores.max(axis=0))
            return shares / shares.sum(axis=0)
        return 1 / (1 + np.exp(-self.scores.clip(-30, 30)))

    def loss(self) -> float:
        """Give the summed log loss."""
        posteriors = self._posteriors()
        if len(posteriors) == 1:
            right = 1 - np.abs(self.truth - posteriors)[0]
        else:
            right = (self.truth * posteriors).sum(axis=0)
        return float(-(np.log(right + 1e-12) * self.weights).sum(dtype=float))

    def derivatives(self) -> tuple[Array, Array]:
        """Give each row's residual and the curvature of its loss, (outputs, rows)."""
        posteriors, k = self._posteriors(), len(self.scores)
        residuals = (self.truth - posteriors) * self.weights
        curvature = (posteriors * (1 - posteriors) + 1e-7) * self.weights
        # All classes step at once, which would overshoot by this much.
        return residuals, curvature if k == 1 else curvature * (k / (k - 1))

    def targets(self, block: Block) -> tuple[Array, Array]:
        """Give the values that an unpenalised step would reach, and their curvature."""
        residuals, curvature = (
            line_sums(block.lines, part, len(block.values)) for part in self.derivatives()
        )
        steps = residuals / np.maximum(curvature, 1e-12)
        return block.values + steps.clip(-MAX_TARGET_STEP, MAX_TARGET_STEP), curvature

    def move(self, block: Block, values: Array) -> None:
        """Give a table new values."""
        self.scores += (values - block.values).T.astype(np.float32).take(block.lines, axis=1)
        block.values = values

    def step(self, block: Block) -> None:
        """Move a table towards its best values. A shortened step keeps any order that both have."""
        change = block.smoother(*self.targets(block)) - block.values
        shortening = np.maximum(np.abs(change).max(axis=0) / MAX_STEP, 1)
        self.move(block, block.values + change / shortening)

    def converge(self, blocks: Sequence[Block]) -> None:
        """Sweep over the tables until the loss stops changing."""
        loss = self.loss()
        for _ in range(MAX_SWEEPS):
            for block in blocks:
                self.step(block)
            loss, before = self.loss(), loss
            if abs(before - loss) < TOLERANCE * loss:
                break


def to_outputs(logs: Array) -> Array:
    """Turn terms by class, on the last axis, into terms by output."""
    return np.diff(logs) if logs.shape[-1] == 2 else logs


def to_classes(values: Array) -> Array:
    """Turn terms by output, on the last axis, into terms by class."""
    return np.concatenate([values * 0, values], axis=-1) if values.shape[-1] == 1 else values


def line_sums(lines: Array, values: Array, n_lines: int) -> Array:
    """Sum the rows' values, (outputs, rows), over each line of a table, (lines, outputs)."""
    return np.stack([np.bincount(lines, output, n_lines) for output in values], axis=1)
