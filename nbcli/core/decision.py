"""From log scores to posteriors, and from posteriors to decisions."""

from functools import cached_property

import numpy as np

from nbcli.core.arrays import Array, softmax
from nbcli.support.frozen import frozen

TIE = 1e-12  # figures this close differ only by rounding
CLIP = 1e-6  # the least probability that log loss counts


@frozen
class Outcome:
    """Each row's log scores, posteriors and decision, and under costs each decision's risk."""

    scores: Array
    posteriors: Array
    decisions: Array
    risks: Array | None
    impossible: Array  # no class gives the row any probability, so it got the prior

    @property
    def likeliest(self) -> Array:
        """The most probable class of each row."""
        return first_best(self.posteriors)

    @cached_property
    def classes(self) -> Array:
        """The class decided for each row. A row that is referred counts for its likeliest."""
        return np.where(self.decisions < self.scores.shape[1], self.decisions, self.likeliest)


def first_best(values: Array) -> Array:
    """Find the column of each row's highest value. Ties go to the first."""
    if len(values) == 1:
        return (values >= values.max() - TIE).argmax(axis=1)
    columns = np.ascontiguousarray(values.T)
    # This is an argmax, which NumPy is slow to take along the first axis.
    countdown = np.arange(len(columns), 0, -1, dtype=np.int16)[:, None]
    highest = ((columns >= columns.max(axis=0) - TIE) * countdown).max(axis=0, initial=1)
    return len(columns) - highest.astype(np.intp)


def decide(scores: Array, log_prior: Array, losses: Array | None) -> Outcome:
    """Decide by least risk. `losses` are (true classes, decisions), with the classes first."""
    posteriors = softmax(scores)
    impossible = np.einsum("rc->r", posteriors) == 0
    if impossible.any():
        posteriors[impossible] = softmax(log_prior)
    if losses is None:
        return Outcome(scores, posteriors, first_best(posteriors), None, impossible)
    risks = posteriors @ losses
    decisions = first_best(-risks / max(np.abs(losses).max(), 1e-300))
    return Outcome(scores, posteriors, decisions, risks, impossible)


def lowest_reaching(threshold: Array | float) -> Array | float:
    """Give the lowest posterior that reaches a threshold, since rounding may take a little off."""
    return threshold * (1 - TIE)


def by_threshold(outcome: Outcome, positive: int, threshold: float) -> Array:
    """Decide one class where its posterior reaches the threshold, else the likeliest other."""
    others = np.delete(outcome.scores, positive, axis=1)
    if not others.shape[1]:
        return outcome.decisions
    # The others' posteriors may all have rounded to zero, so they are ranked among themselves.
    shares = softmax(others)
    shares[outcome.impossible] = np.delete(outcome.posteriors[outcome.impossible], positive, axis=1)
    rivals = first_best(shares)
    selected = outcome.posteriors[:, positive] >= lowest_reaching(threshold)
    return np.where(selected, positive, rivals + (rivals >= positive))


def where_sure(outcome: Outcome, threshold: float) -> Array:
    """Decide the likeliest class where it reaches the threshold, else the code after the last."""
    is_sure = outcome.posteriors.max(axis=1) >= lowest_reaching(threshold)
    return np.where(is_sure, outcome.decisions, outcome.posteriors.shape[1])


def fit_scale(scores: Array, log_priors: Array, labels: Array, weights: Array) -> float:
    """Find the β > 0 for which log prior + β · evidence has least log loss, plus ½(β - 1)².

    The evidence is what the `scores` add to the `log_priors`. The penalty keeps β finite when the
    classes are separable. The clipping keeps a few outliers from flattening all other rows, but it
    can give the loss several minima, so a grid over log β narrows in on the best.
    """
    evidence = scores - np.where(np.isinf(log_priors), 0.0, log_priors)

    def loss(scale: float) -> float:
        return weights @ log_losses(log_priors + scale * evidence, labels) + (scale - 1) ** 2 / 2

    best = min(np.exp(np.arange(-14, 7, 0.5)), key=loss)
    for step in 0.5 ** np.arange(2, 15):
        best = min(best * np.exp([0, -step, step]), key=loss)
    return float(best)


def log_losses(scores: Array, labels: Array) -> Array:
    """Give each row's -log P(its true class), with the probability clipped at `CLIP`."""
    return -np.log(np.maximum(softmax(scores)[np.arange(len(labels)), labels], CLIP))
