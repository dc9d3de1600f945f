"""An honest figure from the training command: a model of most rows, measured on the rest."""

import time
from typing import NamedTuple

from nbcli.evaluation.measured import Evaluation, class_metrics
from nbcli.evaluation.metrics import measure
from nbcli.evaluation.promises import choose_operating_point, predictions_of
from nbcli.evaluation.proportions import design_effect
from nbcli.evaluation.schemes import (
    REPEATS_SAMPLE_ROWS,
    holdout_scheme,
    remark_on_repeats,
    require_one_folding,
)
from nbcli.learning.dataset import Dataset
from nbcli.learning.policy import Policy
from nbcli.learning.train import learn
from nbcli.settings import Settings


class HeldOut(NamedTuple):
    """The result on the held-out rows, and `how` they were taken."""

    result: Evaluation
    how: str


def hold_out(data: Dataset, settings: Settings) -> HeldOut | None:
    """Train without the share `holdout` of the rows, threshold and all, and measure on those."""
    if settings.holdout is None:
        return None
    require_one_folding(settings)
    scheme = holdout_scheme(data, settings, settings.holdout)
    remark_on_repeats(data.sample(REPEATS_SAMPLE_ROWS, settings.seed), scheme)
    ((train, test),) = scheme.splits()
    trained = data.select(train).held()
    fitted = learn(trained, settings)
    point = choose_operating_point(fitted, trained, or_best=True)
    policy, start = Policy.of(data.schema, settings, point=point), time.perf_counter()
    rows = predictions_of(fitted, policy, data.select(test))
    seconds = time.perf_counter() - start
    groups = None if scheme.groups is None else scheme.groups[test]
    result = Evaluation(
        settings.model,
        data.schema.target.name,
        data.schema.classes,
        policy,
        rows,
        measure(rows, policy, class_metrics(policy)) | {"seconds": seconds},
        seed=settings.seed,
        design_effect=design_effect(rows.right, rows.weights, groups),
        point=point,
    )
    return HeldOut(result, scheme.name)
