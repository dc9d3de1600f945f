"""Effects and odds in plain words."""

import itertools
import math
from collections.abc import Iterator, Sequence

import numpy as np

from nbcli.cells.keys import plain_number
from nbcli.core.arrays import Array
from nbcli.learning.records.reliance import Effect, Interaction
from nbcli.render.blocks import Cell, brief
from nbcli.support.frozen import frozen

NAMED_CLASSES = 3  # in one sentence
NAMED_VALUES = 3  # for one class
NAMED_RANGES = 2
MIN_NAMED_SHARE = 0.25  # of the strongest value's effect; weaker values are not named
LEVELS = "▁▂▃▄▅▆▇█"


def percent(share: float) -> str:
    """Write a share, without rounding it to nothing or to everything.

    >>> [percent(share) for share in (0, 1e-9, 0.25, 1 - 1e-9, 1)]
    ['0%', '<0.1%', '25.0%', '>99.9%', '100%']
    """
    if share in (0, 1):
        return f"{share:.0%}"
    return "<0.1%" if share < 0.0005 else ">99.9%" if share >= 0.9995 else f"{share:.1%}"


def times(nats: float) -> str:
    """Write a change in log odds as what it multiplies or divides the odds by.

    >>> [times(nats) for nats in (math.log(2), -math.log(250), 0.0, 50.0, -math.inf)]
    ['×2.00', '÷250', '×1.00', '×5e21', '×0']
    """
    if not math.isfinite(nats):
        return "n/a" if math.isnan(nats) else "×∞" if nats > 0 else "×0"
    sign, digits = "÷" if nats <= -0.005 else "×", abs(nats) / math.log(10)
    if digits >= 1e6:
        return f"{sign}∞"
    if digits >= 5:
        return f"{sign}{int(10 ** (digits % 1))}e{int(digits)}"
    return f"{sign}{10**digits:,.{max(2 - int(digits), 0)}f}"


@frozen
class EffectWords:
    """Describes effects in words. Charts rise for the class `focus`, or else for the last."""

    target: str
    classes: Sequence[str]
    prior: Array
    focus: str | None = None
    has_charts: bool = True

    @property
    def focus_code(self) -> int:
        """The class that a rising chart favours."""
        return self.classes.index(self.focus) if self.focus in self.classes else len(self.prior) - 1

    def name(self, c: int) -> str:
        """Name a class in a sentence, where a bare number would read as a value.

        >>> words = EffectWords("default", ["1", "yes"], np.ones(2) / 2)
        >>> words.name(0), words.name(1)
        ('default = 1', 'yes')
        """
        label, target = self.classes[c], brief(self.target, 20)
        return brief(label if plain_number(label) is None else f"{target} = {label}", 30)

    def cell(self, effect: Effect, is_ordered: bool) -> Cell:
        """Say what favours which class, and draw ordered bins as a small chart beneath."""
        n_ordered = (len(effect.labels) - effect.has_missing) * is_ordered
        strengths: dict[int, list[tuple[float, int, str]]] = {}
        for c, bins in self._runs(effect, n_ordered):
            rows = np.take(effect.rows, bins)
            strength = rows @ self.leads(effect.log)[bins, c] / rows.sum() ** 0.5
            strengths.setdefault(c, []).append((strength, bins[0], _range(effect, bins, n_ordered)))
        strongest = max((max(found)[0] for found in strengths.values()), default=0.0)
        clauses, most = [], NAMED_RANGES if is_ordered else NAMED_VALUES
        for c in sorted(strengths, key=lambda c: -max(strengths[c])[0])[:NAMED_CLASSES]:
            runs = sorted(strengths[c], reverse=True)[:most]
            if named := [run[1:] for run in runs if run[0] >= MIN_NAMED_SHARE * strongest]:
                places, labels = zip(*(sorted(named) if is_ordered else named))
                values = " or ".join(filter(None, [", ".join(labels[:-1]), labels[-1]]))
                clauses.append((places[0] * is_ordered, f"{values} favours {self.name(c)}"))
        sentence = "; ".join(clause for _, clause in sorted(clauses, key=lambda pair: pair[0]))
        return Cell(sentence or "none", below=self._chart(effect, n_ordered) * self.has_charts)

    def of_pair(self, pair: Interaction) -> str:
        """Name the cell of an interaction that has the strongest effect."""
        strengths = self.leads(pair.log) * np.sqrt(pair.rows)[..., None]
        a, b, c = np.unravel_index(np.argmax(strengths), strengths.shape)
        first, second = (
            f"{brief(axis, 30)} = {brief(labels[i], 30)}"
            for axis, labels, i in zip(pair.axes, pair.labels, (a, b))
        )
        return f"{first} with {second} favours {self.name(int(c))}"

    def leads(self, logs: Array) -> Array:
        """Turn centred terms into the log odds of each class against the mean of the others."""
        return logs / np.maximum(1 - self.prior, 1e-12)

    def _runs(self, effect: Effect, n_ordered: int) -> Iterator[tuple[int, list[int]]]:
        """Yield each bin that favours a class clearly, joined with ordered neighbours that do."""
        leads = self.leads(effect.log)
        if not leads.size:
            return
        # A rare class has the widest leads, since the least is known of it.
        favoured = (leads * self.prior**0.5).argmax(axis=1)
        sizes = leads[np.arange(len(leads)), favoured]
        is_clear = sizes > max(0.3 * np.average(sizes, weights=effect.rows), 1e-9)
        keys = [(c if is_clear[i] else -1, max(i - n_ordered, -1)) for i, c in enumerate(favoured)]
        for (c, _), bins in itertools.groupby(range(len(keys)), keys.__getitem__):
            if c >= 0:
                yield int(c), list(bins)

    def _chart(self, effect: Effect, n_ordered: int) -> str:
        heights = effect.log[:n_ordered, self.focus_code]
        if n_ordered < 3 or (len(self.classes) > 2 and self.focus is None) or not np.ptp(heights):
            return ""
        levels = np.round((heights - heights.min()) / np.ptp(heights) * (len(LEVELS) - 1))
        low, high = ends_of(effect.labels[0])[0], ends_of(effect.labels[n_ordered - 1])[1]
        return f"{low} {''.join(LEVELS[int(level)] for level in levels)} {high}"


def _range(effect: Effect, bins: list[int], n_ordered: int) -> str:
    if bins[0] >= n_ordered:
        return brief(effect.labels[bins[0]], 30)
    low, high = ends_of(effect.labels[bins[0]])[0], ends_of(effect.labels[bins[-1]])[1]
    if low != high and effect.spans and (bins[0] == 0) != (bins[-1] == n_ordered - 1):
        return f"≤ {high}" if bins[0] == 0 else f"≥ {low}"
    return low if low == high else f"{low} to {high}"


def ends_of(label: str) -> tuple[str, str]:
    """Split an ordered bin's label into its lowest and its highest value."""
    low, _, high = label.partition(" to ")
    return low, high or low
