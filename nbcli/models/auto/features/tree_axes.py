"""What the trees split on: views of the shared axes, derived quantities, and target encodings."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property

import numpy as np

from nbcli.core.arrays import Array, starts_of
from nbcli.core.binning import to_bins
from nbcli.core.recoding import Recoding
from nbcli.core.rows import Domain, Rows
from nbcli.models.auto import params
from nbcli.models.auto.batch import Basis
from nbcli.models.auto.binning import binned, gap_flag
from nbcli.models.auto.boosting.monotone import Monotone
from nbcli.models.auto.features.quantities import Quantity
from nbcli.models.auto.features.target_encoding import TargetEncoder
from nbcli.models.auto.sample import Sample
from nbcli.scorer.contexts import Views
from nbcli.scorer.formulas import GAP, Formula, Program
from nbcli.support.frozen import frozen


@frozen
class Derived:
    """The axes of a `quantity` or an `encoder`, each with its `cuts`, and a last bin for NaN. If
    training saw their features missing it `has_gaps`, and otherwise a gap adds no term."""

    cuts: tuple[Array, ...]
    has_gaps: bool
    quantity: Quantity | None = None
    encoder: TargetEncoder | None = None
    direction: int = 0  # in which the trees are monotone, if they are

    @property
    def source(self) -> Quantity | TargetEncoder:
        """What gives the values that are cut."""
        source = self.quantity or self.encoder
        assert source is not None
        return source

    def formulas(self, domain: Domain) -> list[Formula]:
        """Give the formula of each axis's bin, which is GAP where the axis is no evidence."""
        lines = zip(source_formulas(self.source, domain), self.cuts, strict=True)
        found = [binned(number, cuts, len(cuts) + 1) for number, cuts in lines]
        for flag in () if self.has_gaps else (gap_flag(j, domain) for j in self.source.features):
            found = [Formula("maximum", (formula, flag)) for formula in found]
        return found


def source_formulas(source: Quantity | TargetEncoder, domain: Domain) -> list[Formula]:
    """Give the formulas of a source's values, before they are cut."""
    return [source.formula(domain)] if isinstance(source, Quantity) else source.formulas(domain)


@frozen
class TreeAxes:
    """The axes of the `views`, then those of each of the `derived` sources."""

    views: Views
    derived: tuple[Derived, ...]

    @cached_property
    def widths(self) -> Array:
        """How many bins each axis has. The last is for gaps."""
        derived = [len(cuts) + 2 for source in self.derived for cuts in source.cuts]
        return np.append(self.views.sizes, derived).astype(np.intp)

    def monotone(self, focus: int) -> Monotone:
        """Give the axes' directions, which are about the trees' class `focus`."""
        derived = [source.direction for source in self.derived for _ in source.cuts]
        return Monotone(np.array([0] * len(self.views.axes) + derived), self.widths, focus)

    def formulas(self, basis: Basis) -> list[Formula]:
        """Give the formula of each axis's bin, which is GAP where the axis is no evidence."""
        bins = self.views.bins.copy()
        bins[~basis.has_gaps[self.views.axes], GAP] = GAP
        found = [basis.inputs[axis].then("take", line) for axis, line in zip(self.views.axes, bins)]
        return found + [f for source in self.derived for f in source.formulas(basis.task.domain)]

    def sources(self, basis: Basis) -> list[tuple[tuple[int, ...], str]]:
        """Give each axis's features, and its name, or no name if it is simply that feature."""
        names = basis.task.names
        found: list[tuple[tuple[int, ...], str]] = [
            ((basis.features[axis],), "") for axis in self.views.axes
        ]
        for derived in self.derived:
            features, name = derived.source.features, derived.source.name(names)
            found += [(features, "" if name == names[features[0]] else name)] * len(derived.cuts)
        return found

    def training_bins(self, sample: Sample) -> Callable[[slice, "np.random.Generator"], Array]:
        """Make the function that bins the sample for a run with some held-out rows, (axes, rows).

        A target encoding has neither a row's own label nor a held-out one. The sample's folds
        keep groups and times together, and rows without those get new folds for each run.
        """
        rows, domain, n_views = sample.rows, sample.basis.task.domain, len(self.views.axes)
        plain = np.empty((len(self.widths), len(rows)), np.uint8)
        plain[:n_views] = self.views.columns(sample.batch.codes).reshape(n_views, len(rows))
        starts = n_views + starts_of([len(source.cuts) for source in self.derived])

        def prepared(start: int, source: Derived) -> Callable[[Array], Array] | None:
            if source.encoder is not None:
                return source.encoder.cross_fitter(rows, domain)
            plain[start] = Program(replace(source, has_gaps=True).formulas(domain))(rows)[0]
            return None

        fitters = sample.side_by_side(lambda pair: prepared(*pair), zip(starts, self.derived))

        def for_run(held_out: slice, rng: "np.random.Generator") -> Array:
            bins, folds = plain.copy() if any(fitters) else plain, sample.folds.copy()
            folds = folds if sample.rows.has_keys else rng.integers(params.N_FOLDS, size=len(rows))
            folds[held_out] = params.N_FOLDS
            for start, source, fitter in zip(starts, self.derived, fitters):
                for i, line in enumerate(fitter(folds) if fitter else ()):
                    bins[start + i] = to_bins(line, source.cuts[i])
            return bins

        return for_run

    def with_rows(self, rows: Rows, domain: Domain) -> "TreeAxes":
        """Add these rows to every target encoding."""
        encoders = (d.encoder and d.encoder.with_rows(rows, domain) for d in self.derived)
        derived = (replace(d, encoder=encoder) for d, encoder in zip(self.derived, encoders))
        return replace(self, derived=tuple(derived))

    def reordered(self, orders: dict[int, Array]) -> "TreeAxes":
        """Give each new level of a monotone category, which has a high number, the next level's."""
        derived = list(self.derived)
        for i, source in enumerate(derived):
            if source.direction and (old := source.quantity) and old.kind == "category":
                numbers, falling = old.constants.copy(), orders[old.features[0]][::-1]
                numbers[falling] = np.minimum.accumulate(numbers[falling])
                derived[i] = replace(source, quantity=replace(old, constants=numbers))
        return replace(self, derived=tuple(derived))

    def recoded(self, recoding: Recoding) -> "TreeAxes":
        """Return the axes under new codes of classes, values and words."""
        derived = (
            replace(
                d,
                quantity=d.quantity and d.quantity.recoded(recoding),
                encoder=d.encoder and d.encoder.recoded(recoding),
            )
            for d in self.derived
        )
        return replace(self, derived=tuple(derived))
