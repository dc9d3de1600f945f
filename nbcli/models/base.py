"""What a family of models must say: which statistics it needs, and which factors it builds."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from dataclasses import field, replace
from typing import TYPE_CHECKING, Any, Protocol, TypeVar

from nbcli.core.arrays import Array
from nbcli.core.graph import Parents
from nbcli.core.recoding import Recoding
from nbcli.core.rows import Domain, Rows
from nbcli.core.smoothing import Smoothing
from nbcli.core.statistics import CountingPlan, Statistics
from nbcli.scorer.network import Factor
from nbcli.settings import Settings, flag
from nbcli.support.errors import SpecError, require, shown
from nbcli.support.frozen import frozen

if TYPE_CHECKING:
    from nbcli.models.scorecard.card import Card, Points

T = TypeVar("T")

TABLE_OPTIONS = frozenset({"alpha", "prior_alpha", "pseudo_counts", "smoothing"})
NUMBER_OPTIONS = frozenset({"numeric", "bins", "cuts", "variance"})


class Data(Protocol):
    """The training rows, which may be too many to hold. Each call reads them once."""

    def count(self, plan: CountingPlan) -> Statistics:
        """The statistics of all rows."""

    def total(self, count: Callable[[Rows], T]) -> T:
        """The sum of `count` over chunks of labelled rows. It may run in another process."""

    def sample(self, size: int, seed: int) -> Rows:
        """About `size` labelled rows drawn at random, or all if there are no more."""

    def side_by_side(self, work: Callable[[Any], T], items: Iterable[Any]) -> list[T]:
        """Do the work for each item on this machine's threads, and return the results in order."""


class Lookup(Protocol):
    """Finds the features that a setting names, or raises an error that suggests the nearest."""

    def find(self, name: str, setting: str) -> int: ...

    def match(self, patterns: Sequence[str], setting: str) -> list[int]: ...


@frozen
class Task:
    """What is asked for. In `domain`, binned numbers are discrete."""

    settings: Settings
    domain: Domain
    smoothing: Smoothing
    names: tuple[str, ...]
    lookup: Lookup
    dates: frozenset[int] = frozenset()  # the numeric features that are dates or times
    matrices: frozenset[int] = frozenset()  # the texts whose words are a sparse matrix's columns
    durations: frozenset[int] = frozenset()  # the numbers that are lengths of time, in days
    focus: int = 0  # the class that points and directions are about
    directions: dict[int, int] = field(default_factory=dict)  # 1 is up for the focus, and -1 down
    orders: dict[int, Array] = field(default_factory=dict)  # ordered features' codes, lowest first
    given_cuts: frozenset[int] = frozenset()  # the numbers that the user has cut
    priors: Array | None = None  # the classes' real shares, if training was given them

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


@frozen
class FamilyState:
    """What a model file keeps: raw statistics, and what was chosen by looking at the rows."""

    stats: Statistics
    parents: Parents | None = None  # None where the structure follows from the statistics
    notes: tuple[str, ...] = ()
    own: Any = None  # what only this family keeps, of the type that `Family.own_type` names


@frozen
class StructureSummary:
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
    has_card = False  # whether it is a printed card, which no temperature may change
    learns_by_em = False
    em_start: str | None = None  # the simpler family that EM finds the classes with first
    counts_absent_words = False  # whether a word's absence is evidence, and its repeats are none
    holds_rows_out = False  # whether it learns from held-out rows, and so needs their groups
    learns_from_gaps = False  # whether it may take a missing cell for evidence
    reads_clock = False  # whether it learns from a date's hour and weekday
    reads_phrases = False  # whether it learns from the order of words, and from a category's words

    @property
    def reads_counts(self) -> bool:
        """Whether every numeric column is a count of something, as a word's is."""
        return self.numeric == "count"

    def least_value_rows(self, n_rows: int) -> int:
        """The rows that a category's value needs to be stored, in a table of so many."""
        return 1

    def is_gaussian(self, learned: FamilyState) -> bool:
        """Whether the model scores its unbinned numbers with Gaussians."""
        return not self.reads_counts

    def mixes_features(self, learned: FamilyState) -> bool:
        """Whether a feature's term may depend on other features than the parents that it names."""
        return False

    def reads_gaps(self, learned: FamilyState) -> bool:
        """Whether being missing is evidence in any feature."""
        return False

    def fell_back(self, learned: FamilyState) -> bool:
        """Whether the rows were too few for this family, so that a simpler one stands in."""
        return False

    def merge_obstacle(self, learned: FamilyState) -> str | None:
        """A sentence on why this model cannot be added to another, if it cannot."""
        return None

    def card(self, learned: FamilyState) -> "Card | None":
        """The model's card, if it is one."""
        return None

    def points(self, learned: FamilyState, task: Task) -> "Points | None":
        """The whole points that the model scores with, if it has any."""
        return None

    def own_type(self) -> type:
        """The dataclass of `FamilyState.own`, by which a model file is decoded."""
        return type(None)

    def check(self, learned: FamilyState, domain: Domain) -> None:
        """Raise ValueError unless the state that only this family keeps fits the domain."""
        require(learned.own is None, "state of another family")

    def learn(self, data: Data, stats: Statistics, task: Task) -> FamilyState:
        """Count and choose whatever is needed beyond `stats`, those of each feature alone."""
        return FamilyState(stats)

    @abstractmethod
    def factors(self, learned: FamilyState, task: Task) -> list[Factor]:
        """The factors that score every feature."""

    def parents(self, learned: FamilyState, task: Task) -> Parents:
        """The parents, besides the class, of the features that have any."""
        return learned.parents or {}

    @abstractmethod
    def summary(self, learned: FamilyState, task: Task) -> StructureSummary:
        """The structure, for people."""

    def chosen(self, learned: FamilyState, task: Task) -> str | None:
        """What more rows will not change, though training afresh might."""
        return None

    def updated(
        self, learned: FamilyState, recoding: Recoding, data: Data, task: Task
    ) -> FamilyState:
        """Add the rows of `data` to a state. `recoding` leads from the old codes to theirs."""
        stats = learned.stats.recoded(recoding)
        return replace(learned, stats=stats + data.count(stats.plan))

    def details(self, learned: FamilyState, task: Task) -> dict[str, Any]:
        """Further parameters, for machines."""
        return {}
