"""What the trees split on: views of the shared grid, derived quantities, and shares."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from nbcli.core.arrays import Array, starts_of
from nbcli.core.binning import to_bins
from nbcli.core.recoding import Recoding
from nbcli.core.rows import Domain, Rows
from nbcli.models.auto.batch import Basis, Batch
from nbcli.models.auto.boosting.quantities import Quantity
from nbcli.models.auto.boosting.target_encoding import Shares
from nbcli.models.auto.grid import Views, are_cuts, are_indices
from nbcli.support.errors import require

MAX_AXES = 60_000


@dataclass(frozen=True)
class Derived:
    """The axes of one `source`, each with its `cuts`. If training saw the source's features
    missing it `has_gaps`, and otherwise a gap adds no term."""

    cuts: tuple[Array, ...]
    has_gaps: bool
    quantity: Quantity | None = None
    shares: Shares | None = None

    @property
    def source(self) -> Quantity | Shares:
        """What gives the values that are cut."""
        source = self.quantity or self.shares
        assert source is not None
        return source

    def binned(self, values: Array) -> list[Array]:
        """Cut the source's values, (axes, rows). A value that is NaN gets the last bin."""
        lines = zip(np.atleast_2d(values), self.cuts)
        return [
            np.minimum(to_bins(line, cuts).astype(np.uint8), len(cuts) + 1) for line, cuts in lines
        ]

    def known(self, rows: Rows) -> Array:
        """Mark the rows for which the axes are evidence."""
        return (
            np.logical_and.reduce([rows.observed(j) for j in self.source.features]) | self.has_gaps
        )

    def recoded(self, recoding: Recoding) -> "Derived":
        """Return the axes under new codes of classes, values and words."""
        quantity, shares = self.quantity, self.shares
        return replace(
            self,
            quantity=quantity and quantity.recoded(recoding),
            shares=shares and shares.recoded(recoding),
        )


@dataclass(frozen=True)
class TreeAxes:
    """The axes of the `views`, then those of each of the `derived` sources. A row for which an
    axis is no evidence takes the branches of that axis's bin in `middles`."""

    views: Views
    derived: tuple[Derived, ...]
    middles: Array

    @cached_property
    def widths(self) -> Array:
        """How many bins each axis has. The last is for gaps."""
        derived = [len(cuts) + 2 for source in self.derived for cuts in source.cuts]
        return np.append(self.views.sizes, derived).astype(np.intp)

    @cached_property
    def places(self) -> list[slice]:
        """The axes of each derived source."""
        starts = starts_of([len(source.cuts) for source in self.derived]) + len(self.views.axes)
        return list(map(slice, starts[:-1].tolist(), starts[1:].tolist()))

    def bins(self, batch: Batch, with_shares: bool = True) -> Array:
        """Bin new rows on every axis, (axes, rows)."""
        bins = np.zeros((len(self.widths), len(batch)), np.uint8)
        for line, column in zip(bins, self.views.columns(batch.codes)):
            line[:] = column
        for source, axes in zip(self.derived, self.places):
            if with_shares or source.shares is None:
                bins[axes] = source.binned(source.source.values(batch.rows))
        return bins

    def training_bins(
        self, plain: Array, batch: Batch, folds: Array, held_out: slice, rng: "np.random.Generator"
    ) -> Array:
        """Complete the `plain` bins with shares that have neither a row's label nor a held-out one.

        The `folds` keep groups and times together. Rows without those are dealt afresh.
        """
        if not any(source.shares for source in self.derived):
            return plain
        bins, is_counted = plain.copy(), np.ones(len(batch), bool)
        is_counted[held_out] = False
        if batch.rows.keys is None:
            folds = rng.integers(folds[-1] + 1, size=len(batch))
        for source, places in zip(self.derived, self.places):
            if source.shares is not None:
                values = source.shares.out_of_fold(batch.rows, folds, is_counted)
                bins[places] = source.binned(values)
        return bins

    def known(self, batch: Batch) -> Array:
        """Mark where each axis is evidence, (axes, rows)."""
        known = np.empty((len(self.widths), len(batch)), bool)
        known[: len(self.views.axes)] = batch.known[self.views.axes]
        for source, axes in zip(self.derived, self.places):
            known[axes] = source.known(batch.rows)
        return known

    def origins(self, basis: Basis) -> list[tuple[tuple[int, ...], str]]:
        """Give each axis's features, and its name, or no name if it is simply that feature."""
        names = basis.task.names
        found: list[tuple[tuple[int, ...], str]] = [
            ((basis.features[axis],), "") for axis in self.views.axes
        ]
        for derived in self.derived:
            features, name = derived.source.features, derived.source.name(names)
            found += [(features, "" if name == names[features[0]] else name)] * len(derived.cuts)
        return found

    def with_rows(self, rows: Rows) -> "TreeAxes":
        """Add these rows to every source of shares."""
        derived = (replace(d, shares=d.shares and d.shares.with_rows(rows)) for d in self.derived)
        return replace(self, derived=tuple(derived))

    def recoded(self, recoding: Recoding) -> "TreeAxes":
        """Return the axes under new codes of classes, values and words."""
        return replace(self, derived=tuple(source.recoded(recoding) for source in self.derived))

    def check(self, domain: Domain, n_axes: int) -> None:
        """Raise ValueError unless the axes fit the model."""
        self.views.check(n_axes)
        for derived in self.derived:
            require((derived.quantity is None) != (derived.shares is None), "derived axes")
            derived.source.check(domain)
            n_axes = derived.shares.n_axes if derived.shares else 1
            require(len(derived.cuts) == n_axes and all(map(are_cuts, derived.cuts)), "cuts")
        require(len(self.middles) == len(self.widths) <= MAX_AXES, "axes of the trees")
        require(are_indices(self.middles, self.widths), "axes of the trees")
