"""The moments of a Student-t density's components, and the estimates that follow from them."""

from dataclasses import replace
from functools import cached_property

import numpy as np

from nbcli.core.arrays import Array, ratio, slices
from nbcli.core.recoding import Recoding
from nbcli.models.auto.batch import Basis, Batch
from nbcli.scorer.student import StudentMixture, by_class, log_student, points_of
from nbcli.support.frozen import frozen


def nearest(points: Array, centres: Array) -> Array:
    """Find the nearest of the centres, (centres, dimensions), to each of the points."""
    return (centres @ points - (centres**2).sum(axis=1)[:, None] / 2).round(9).argmax(axis=0)


@frozen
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
        squares = np.zeros((1 if self.pooling is None else n, d, d))
        roots = np.sqrt(batch.rows.mass)
        for part in slices(len(batch), 2048):
            points = points_of(self.scores, batch.codes[self.axes, part])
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

    @cached_property
    def _estimates(self) -> tuple[Array, Array, Array]:
        """The means, the triangular matrices that whiten, and the rows that each stands for."""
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
        return means, whitening, rows

    def compile(self, basis: Basis, weight: float) -> StudentMixture:
        """Give the operation that scores new rows."""
        inputs, features = zip(*((basis.inputs[i], basis.features[i]) for i in self.axes))
        return StudentMixture(
            inputs, features, basis.has_gaps[self.axes], self.scores,
            self.owners, self.counts, *self._estimates[:2], weight,
        )  # fmt: skip

    def left_out(self, batch: Batch) -> Array:
        """Score each row by the moments without it, (rows, classes).

        Taking a row out changes each scatter by rank one, so the inverse and the determinant
        follow from the formulas of Sherman and Morrison.
        """
        (means, _, rows), whole = self._estimates, self.compile(batch.basis, 1.0)
        d, scales = len(self.axes), whole.log_scales.sum(axis=1, keepdims=True)
        found, mass = np.empty((len(batch), batch.n_classes)), batch.counted_mass
        whitened_means = whole.whitened(means.T)
        for part in whole.blocks(len(batch)):
            points = points_of(self.scores, batch.codes[self.axes, part])
            home, weight = self.components(points, batch.rows.labels[part]), mass[part]
            is_home = np.arange(len(means))[:, None] == home
            left = self.counts[:, None] - is_home * weight
            left[left < 1e-9 * self.counts[:, None]] = 0
            stretch = ratio(self.counts[home], left[home, np.arange(len(home))])
            lost = weight * (1 if self.pooling is None else self.pooling + is_home) / rows
            taken = whole.whitened(points)
            errors = taken - whole.centres
            taken -= whitened_means.take(home, axis=2)
            distances, across, lengths = (
                np.einsum("...dn,...dn->...n", a, b)
                for a, b in ((errors, errors), (errors, taken), (taken, taken))
            )
            volume = np.maximum(1 - lost * stretch * lengths, 1e-9)
            distances += lost * stretch * across**2 / volume
            distances *= np.where(is_home, stretch**2, 1) * (1 - lost)
            logs = scales + (d * np.log(1 - lost) - np.log(volume)) / 2
            found[part] = by_class(logs + log_student(distances, d), self.owners, left).T
        return found
