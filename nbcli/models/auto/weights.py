"""The weights that give the least log loss to a sum of leave-one-out terms."""

import numpy as np

from nbcli.core.arrays import Array, logsumexp, slices, softmax
from nbcli.core.rows import Rows

STEPS = 40
OFFSET_PENALTY = 1.0


def fit_weights(
    terms: Array, log_prior: Array, rows: Rows, usual: Array, penalties: Array, offsets: bool
) -> tuple[Array, Array]:
    """A weight ≥ 0 for each of `terms`, (terms, classes, rows), and an offset for each class.

    They minimise the summed log loss + Σ penalty · (weight - usual)² + Σ offset², which is
    convex, by Newton's method on the weights that are not held at 0.
    """
    n, k = len(terms), len(log_prior)
    truth, mass = (rows.labels, np.arange(len(rows))), rows.mass
    flat, extra = terms.reshape(n, -1), k if offsets else 0
    usual = np.append(usual, np.zeros(extra))
    penalties = np.append(penalties, np.full(extra, OFFSET_PENALTY))
    lowest = np.append(np.zeros(n), np.full(extra, -np.inf))

    def evaluated(point: Array) -> tuple[float, Array]:
        start = log_prior + point[n:] if offsets else log_prior
        scores = (point[:n] @ flat).reshape(k, -1) + start[:, None]
        loss = (logsumexp(scores, axis=0) - scores[truth]) @ mass
        return float(loss + penalties @ (point - usual) ** 2), scores

    point = min((usual * share for share in (1, 0.3, 0.1, 0)), key=lambda own: evaluated(own)[0])
    loss, scores = evaluated(point)
    for _ in range(STEPS):
        posteriors = softmax(scores, axis=0)
        errors = posteriors * mass
        errors[truth] -= mass
        slope = np.append(flat @ errors.ravel(), errors.sum(axis=1)[:extra])
        slope += 2 * penalties * (point - usual)
        curvature = _curvature(terms, posteriors, mass, offsets) + np.diag(2 * penalties)
        step = _step(curvature, slope, lowest - point)
        for share in 0.5 ** np.arange(30):
            trial = np.maximum(point + share * step, lowest)
            trial_loss, scores = evaluated(trial)
            if trial_loss <= loss + 1e-4 * share * (slope @ step) + 1e-9:
                break
        point, loss = trial, trial_loss
        if -slope @ step < 1e-4:
            break
    return point[:n], point[n:] if offsets else np.zeros(k)


def _curvature(terms: Array, posteriors: Array, mass: Array, offsets: bool) -> Array:
    """The covariance of the terms, and of the classes' indicators, under the posteriors."""
    n, k, n_rows = terms.shape
    within, across = np.zeros((n, n)), np.zeros((n, k))
    for part in slices(n_rows, max((1 << 18) // (n * k), 16)):
        own, shares = terms[:, :, part], posteriors[:, part]
        roots = np.sqrt(shares * mass[part])
        centred = (own - np.einsum("tkr,kr->tr", own, shares)[:, None]) * roots
        flat = centred.reshape(n, -1)
        within += flat @ flat.T
        across += np.einsum("tkr,kr->tk", centred, roots)
    if not offsets:
        return within
    classes = np.diag(posteriors @ mass) - (posteriors * mass) @ posteriors.T
    return np.block([[within, across], [across.T, classes]])


def _step(curvature: Array, slope: Array, lowest: Array) -> Array:
    """The step of at least `lowest` that minimises the quadratic, by guessing which parts are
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
