"""Multivariate Student-t densities: their moments, and the scores that follow from them."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from nbcli.core.arrays import LOWEST, Array, log, ratio, slices
from nbcli.core.recoding import Recoding
from nbcli.models.auto.batch import Batch
from nbcli.models.auto.grid import CODES, are_finite, are_indices
from nbcli.support.errors import require

FREEDOM = 8
MAX_DIMENSIONS = 256
BLOCK_CELLS = 1 << 17  # components times rows times dimensions worked on at once


def points_of(axes: Array, scores: Array, codes: Array) -> Array:
    """Look up each row's score in each dimension, (dimensions, rows)."""
    points = np.empty((len(axes), codes.shape[1]))
    if codes.shape[1] < 512:
        return scores.take(codes[axes] + np.arange(len(axes))[:, None] * CODES, out=points)
    for line, axis, lookup in zip(points, axes, scores):
        lookup.take(codes[axis], out=line, mode="wrap")
    return points


def nearest(points: Array, centres: Array) -> Array:
    """Find the nearest of the centres, (centres, dimensions), to each of the points."""
    return (centres @ points - (centres**2).sum(axis=1)[:, None] / 2).round(9).argmax(axis=0)


@dataclass(frozen=True)
class Density:
    """Dimension i reads the byte of axes[i] and looks it up in scores[i].

    A row is counted in the nearest of its class's `centres`; `owners` has their classes, rising.
    `counts`, `sums` and `squares` are by component, but if `pooling` is None they all share one
    scatter, and `squares` has one entry. Otherwise each adds that share of the pooled scatter to
    its own. `ridge` is added to the variances.
    """

    axes: Array
    scores: Array
    pooling: float | None
    ridge: float
    owners: Array
    centres: Array
    counts: Array
    sums: Array
    squares: Array

    def points(self, codes: Array) -> Array:
        """Turn rows into points, (dimensions, rows)."""
        return points_of(self.axes, self.scores, codes)

    def components(self, points: Array, labels: Array) -> Array:
        """Find the component that each row is counted in."""
        found = np.searchsorted(self.owners, labels)
        for label in np.flatnonzero(np.bincount(self.owners) > 1):
            rows = np.flatnonzero(labels == label)
            found[rows] += nearest(points.take(rows, axis=1), self.centres[self.owners == label])
        return found

    def counted(self, batch: Batch) -> "Density":
        """Return the same density for these rows alone. Scores near 1 make raw squares safe."""
        n, d = self.centres.shape
        counts, sums = np.zeros(n), np.zeros((n, d))
        squares, roots = (
            np.zeros((1 if self.pooling is None else n, d, d)),
            np.sqrt(batch.rows.mass),
        )
        for part in slices(len(batch), 8192):
            points = self.points(batch.codes[:, part])
            components = self.components(points, batch.rows.labels[part])
            if batch.rows.weights is not None:
                points *= roots[part]
            for component in np.flatnonzero(np.bincount(components)):
                rows = np.flatnonzero(components == component)
                scaled, scales = points.take(rows, axis=1), roots[part].take(rows)
                counts[component] += scales @ scales
                sums[component] += scaled @ scales
                squares[component % len(squares)] += scaled @ scaled.T
        return replace(self, counts=counts, sums=sums, squares=squares)

    def __add__(self, other: "Density") -> "Density":
        counts, sums = self.counts + other.counts, self.sums + other.sums
        return replace(self, counts=counts, sums=sums, squares=self.squares + other.squares)

    def recoded(self, recoding: Recoding) -> "Density":
        """Return the density under new class codes. A new class gets one component."""
        if (classes := recoding.classes) is None:
            return self
        new = np.setdiff1d(np.arange(classes.size), classes.codes)
        owners = np.append(classes.codes[self.owners], new)
        order = np.argsort(owners, kind="stable")

        def moved(array: Array) -> Array:
            return np.concatenate([array, np.zeros((len(new), *array.shape[1:]))])[order]

        return replace(
            self,
            owners=owners[order],
            centres=moved(self.centres),
            counts=moved(self.counts),
            sums=moved(self.sums),
            squares=self.squares if self.pooling is None else moved(self.squares),
        )

    def check(self, n_axes: int, n_classes: int) -> None:
        """Raise ValueError unless the arrays fit the model and each other."""
        n, d = len(self.owners), len(self.axes)
        require(0 < d <= MAX_DIMENSIONS and are_indices(self.axes, n_axes), "dimensions")
        is_sorted = are_indices(self.owners, n_classes) and (np.diff(self.owners) >= 0).all()
        require(is_sorted and len(np.unique(self.owners)) == n_classes, "components")
        require(n <= 8 * n_classes and self.ridge >= 0 and (self.pooling or 0) >= 0, "components")
        require(are_finite(self.scores, d, CODES) and are_finite(self.centres, n, d), "scores")
        require(are_finite(self.counts, n) and are_finite(self.sums, n, d), "moments")
        require(are_finite(self.squares, 1 if self.pooling is None else n, d, d), "scatter")

    @cached_property
    def _estimates(self) -> tuple[Array, Array, Array, Array]:
        """The means, how many rows each scale stands for, the lower triangular matrices that whiten
        by it, and the whitened means, (components, dimensions, 1)."""
        means = ratio(self.sums, self.counts[:, None])
        if self.pooling is None:
            scatter, rows = self.squares - means.T @ self.sums, self.counts.sum(keepdims=True)
        else:
            scatter = self.squares - means[:, :, None] * self.sums[:, None]
            scatter += self.pooling * scatter.sum(axis=0)
            rows = self.counts + self.pooling * self.counts.sum()
        rows = rows[:, None] + 1
        scatter += (1 + self.ridge * rows[..., None]) * np.eye(len(self.axes))
        whitening = np.tril(np.linalg.inv(np.linalg.cholesky(scatter / rows[..., None])))
        return means, rows, whitening, whitening @ means[..., None]

    @cached_property
    def _log_scales(self) -> Array:
        return np.log(self._estimates[2].diagonal(axis1=1, axis2=2))

    def _blocks(self, batch: Batch) -> Iterator[tuple[slice, Array]]:
        step = max(BLOCK_CELLS // self.centres.size, 32)
        for part in slices(len(batch), step * max(4096 // step, 1)):
            points = self.points(batch.codes[:, part])
            for block in slices(points.shape[1], step):
                yield slice(part.start + block.start, part.start + block.stop), points[:, block]

    def _whitened(self, points: Array) -> Array:
        """Multiply the points by every whitening matrix, (matrices, dimensions, rows)."""
        whitening = self._estimates[2]
        return (whitening.reshape(-1, len(points)) @ points).reshape(len(whitening), *points.shape)

    def _errors(self, points: Array, known: Array) -> Array:
        """Measure how far each dimension is from what those before it predict, in standard units,
        (components, dimensions, rows). One that is not `known` is as predicted."""
        means, _, whitening, centres = self._estimates
        if known.all():
            return self._whitened(points) - centres
        offsets = points - means[..., None]
        for j in np.flatnonzero(~known.all(axis=1)):
            lacking = np.flatnonzero(~known[j])
            pull = whitening[:, j, None, :j] @ offsets[:, :j, lacking]
            offsets[:, j, lacking] = -pull[:, 0] / whitening[:, j, j, None]
        return whitening @ offsets

    def _by_class(self, logs: Array, counts: Array) -> Array:
        """Go from components to classes on the first axis. A class with no rows is as unlikely as
        the least likely."""
        starts = np.flatnonzero(np.diff(self.owners, prepend=-1))
        totals = np.add.reduceat(counts, starts)
        if len(starts) < len(self.owners):
            logs = logs + np.maximum(log(ratio(counts, totals[self.owners])), LOWEST)
            groups = np.split(logs, starts[1:])
            tops = [group.max(axis=0) for group in groups]
            logs = np.array(
                [top + np.log(np.exp(g - top).sum(axis=0)) for g, top in zip(groups, tops)]
            )
        if totals.all():
            return logs
        least = np.where(totals > 0, logs, logs.max(axis=0)).min(axis=0)
        return np.where(totals > 0, logs, least)

    def log_density(self, batch: Batch) -> Array:
        """Score the rows, (rows, classes), but for a constant."""
        found = np.empty((len(batch), batch.n_classes))
        for part, points in self._blocks(batch):
            known = batch.known[self.axes, part]
            errors = self._errors(points, known)
            distances = np.einsum("gdn,gdn->gn", errors, errors)
            n_known = len(known) if known.all() else known.sum(axis=0)
            scales = (
                self._log_scales.sum(axis=1)[:, None] if known.all() else self._log_scales @ known
            )
            logs = scales - (FREEDOM + n_known) / 2 * np.log1p(distances / FREEDOM)
            found[part] = self._by_class(logs, self.counts[:, None]).T
        return found

    def terms(self, batch: Batch) -> Iterator[tuple[int, Array]]:
        """Yield each axis with its term, (rows, classes).

        The chain rule credits what two axes share to the earlier one, so it is averaged over both
        directions. Only the forward one adds up to the score of a row that has unknown axes.
        """
        axes, forward = self._chained(batch)
        backward = self._reversed._chained(batch)[1][::-1]
        is_whole = batch.known[self.axes].min(axis=0)[:, None]
        return zip(axes, np.where(is_whole, (forward + backward) / 2, forward))

    @cached_property
    def _reversed(self) -> "Density":
        return replace(
            self,
            axes=self.axes[::-1],
            scores=self.scores[::-1],
            centres=self.centres[:, ::-1],
            sums=self.sums[:, ::-1],
            squares=self.squares[:, ::-1, ::-1],
        )

    def _chained(self, batch: Batch) -> tuple[list[int], Array]:
        """Give the axes, and each one's term given those before it, (axes, rows, classes)."""
        ends = np.flatnonzero(np.diff(self.axes, append=-1))
        is_before = (np.arange(len(self.axes)) <= ends[:, None]).astype(float)
        sums = np.zeros((len(ends) + 1, len(batch), batch.n_classes))
        for part, points in self._blocks(batch):
            known = batch.known[self.axes, part]
            distances = is_before @ np.square(self._errors(points, known))
            scales = (is_before * self._log_scales[:, None]) @ (
                known[:, :1] if known.all() else known
            )
            logs = scales - (FREEDOM + is_before @ known) / 2 * np.log1p(distances / FREEDOM)
            sums[1:, part] = self._by_class(logs, self.counts[:, None, None]).transpose(1, 2, 0)
        return self.axes[ends].tolist(), np.diff(sums, axis=0)

    def left_out(self, batch: Batch) -> Array:
        """Score each row by the moments without it, (rows, classes).

        Taking a row out changes each scatter by rank one, so the inverse and the determinant
        follow from the formulas of Sherman and Morrison.
        """
        means, rows, _, centres = self._estimates
        d, scales = len(self.axes), self._log_scales.sum(axis=1, keepdims=True)
        found, mass = np.empty((len(batch), batch.n_classes)), batch.rows.mass
        for part, points in self._blocks(batch):
            home, weight = self.components(points, batch.rows.labels[part]), mass[part]
            is_home = np.arange(len(means))[:, None] == home
            left = self.counts[:, None] - is_home * weight
            left[left < 1e-9 * self.counts[:, None]] = 0
            stretch = ratio(self.counts[home], left[home, np.arange(len(home))])
            lost = weight * (1 if self.pooling is None else self.pooling + is_home) / rows
            errors, taken = self._whitened(points) - centres, self._whitened(points - means[home].T)
            distances, across, lengths = (
                np.einsum("...dn,...dn->...n", a, b)
                for a, b in ((errors, errors), (errors, taken), (taken, taken))
            )
            volume = np.maximum(1 - lost * stretch * lengths, 1e-9)
            distances += lost * stretch * across**2 / volume
            distances *= np.where(is_home, stretch**2, 1) * (1 - lost)
            logs = scales + (d * np.log(1 - lost) - np.log(volume)) / 2
            logs = logs - (FREEDOM + d) / 2 * np.log1p(distances / FREEDOM)
            found[part] = self._by_class(logs, left).T
        return found
