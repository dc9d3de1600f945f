"""Stacking: the weights that give the least log loss to a sum of held-out scores."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from nbcli.core.arrays import Array, logsumexp, slices
from nbcli.core.rows import Rows
from nbcli.models.auto import params

STEPS = 40
MIN_DECREMENT = 0.01  # nats; after a step of Newton that expects less, the next would gain nothing


class Stack(NamedTuple):
    """The weights of each member's channels, an offset for each class, and the summed log loss."""

    weights: list[Array]
    offsets: Array
    loss: float


def stack(
    channels: Sequence[Array], log_prior: Array, rows: Rows, usual: Sequence[float] | None = None
) -> Stack:
    """Weigh the members by their scores, each (channels, rows, classes).

    First each member gets one weight, near its `usual` one unless the rows say otherwise. Then the
    weights of a member's channels may differ from that, at a penalty.
    """
    n, sizes = len(channels), np.array(list(map(len, channels)), np.intp)
    terms = np.array([scores.sum(axis=0).T for scores in channels]).reshape(
        n, len(log_prior), len(rows)
    )
    start = np.full(n, 0.5 / max(n, 1)) if usual is None else np.array(usual)
    penalties, is_last = np.full(n, params.MEMBER_PENALTY), sizes.sum() == n
    weights, offsets = fit_weights(terms, log_prior, rows, start, penalties, offsets=is_last)
    if not is_last:
        terms = np.empty((sizes.sum(), len(log_prior), len(rows)))
        np.concatenate([scores.swapaxes(1, 2) for scores in channels], out=terms)
        apart = max(params.CHANNEL_PENALTY, params.CHANNEL_PENALTY_BY_ROW * len(rows))
        penalties = np.where(sizes > 1, apart, params.MEMBER_PENALTY).repeat(sizes)
        weights, offsets = fit_weights(
            terms, log_prior, rows, weights.repeat(sizes), penalties, True
        )
    scores = np.tensordot(weights, terms, 1) + (log_prior + offsets)[:, None]
    return Stack(np.split(weights, sizes.cumsum()[:-1]), offsets, summed_loss(scores, rows))


def worthwhile(totals: list[Array], start: Array, rows: Rows, price: float) -> tuple[Array, Array]:
    """Drop the weighted members that save less than this share of the loss, the weakest first.
    Return a factor on each one's weights, which is 0 for those, and a change in the offsets."""
    scales, offsets = np.array([float(total.any()) for total in totals]), np.zeros(len(start))
    best = stack([total[None] for total in totals], start, rows, [1.0] * len(totals)).loss
    for weakest in np.argsort([np.std(total - total[:, :1]) for total in totals], kind="stable"):
        others = [i for i in np.flatnonzero(scales) if i != weakest]
        if others and scales[weakest]:
            fewer = stack([totals[i][None] for i in others], start, rows, [1.0] * len(others))
            if fewer.loss < best * (1 + price):
                scales[weakest], scales[others] = 0, np.concatenate(fewer.weights)
                offsets, best = fewer.offsets, fewer.loss
    return scales, offsets


def summed_loss(scores: Array, rows: Rows) -> float:
    """Add up the rows' log losses under these scores, (classes, rows)."""
    return float(
        (logsumexp(scores, axis=0) - scores[rows.labels, np.arange(len(rows))]) @ rows.mass
    )


def fit_weights(
    terms: Array, log_prior: Array, rows: Rows, usual: Array, penalties: Array, offsets: bool
) -> tuple[Array, Array]:
    """Find a weight ≥ 0 for each of `terms`, (terms, classes, rows), and an offset for each class.

    They minimise the summed log loss + Σ penalty · (weight - usual)² + Σ offset², which is
    convex, by Newton's method on the weights that are not held at 0.
    """
    n, k = len(terms), len(log_prior)
    truth, mass = (rows.labels, np.arange(len(rows))), rows.mass
    flat, extra = terms.reshape(n, k * len(rows)), k if offsets else 0
    usual = np.append(usual, np.zeros(extra))
    penalties = np.append(penalties, np.full(extra, params.OFFSET_PENALTY))
    lowest = np.append(np.zeros(n), np.full(extra, -np.inf))

    def evaluated(point: Array) -> tuple[float, Array]:
        start = log_prior + point[n:] if offsets else log_prior
        scores = (point[:n] @ flat).reshape(k, -1) + start[:, None]
        scores -= scores.max(axis=0)
        own, totals = scores[truth], np.exp(scores, out=scores).sum(axis=0)
        loss = (np.log(totals) - own) @ mass + penalties @ (point - usual) ** 2
        return float(loss), np.divide(scores, totals, out=scores)

    point, (loss, posteriors) = usual, evaluated(usual)
    for share in (0.3, 0.1, 0):  # Newton's steps are poor where the scores are far too sure
        if (smaller := evaluated(usual * share))[0] >= loss:
            break
        point, (loss, posteriors) = usual * share, smaller
    for _ in range(STEPS):
        errors = posteriors * mass
        errors[truth] -= mass
        slope = np.append(flat @ errors.ravel(), errors.sum(axis=1)[:extra])
        slope += 2 * penalties * (point - usual)
        curvature = _curvature(terms, posteriors, mass, offsets) + np.diag(2 * penalties)
        step = _step(curvature, slope, lowest - point)
        for share in 0.5 ** np.arange(30):
            trial = np.maximum(point + share * step, lowest)
            trial_loss, posteriors = evaluated(trial)
            if trial_loss <= loss + 1e-4 * share * (slope @ step) + 1e-9:
                break
        point, loss = trial, trial_loss
        if -slope @ step < MIN_DECREMENT:
            break
    return point[:n], point[n:] if offsets else np.zeros(k)


def _curvature(terms: Array, posteriors: Array, mass: Array, offsets: bool) -> Array:
    """Work out the covariance of the terms and the classes' indicators under the posteriors."""
    n, k, n_rows = terms.shape
    within, across = np.zeros((n, n)), np.zeros((n, k))
    for part in slices(n_rows, max((1 << 17) // max(n * k, 1), 16)):
        block, shares = terms[:, :, part], posteriors[:, part]
        roots = np.sqrt(shares * mass[part])
        centred = block - np.einsum("tkr,kr->tr", block, shares)[:, None]
        centred *= roots
        flat = centred.reshape(n, shares.size)
        within += flat @ flat.T
        across += np.einsum("tkr,kr->tk", centred, roots)
    if not offsets:
        return within
    classes = np.diag(posteriors @ mass) - (posteriors * mass) @ posteriors.T
    return np.block([[within, across], [across.T, classes]])


def _step(curvature: Array, slope: Array, lowest: Array) -> Array:
    """Find the step of at least `lowest` that minimises the quadratic, by guessing which parts are
    held at their bound and correcting the guess."""
    held = (lowest == 0) & (slope > 0)
    for _ in range(20):
        step, free = np.where(held, lowest, 0.0), ~held
        step[free] = np.linalg.solve(curvature[free][:, free], -(slope + curvature @ step)[free])
        wrong = np.where(held, slope + curvature @ step < 0, step < lowest)
        if not wrong.any():
            return step
        held ^= wrong
    return np.maximum(-slope / curvature.diagonal(), lowest)
