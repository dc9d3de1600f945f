"""What `auto` asks of each of its members."""

from collections.abc import Iterator
from typing import ClassVar, NamedTuple, Self

import msgspec
import numpy as np

from nbcli.core.arrays import Array, ranking
from nbcli.core.recoding import Recoding
from nbcli.models.auto.batch import Basis, Batch
from nbcli.models.auto.sample import Sample
from nbcli.scorer.network import Factor


class Draft(NamedTuple):
    """A member that has no weights yet. Drawing it may have given the `held_out` scores of the
    sample's first rows, (channels, rows, classes)."""

    member: "Member"
    held_out: Array | None = None


class Member(msgspec.Struct, frozen=True, kw_only=True, dict=True, eq=False, tag_field="kind"):
    """A classifier whose log score splits exactly by feature. A model file keeps its fields.

    Its score has one or more channels, and training gives each channel one of the `weights`.
    """

    weights: Array

    # Whether it is made of counts, which add up and can leave a row out. Otherwise it is fitted to
    # the whole sample, and gives the held-out scores with its draft.
    counts_rows: ClassVar[bool] = True
    # Whether it is drawn after the others have been stacked, to improve on their scores.
    corrects_others: ClassVar[bool] = False

    @classmethod
    def draw(cls, sample: Sample, rng: "np.random.Generator") -> Iterator[Draft]:
        """Yield the members of this kind that suit the sample, learned from its rows."""
        raise NotImplementedError

    def label(self, basis: Basis) -> str:
        """Say what the member is, in a few words."""
        raise NotImplementedError

    def compile(self, basis: Basis) -> list[Factor]:
        """Give the operations of the weighted score. Raise ValueError if the fields, which may come
        from a file, would lead a compiled loop out of its arrays."""
        raise NotImplementedError

    def left_out(self, batch: Batch) -> Array:
        """Score training rows without the weights, (channels, rows, classes), each by the counts
        without it and by the parts that were chosen without it."""
        raise NotImplementedError

    def counted(self, batch: Batch) -> Self:
        """Return the same structure with the counts of these rows alone."""
        return self

    def __add__(self, other: Self) -> Self:
        return self

    def recoded(self, recoding: Recoding) -> Self:
        """Return the member under new codes of classes and values."""
        return self

    def refitted(self, batch: Batch, scores: Array) -> Self:
        """Learn from new rows whatever does not add up as counts do. `scores` are the log scores
        that the whole model gave to those rows before it learned from them."""
        return self

    def feature_weights(self, basis: Basis) -> dict[int, float]:
        """Name the weight of each feature that has one of its own."""
        return {}

    def scores_every_value(self, feature: int) -> bool:
        """Whether a value that an update adds to this category gets a term from this member."""
        return False

    @property
    def reads_gaps(self) -> bool:
        """Whether a gap may be evidence even on an axis that had none in training."""
        return False

    def changed(self, **fields: object) -> Self:
        """Return a copy with these fields."""
        return msgspec.structs.replace(self, **fields)


def stratified_fractions(shape: tuple[int, ...], n: int, rng: "np.random.Generator") -> Array:
    """Give evenly spaced fractions to a member's `n` parts at random, (parts, *shape). The parts'
    mean then depends less on the seed than with independent draws."""
    middles = rng.uniform(0.499, 0.501, (*shape, n))  # so that ties fall either way
    return np.moveaxis(rng.permuted((np.arange(n) + middles) / n, axis=-1), -1, 0)


def weighted_order(logs: Array, fractions: Array) -> Array:
    """Order the last axis's indices as if drawn without replacement, by odds of exp(logs). The
    uniform `fractions` supply the randomness."""
    return ranking(logs - np.log(-np.log(fractions)))
