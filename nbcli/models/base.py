"""What a family of models must say: which statistics it needs, and which factors it builds."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Protocol, TypeVar

from nbcli.core.graph import Parents
from nbcli.core.network import Factor
from nbcli.core.recoding import Recoding
from nbcli.core.rows import Domain, Rows
from nbcli.core.smoothing import Smoothing
from nbcli.core.statistics import Plan, Statistics
from nbcli.errors import SpecError, shown
from nbcli.models.auto.state import Ensemble
from nbcli.settings import Settings, flag

T = TypeVar("T")

TABLE_OPTIONS = frozenset({"alpha", "prior_alpha", "pseudo_counts", "smoothing"})
NUMBER_OPTIONS = frozenset({"numeric", "bins", "cuts", "variance"})


class Data(Protocol):
    """The training rows, which may be too many to hold. Each call reads them once."""

    def count(self, plan: Plan) -> Statistics:
        """The statistics of all rows."""

    def total(self, count: Callable[[Rows], T]) -> T:
        """The sum of `count` over chunks of labelled rows. It may run in another process."""

    def sample(self, size: int, seed: int) -> Rows:
        """About `size` labelled rows drawn at random, or all if there are no more."""


class Lookup(Protocol):
    """Finds the features that a setting names, or raises an error that suggests the nearest."""

    def find(self, name: str, setting: str) -> int: ...

    def match(self, patterns: Sequence[str], setting: str) -> list[int]: ...


@dataclass(frozen=True)
class Task:
    """What is asked for. In `domain`, binned numbers are discrete."""

    settings: Settings
    domain: Domain
    smoothing: Smoothing
    names: tuple[str, ...]
    lookup: Lookup

    def discrete(self, features: Sequence[int], setting: str) -> tuple[int, ...]:
        """The features that a setting puts into a structure, where only discrete ones can be."""
        for j in features:
            if self.domain.kinds[j] != "discrete":
                raise SpecError(
                    f"{flag(setting)} names {shown(self.names[j])}, which is not discrete.",
                    hint="Only categories and binned numbers can depend on each other.",
                )
        return tuple(features)

    def named(self, name: str, setting: str) -> int:
        """The discrete feature of this name."""
        return self.discrete([self.lookup.find(name, setting)], setting)[0]


@dataclass(frozen=True)
class Learned:
    """What a model file keeps: raw statistics, and what was chosen by looking at the rows."""

    stats: Statistics
    parents: Parents | None = None  # None where the structure follows from the statistics
    ensemble: Ensemble | None = None
    notes: tuple[str, ...] = ()


@dataclass(frozen=True)
class Summary:
    """A structure in words and figures. `dependences` works out the strongest pairs, as
    (feature, feature, nats), only when they are wanted."""

    text: str
    dependences: Callable[[], list[tuple[int, int, float]]] = list
    members: list[tuple[str, float]] = field(default_factory=list)
    weights: dict[int, float] = field(default_factory=dict)


class Family(ABC):
    """One kind of classifier."""

    options: frozenset[str] = TABLE_OPTIONS | NUMBER_OPTIONS  # the model settings that it obeys
    numeric = "mdl+quantile"  # "gaussian" leaves the numbers as they are
    is_joint = True  # whether a score is log P(class, row)
    has_prior = True
    learns_by_em = False

    def learn(self, data: Data, stats: Statistics, task: Task) -> Learned:
        """Count and choose whatever is needed beyond `stats`, those of each feature alone."""
        return Learned(stats)

    @abstractmethod
    def factors(self, learned: Learned, task: Task) -> list[Factor]:
        """The factors that score every feature."""

    def parents(self, learned: Learned, task: Task) -> Parents:
        """The parents, besides the class, of the features that have any."""
        return learned.parents or {}

    @abstractmethod
    def summary(self, learned: Learned, task: Task) -> Summary:
        """The structure, for people."""

    def chosen(self, learned: Learned, task: Task) -> str | None:
        """What more rows will not change, though training afresh might."""
        return None

    def updated(self, learned: Learned, recoding: Recoding, data: Data, task: Task) -> Learned:
        """With the rows of `data` added. `recoding` leads from the old codes to theirs."""
        stats = learned.stats.recoded(recoding)
        return replace(learned, stats=stats + data.count(stats.plan))

    def details(self, learned: Learned, task: Task) -> dict[str, Any]:
        """Further parameters, for machines."""
        return {}
