"""The parts that families share: counting for a structure, and building its factors."""

from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np

from nbcli.core.arrays import Array, by_class, ranking
from nbcli.core.graph import Parents, walk
from nbcli.core.joint import MOST_KEYS, distinct_keys, key_space, keys_of
from nbcli.core.pairs import Pairs, pair_cells
from nbcli.core.rows import Rows
from nbcli.core.statistics import CountingPlan, Statistics, information
from nbcli.models import estimates
from nbcli.models.base import Data, FamilyState, Task
from nbcli.scorer.lookup import Lookup
from nbcli.scorer.missing_parents import MissingParents
from nbcli.scorer.network import Factor
from nbcli.scorer.words import Words
from nbcli.support import limits
from nbcli.support.errors import SpecError, listed, shown

PAIR_CELLS = 20_000_000  # past this, the widest columns are left out of the pairs
WIDE = 256  # values; a column with no more is never left out
SEARCH_ROWS = 20_000  # the sample that a structure is searched on


def count_pairs(data: Data, stats: Statistics, task: Task) -> FamilyState:
    """Add the counts of all pairs of discrete features, as far as they fit."""
    sizes, k = task.domain.sizes, task.domain.n_classes
    features = sorted(task.domain.of_kind("discrete"), key=lambda j: sizes[j])
    alone = []
    while features and sizes[features[-1]] > WIDE:
        if pair_cells([sizes[j] for j in features], k) <= PAIR_CELLS:
            break
        alone.append(shown(task.names[features.pop()]))
    if not features:
        return FamilyState(stats)
    limits.check_cells(
        pair_cells([sizes[j] for j in features], k),
        f"Counting the pairs of {len(features):,} columns, of which "
        f"{shown(task.names[features[-1]])} has the most values,",
        hint="Leave columns out with --ignore, or use --model nb.",
    )
    note = f"With too many values to pair, {listed(alone)} will depend on the class alone."
    pairs = data.count(CountingPlan(pairs=tuple(sorted(features))))
    return FamilyState(stats | pairs, notes=(note,) if alone else ())


def count_families(data: Data, learned: FamilyState, parents: Parents, task: Task) -> FamilyState:
    """Count each of these features with its parents. The pairs are no longer needed."""
    for child, above in parents.items():
        if not fits(task, child, *above):
            raise SpecError(
                f"{shown(task.names[child])} and its {len(above)} parents have more than "
                f"{MOST_KEYS:.0e} combinations of values.",
                hint="Give it fewer parents, or use smaller groups.",
            )
    families = tuple((child, *parents[child]) for child in sorted(parents))
    stats = replace(learned.stats, pairs=None)
    if families:
        stats |= data.count(CountingPlan(families=families))
    return replace(learned, stats=stats, parents=parents)


def fits(task: Task, *features: int) -> bool:
    """Whether the combinations of these features' values can be numbered."""
    return key_space([task.domain.sizes[j] for j in features]) <= MOST_KEYS


def most_parents(task: Task) -> int:
    """The setting `k`."""
    return 2 if task.settings.k is None else task.settings.k


def combinations(rows: Rows, features: Sequence[int], task: Task) -> tuple[Array, Array]:
    """Each row's place among the combinations of these features' values that occur, and the
    counts of those, (combinations, classes). In a search, a gap counts as a value."""
    sizes = [task.domain.sizes[j] for j in features]
    keys, place = distinct_keys(keys_of(rows.matrix(features), sizes), key_space(sizes))
    return place, by_class(place, len(keys), rows.labels, task.domain.n_classes, rows.weights)


def candidates(stats: Statistics, task: Task) -> tuple[int, ...]:
    """The features that a learned structure may use. A constant must change no posterior."""
    return task.domain.varying(stats.pairs.features) if stats.pairs else ()


def by_information(stats: Statistics, features: tuple[int, ...]) -> list[int]:
    """Features by falling I(X; C)."""
    nats = np.array([information(stats.singles[j]) for j in features])
    return [features[i] for i in ranking(nats)]


def dependence(pairs: Pairs | None, features: Collection[int]) -> Array:
    """I(X_i; X_j | C) among these features, in their order."""
    if pairs is None:
        return np.zeros((0, 0))
    positions = np.searchsorted(pairs.features, list(features))
    return pairs.dependence[np.ix_(positions, positions)]


def strongest(
    nats: Array, features: tuple[int, ...], most: int = 20
) -> list[tuple[int, int, float]]:
    """The pairs of features with the highest figures in a symmetric matrix."""
    first, second = np.triu_indices(len(features), 1)
    return [
        (features[first[i]], features[second[i]], float(nats[first[i], second[i]]))
        for i in ranking(nats[first, second])[:most]
    ]


def table_factors(
    stats: Statistics, parents: Parents, task: Task, without: Collection[int] = ()
) -> list[Factor]:
    """Compile the discrete features. In a forest, missing parents are summed out exactly."""
    sizes, k = task.domain.sizes, task.domain.n_classes
    is_forest = all(
        len(above) == 1 and (j not in stats.joints or sizes[j] * sizes[above[0]] * k <= PAIR_CELLS)
        for j, above in parents.items()
    )
    everyone = {j: parents.get(j, ()) for j in stats.singles if j not in without}
    dense: Parents = everyone if is_forest else {j: () for j in everyone if j not in parents}
    order = (j for j, entering in walk(dense) if entering)
    tables = [estimates.table(stats, j, dense[j], task.smoothing) for j in order]
    if is_forest and parents:
        return [Lookup(tables), MissingParents(tables)]
    sparse = [estimates.sparse_table(stats.joints[j], task.smoothing) for j in sorted(parents)]
    return [Lookup([*tables, *sparse])]


def text_factors(
    stats: Statistics, task: Task, model: estimates.EventModel = "multinomial"
) -> list[Factor]:
    """Make a factor for each text column, as a bag of words."""
    factors: list[Factor] = []
    for j in task.domain.of_kind("text"):
        tally = stats.tallies[j]
        used = tally.vocabulary(task.settings.min_frequency, task.settings.max_words)
        used |= j in task.matrices  # a column of zeros counts among the words, as a dense one does
        factors.append(Words(j, *estimates.word_logs(model, tally, task.smoothing.alphas[j], used)))
    return factors


def other_factors(stats: Statistics, task: Task) -> list[Factor]:
    """Compile the features that are not discrete, each given the class alone."""
    gaussians = estimates.gaussians(stats, task.settings.variance == "unbiased")
    texts = text_factors(stats, task)
    return [gaussians, *texts] if gaussians.features else texts


def network_factors(stats: Statistics, parents: Parents, task: Task) -> list[Factor]:
    """Compile every feature, given the class and its parents. With none, this is naive Bayes."""
    return [*table_factors(stats, parents, task), *other_factors(stats, task)]
