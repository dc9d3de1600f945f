"""What scikit-learn wants in its own types. This is imported only when one of them is needed."""

import copy
from typing import Any

from sklearn import exceptions, get_config, utils
from sklearn.utils.metadata_routing import UNCHANGED, MetadataRequest

from nbcli.models import FAMILIES, family
from nbcli.support.errors import NbcliError, NbcliWarning

METADATA = {
    "fit": ["sample_weight"],
    "partial_fit": ["classes", "sample_weight"],
    "score": ["sample_weight"],
}


class NotFittedError(NbcliError, exceptions.NotFittedError):  # type: ignore[misc]
    """The classifier has not learned anything yet."""


class DataConversionWarning(NbcliWarning, exceptions.DataConversionWarning):  # type: ignore[misc]
    """The labels came in another shape than expected."""


def tags(model: object, needs_labels: bool) -> Any:
    """Say what a classifier with this `model` setting accepts."""
    name = str(model).lower()
    counts = name in FAMILIES and family(name).reads_counts
    return utils.Tags(
        estimator_type="classifier",
        target_tags=utils.TargetTags(required=needs_labels),
        # Models of counts do poorly on the measurements that scikit-learn checks with.
        classifier_tags=utils.ClassifierTags(poor_score=counts),
        input_tags=utils.InputTags(sparse=True, string=True, allow_nan=True, positive_only=counts),
    )


def requests_of(estimator: Any) -> Any:
    """Say which metadata an estimator wants routed to it. `clone` copies `_metadata_request`."""
    if hasattr(estimator, "_metadata_request"):
        return copy.deepcopy(estimator._metadata_request)
    requests = MetadataRequest(owner=type(estimator).__name__)
    for method, names in METADATA.items():
        for name in names:
            getattr(requests, method).add_request(param=name, alias=None)
    return requests


def request(estimator: Any, method: str, aliases: dict[str, Any]) -> Any:
    """Record which metadata a method wants, as scikit-learn's `set_fit_request` does."""
    if not get_config()["enable_metadata_routing"]:
        raise RuntimeError(
            "This method is only available when metadata routing is enabled. "
            "Call sklearn.set_config(enable_metadata_routing=True)."
        )
    if unknown := sorted(aliases.keys() - METADATA[method]):
        raise TypeError(f"{method} takes {' and '.join(METADATA[method])}, and not {unknown[0]}.")
    requests = requests_of(estimator)
    for name, alias in aliases.items():
        if alias is not UNCHANGED:
            getattr(requests, method).add_request(param=name, alias=alias)
    estimator._metadata_request = requests
    return estimator
