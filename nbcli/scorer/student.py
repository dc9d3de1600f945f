"""The quadratic form of a mixture of Student-t densities, over scores that bins stand for."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from nbcli.core.arrays import LOWEST, Array, log, ratio, slices
from nbcli.core.compiled import Kernel
from nbcli.scorer.formulas import CODES, GAP, BinnedFactor
from nbcli.scorer.network import Term
from nbcli.support.errors import require
from nbcli.support.frozen import frozen

FREEDOM = 8  # the degrees of freedom
BLOCK_CELLS = 1 << 17  # components times rows times dimensions worked on at once


def points_of(scores: Array, codes: Array) -> Array:
    """Look up each row's score in each dimension, from its byte there, (dimensions, rows)."""
    return scores.take(codes + np.arange(0, scores.size, CODES)[:, None])


def log_student(distances: Array, n_dimensions: Array | int) -> Array:
    """Give the log density at these squared distances, but for the scale and a constant."""
    return -(FREEDOM + n_dimensions) / 2 * np.log1p(distances / FREEDOM)


def by_class(logs: Array, owners: Array, counts: Array) -> Array:
    """Mix the components on the first axis by their `counts`, into the rising classes that are
    their `owners`. A class with no rows is as unlikely as the least likely."""
    starts = owners.searchsorted(np.arange(owners[-1] + 1))
    totals = np.add.reduceat(counts, starts)
    if len(starts) < len(owners):
        logs = logs + np.maximum(log(ratio(counts, totals[owners])), LOWEST)
        groups = [(group, group.max(axis=0)) for group in np.split(logs, starts[1:])]
        logs = np.array([top + np.log(np.exp(group - top).sum(axis=0)) for group, top in groups])
    if totals.all():
        return logs
    return np.where(totals > 0, logs, np.where(totals > 0, logs, logs.max(axis=0)).min(axis=0))


@frozen
class StudentMixture(BinnedFactor):
    """Each class's log density, times `scale`. A dimension has an input, the feature that this
    comes from, and a line of `scores` by byte. A gap is summed out, unless it `has_gaps`.

    Components have `owners`, `counts` and `means`, and a lower triangular matrix of `whitening`
    each, or one for all.
    """

    features: Sequence[int]
    has_gaps: Array
    scores: Array
    owners: Array
    counts: Array
    means: Array
    whitening: Array
    scale: float

    @cached_property
    def centres(self) -> Array:
        """The whitened means, (components, dimensions, 1)."""
        return self.whitening @ self.means[..., None]

    @cached_property
    def log_scales(self) -> Array:
        """What each dimension adds to each matrix's log determinant."""
        return np.log(self.whitening.diagonal(axis1=1, axis2=2))

    def blocks(self, n_rows: int) -> Iterator[slice]:
        """Divide rows into blocks whose working arrays stay in the processor's cache."""
        return slices(n_rows, max(BLOCK_CELLS // self.means.size, 32))

    def whitened(self, points: Array) -> Array:
        """Multiply the points by every whitening matrix, (matrices, dimensions, rows)."""
        flat = self.whitening.reshape(-1, len(points)) @ points
        return flat.reshape(len(self.whitening), *points.shape)

    def _errors(self, codes: Array) -> tuple[Array, Array]:
        """Measure how far each dimension is from what those before it predict, in standard units,
        (components, dimensions, rows), and mark the known ones. Any other is as predicted."""
        points, known = points_of(self.scores, codes), (codes != GAP) | self.has_gaps[:, None]
        if known.all():
            return self.whitened(points) - self.centres, known[:, :1]
        offsets, whitening = points - self.means[..., None], self.whitening
        for j in np.flatnonzero(~known.all(axis=1)):
            lacking = np.flatnonzero(~known[j])
            pull = whitening[:, j, None, :j] @ offsets[:, :j, lacking]
            offsets[:, j, lacking] = -pull[:, 0] / whitening[:, j, j, None]
        return whitening @ offsets, known

    @cached_property
    def _one_row(self) -> tuple[Array, Array, Array, Array, Array] | None:
        """The arguments of `_score_row`, which cannot score a class that has no rows."""
        totals = np.bincount(self.owners, self.counts)
        if not totals.all():
            return None
        logs = log(self.counts / totals[self.owners]) + self.log_scales.sum(axis=1)
        scores = np.where((np.arange(CODES) != GAP) | self.has_gaps[:, None], self.scores, np.nan)
        columns = np.ascontiguousarray(self.whitening.swapaxes(1, 2))
        centres = np.ascontiguousarray(self.centres[..., 0])
        require(
            len(scores) == len(self.inputs) == columns.shape[1] and len(logs) == len(centres),
            "densities",
        )
        return scores, columns, centres, logs, self.owners

    def total_of(self, codes: Array) -> Array:
        if codes.shape[1] == 1 and self._one_row is not None:
            row = _score_row(codes, *self._one_row, self.scale)
            if not math.isnan(row[0, 0]):  # else it has a gap to sum out
                return row
        found = []
        for part in self.blocks(codes.shape[1]):
            errors, known = self._errors(codes[:, part])
            logs = log_student(np.einsum("gdn,gdn->gn", errors, errors), known.sum(axis=0))
            found.append(
                by_class(logs + self.log_scales @ known, self.owners, self.counts[:, None])
            )
        return self.scale * np.hstack(found).T

    def terms_of(self, codes: Array) -> Iterator[Term]:
        """The chain rule credits what two features share to the earlier one, so it is averaged over
        both directions. Only the forward one adds up to the score of a row with unknown ones."""
        forward, backward = self._chained(codes), self._reversed._chained(codes[::-1])[::-1]
        is_whole = ((codes != GAP) | self.has_gaps[:, None]).all(axis=0)[:, None]
        logs = self.scale * np.where(is_whole, (forward + backward) / 2, forward)
        return map(Term, dict.fromkeys(self.features), logs)

    @cached_property
    def _reversed(self) -> "StudentMixture":
        upper = np.linalg.cholesky(self.whitening.swapaxes(1, 2) @ self.whitening).swapaxes(1, 2)
        return replace(
            self,
            features=self.features[::-1],
            has_gaps=self.has_gaps[::-1],
            scores=self.scores[::-1].copy(),
            means=self.means[:, ::-1],
            whitening=upper[:, ::-1, ::-1].copy(),
        )

    def _chained(self, codes: Array) -> Array:
        """Give each feature's term given those before it, (features, rows, classes)."""
        ends = np.flatnonzero(np.diff(self.features, append=-1))
        is_before, found = (np.arange(len(codes)) <= ends[:, None]).astype(float), []
        for part in self.blocks(codes.shape[1]):
            errors, known = self._errors(codes[:, part])
            logs = log_student(is_before @ np.square(errors), is_before @ known)
            logs += (is_before * self.log_scales[:, None]) @ known
            found.append(by_class(logs, self.owners, self.counts[:, None, None]))
        return np.diff(np.concatenate(found, axis=2), axis=1, prepend=0).transpose(1, 2, 0)


def _score_row_loop(
    codes: Array, scores: Array, columns: Array, centres: Array, logs: Array, owners: Array,
    scale: float,
) -> Array:  # fmt: skip
    found, errors = np.full((1, owners.max() + 1), -np.inf), np.zeros(len(codes))
    for component, owner in enumerate(owners):
        if component < len(columns):
            errors[:] = 0
            for j in range(len(codes)):
                for i in range(len(codes)):
                    errors[i] += columns[component, j, i] * scores[j, codes[j, 0]]
        distance = 0.0
        for i in range(len(codes)):
            distance += (errors[i] - centres[component, i]) ** 2
        own = logs[component] - (FREEDOM + len(codes)) / 2 * np.log1p(distance / FREEDOM)
        found[0, owner] = np.logaddexp(found[0, owner], own)
    return scale * found


def _score_row_plain(
    codes: Array, scores: Array, columns: Array, centres: Array, logs: Array, owners: Array,
    scale: float,
) -> Array:  # fmt: skip
    """Give one row's log densities times `scale`, (1, classes), from the whitening matrices'
    `columns` and the components' `logs` at their centres."""
    distances = np.square(points_of(scores, codes)[:, 0] @ columns - centres).sum(axis=1)
    starts = np.flatnonzero(np.diff(owners, prepend=-1))
    with np.errstate(invalid="ignore"):
        found = np.logaddexp.reduceat(logs + log_student(distances, len(codes)), starts)
    return scale * found[None]


_score_row = Kernel(_score_row_loop, _score_row_plain, lambda *_: 3e-5)
