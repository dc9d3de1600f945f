"""`train --holdout`: a model is trained on most of the rows, and measured on the rest."""

import time
from functools import partial

import numpy as np

from nbcli.core.folds import Plan, plan_holdout
from nbcli.evaluation.measured import Evaluation, KnownEntities
from nbcli.evaluation.promises import choose_operating_point, predictions_of
from nbcli.evaluation.schemes import warn_of_counts
from nbcli.learning.dataset import Dataset
from nbcli.learning.folds import SAMPLE_ROWS, Fold, cross_validate, fold_keys
from nbcli.learning.policy import Policy
from nbcli.learning.train import learn
from nbcli.settings import Settings
from nbcli.support.errors import DataError


def hold_out(data: Dataset, settings: Settings) -> Evaluation:
    """Train without the share `holdout` of the rows, threshold and all, and measure on those.

    If the rows' groups are entities that were found, further rows of known ones are measured too.
    """
    share, rng = settings.holdout or 0.0, np.random.default_rng(settings.seed)
    labels, groups, times = fold_keys(data, settings)
    plan, ways = plan_holdout(labels, share, rng, groups, times), []
    if times is not None:
        ways.append(f"as the latest by {settings.time_column}")
    if groups is not None:
        ways.append(f"in whole groups of {data.schema.group_column or 'copies'}")
    how = ", ".join(ways) or "at random from each class"
    if not plan.n_folds:
        what = "train on" if share > 0.5 or ways else "test on"
        raise DataError(f"--holdout {share:g} leaves no rows to {what}, taken {how}.")
    warn_of_counts(data.sample(SAMPLE_ROWS, settings.seed))

    def measured(plan: Plan) -> Evaluation:
        (result,) = cross_validate(data, plan, partial(_measure, settings), "Holding out")
        result.clusters, result.held_out = None if groups is None else groups[plan.tested], how
        return result

    result = measured(plan)
    if (entity := data.schema.entity) is not None and groups is not None:
        known = plan_holdout(labels, share, rng, None, times).within(groups)
        result.entity = KnownEntities(entity, measured(known)) if known.n_folds else None
    return result


def _measure(settings: Settings, fold: Fold) -> Evaluation:
    trained, schema = fold.held(), fold.schema
    fitted = learn(trained, settings)
    point = choose_operating_point(fitted, trained, or_best=True)
    policy, start = Policy.of(schema, settings, point=point), time.perf_counter()
    rows = predictions_of(fitted, policy, fold.tested)
    return Evaluation.of(settings, schema, policy, rows, time.perf_counter() - start)
