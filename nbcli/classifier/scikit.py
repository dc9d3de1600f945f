"""What scikit-learn wants in its own types. This is imported only when one of them is needed."""

from typing import Any

from sklearn import exceptions, utils

from nbcli.data.detect.kinds import COUNT_MODELS
from nbcli.support.errors import NbcliError, NbcliWarning


class NotFittedError(NbcliError, exceptions.NotFittedError):  # type: ignore[misc]
    """The classifier has not learned anything yet."""


class DataConversionWarning(NbcliWarning, exceptions.DataConversionWarning):  # type: ignore[misc]
    """The labels came in another shape than expected."""


def tags(model: object, needs_labels: bool) -> Any:
    """What a classifier with this `model` setting accepts."""
    counts = isinstance(model, str) and model.lower() in COUNT_MODELS
    return utils.Tags(
        estimator_type="classifier",
        target_tags=utils.TargetTags(required=needs_labels),
        # Models of counts do poorly on the measurements that scikit-learn checks with.
        classifier_tags=utils.ClassifierTags(poor_score=counts),
        input_tags=utils.InputTags(sparse=True, string=True, allow_nan=True, positive_only=counts),
    )
