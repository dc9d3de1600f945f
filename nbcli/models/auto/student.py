"""Scoring rows by a density's moments, as multivariate Student-t distributions."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from nbcli.core.arrays import LOWEST, Array, log, ratio, slices
from nbcli.models.auto.densities import Density
from nbcli.models.auto.grid import GAP

FREEDOM = 8
BLOCK_CELLS = 1 << 17  # components times rows times dimensions worked on at once


@dataclass(frozen=True)
class DensityScorer:
    """One density with its weight. `has_gaps` says for each axis whether a gap is a value."""

    density: Density
    weight: float
    has_gaps: Array

    @cached_property
    def _estimates(self) -> tuple[Array, Array, Array]:
        """The means, how many rows each scale stands for, and the matrices that whiten by it."""
        own = self.density
        means = ratio(own.sums, own.counts[:, None])
        if own.pooling is None:
            scatter, rows = own.squares - means.T @ own.sums, own.counts.sum(keepdims=True)
        else:
            scatter = own.squares - means[:, :, None] * own.sums[:, None]
            scatter += own.pooling * scatter.sum(axis=0)
            rows = own.counts + own.pooling * own.counts.sum()
        rows = rows[:, None] + 1
        scatter += (1 + own.ridge * rows[..., None]) * np.eye(len(own.axes))
        roots = np.linalg.cholesky(scatter / rows[..., None])
        return means[:, None], rows, np.triu(np.linalg.inv(roots).swapaxes(1, 2))

    def _blocks(self, codes: Array) -> Iterator[tuple[slice, Array]]:
        step = max(BLOCK_CELLS // self.density.centres.size, 16)
        for part in slices(codes.shape[1], 64 * step):
            points = self.density.points(codes[:, part])
            for own in slices(len(points), step):
                yield slice(part.start + own.start, part.start + own.stop), points[own]

    def _errors(self, codes: Array, points: Array) -> tuple[Array, Array]:
        """How far each dimension is from what the ones before it predict, in standard units,
        (components, rows, dimensions), and which are known. An unknown one is as predicted."""
        means, _, whitening = self._estimates
        axes, offsets = self.density.axes, points - means
        known = (codes[axes] != GAP).T | self.has_gaps[axes]
        for j in np.flatnonzero(~known.all(axis=0)):
            lacking = np.flatnonzero(~known[:, j])
            pull = offsets[:, lacking, :j] @ whitening[:, :j, j, None]
            offsets[:, lacking, j] = -pull[..., 0] / whitening[:, j, j, None]
        return offsets @ whitening, known

    def _by_class(self, logs: Array, counts: Array) -> Array:
        """From components, (components, rows), to classes, (rows, classes). A class with no
        rows is as unlikely as the least likely."""
        owners = self.density.owners
        starts = np.flatnonzero(np.diff(owners, prepend=-1))
        totals = np.add.reduceat(counts, starts)
        if len(starts) < len(owners):
            logs = logs + np.maximum(log(ratio(counts, totals[owners])), LOWEST)
            top = np.maximum.reduceat(logs, starts)
            logs = top + np.log(np.add.reduceat(np.exp(logs - top[owners]), starts))
        least = np.where(totals > 0, logs, logs.max(axis=0)).min(axis=0)
        return np.where(totals > 0, logs, least).T

    def _sum(self, errors: Array, known: Array) -> Array:
        """The weighted log density of the first dimensions, but for a constant."""
        scales = np.log(self._estimates[2].diagonal(axis1=1, axis2=2)[:, : known.shape[1]])
        distances = np.einsum("gnd,gnd->gn", errors, errors)
        logs = scales @ known.T - (FREEDOM + known.sum(axis=1)) / 2 * np.log1p(distances / FREEDOM)
        return self.weight * self._by_class(logs, self.density.counts[:, None])

    def add(self, codes: Array, scores: Array) -> None:
        """Add the sum of the terms to `scores`."""
        for part, points in self._blocks(codes):
            scores[part] += self._sum(*self._errors(codes[:, part], points))

    def terms(self, codes: Array) -> Iterator[tuple[int, Array]]:
        """By the chain rule, each axis with its term, (rows, classes)."""
        axes = self.density.axes
        ends = np.flatnonzero(np.diff(axes, append=-1)) + 1
        sums = np.zeros((len(ends) + 1, codes.shape[1], self.density.owners[-1] + 1))
        for part, points in self._blocks(codes):
            errors, known = self._errors(codes[:, part], points)
            sums[1:, part] = [self._sum(errors[..., :end], known[:, :end]) for end in ends]
        return zip(axes[ends - 1].tolist(), np.diff(sums, axis=0))

    def left_out(self, codes: Array, labels: Array, mass: Array) -> Array:
        """The log density of each row from the moments without it, (rows, classes).

        Taking a row out changes each scatter by rank one, so the inverse and the determinant
        follow from the formulas of Sherman and Morrison.
        """
        own, (means, rows, whitening) = self.density, self._estimates
        d, found = len(own.axes), []
        scales = np.log(whitening.diagonal(axis1=1, axis2=2)).sum(axis=1, keepdims=True)
        for part, points in self._blocks(codes):
            home, weight = own.components(points, labels[part]), mass[part]
            is_home = np.arange(len(means))[:, None] == home
            left = own.counts[:, None] - is_home * weight
            left[left < 1e-9 * own.counts[:, None]] = 0
            stretch = ratio(own.counts[home], left[home, np.arange(len(home))])
            lost = weight * (1 if own.pooling is None else own.pooling + is_home) / rows
            errors, taken = (points - means) @ whitening, (points - means[home, 0]) @ whitening
            distances, across, lengths = (
                np.einsum("...d,...d->...", a, b)
                for a, b in ((errors, errors), (errors, taken), (taken, taken))
            )
            volume = np.maximum(1 - lost * stretch * lengths, 1e-9)
            distances += lost * stretch * across**2 / volume
            distances *= np.where(is_home, stretch**2, 1) * (1 - lost)
            logs = scales + (d * np.log(1 - lost) - np.log(volume)) / 2
            logs = logs - (FREEDOM + d) / 2 * np.log1p(distances / FREEDOM)
            found.append(self._by_class(logs, left))
        return np.concatenate(found)
