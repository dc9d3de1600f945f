"""What `auto` asks of each of its members."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, ClassVar, NamedTuple, Self

import msgspec
import numpy as np

from nbcli.core.arrays import Array, ranking
from nbcli.core.recoding import Recoding
from nbcli.core.rows import Domain
from nbcli.models.auto.batch import Basis, Batch
from nbcli.scorer.network import Term

if TYPE_CHECKING:
    from nbcli.models.auto.sample import Sample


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

    # Whether it is drawn after the others have been weighed, to improve on their scores.
    corrects_others: ClassVar[bool] = False

    @classmethod
    def draw(cls, sample: "Sample", rng: "np.random.Generator") -> Iterator[Draft]:
        """Yield the members of this kind that suit the sample, counted on its rows."""
        raise NotImplementedError

    def label(self, basis: Basis) -> str:
        """Say what the member is, in a few words."""
        raise NotImplementedError

    def channels(self, batch: Batch) -> Array:
        """Score the rows without the weights, (channels, rows, classes). Training rows are scored
        only by the parts that were chosen without them, and left out if the batch says so."""
        raise NotImplementedError

    def terms(self, batch: Batch) -> Iterator[Term]:
        """Yield the weighted score by feature. A feature may come more than once."""
        raise NotImplementedError

    def total(self, batch: Batch) -> Array:
        """Add up the terms, (rows, classes)."""
        return np.einsum("h,hrc->rc", self.weights, self.channels(batch))

    def check(self, domain: Domain, n_axes: int) -> None:
        """Raise ValueError unless the fields, which come from a file, fit the model."""
        raise NotImplementedError

    def counted(self, batch: Batch) -> Self:
        """Return the same structure with the counts of these rows alone."""
        return self

    def __add__(self, other: Self) -> Self:
        return self

    def recoded(self, recoding: Recoding) -> Self:
        """Return the member under new codes of classes and values."""
        return self

    def refitted(self, batch: Batch, others: Array) -> Self:
        """Learn from new rows whatever does not add up as counts do. `others` are the log scores
        that the rest of the model gave to those rows before it counted them."""
        return self

    def feature_weights(self, basis: Basis) -> dict[int, float]:
        """Name the weight of each feature that has one of its own."""
        return {}

    def word_weights(self, basis: Basis) -> dict[int, Array]:
        """For each text, give what one use of each word adds to its term, (words, classes)."""
        return {}

    def scores_every_value(self, feature: int) -> bool:
        """Whether a value that an update adds to this category gets a term from this member."""
        return False

    @property
    def is_needed(self) -> bool:
        """Whether the member adds anything to a score."""
        return bool(self.weights.any())

    @property
    def reads_gaps(self) -> bool:
        """Whether a gap may be evidence even on an axis that had none in training."""
        return False

    def changed(self, **fields: object) -> Self:
        """Return a copy with these fields."""
        return msgspec.structs.replace(self, **fields)


def dealt(shape: tuple[int, ...], n_parts: int, rng: "np.random.Generator") -> Array:
    """Deal evenly spaced fractions to a member's parts at random, (parts, *shape). The parts' mean
    then depends less on the seed than with independent draws."""
    middles = rng.uniform(0.499, 0.501, (*shape, n_parts))  # so that ties fall either way
    return np.moveaxis(rng.permuted((np.arange(n_parts) + middles) / n_parts, axis=-1), -1, 0)


def drawn(logs: Array, fractions: Array) -> Array:
    """Order the last axis's indices as if drawn without replacement, by odds of exp(logs). The
    `fractions` are uniform, and have the chance in them."""
    return ranking(logs - np.log(-np.log(fractions)))
