"""scikit-learn's protocol for estimators, kept without importing scikit-learn."""

import inspect
from typing import Any, Self

from nbcli.classifier import keywords


class ScikitConventions:
    """The methods by which scikit-learn's tools clone, tune and inspect an estimator."""

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Give every keyword, as it was given."""
        names: dict[str, None] = {}
        for name, parameter in inspect.signature(type(self)).parameters.items():
            is_rest = parameter.kind is parameter.VAR_KEYWORD  # as a subclass may have
            names |= dict.fromkeys(keywords.DEFAULTS if is_rest else [name])
        return {name: getattr(self, name) for name in names}

    def set_params(self, **settings: Any) -> Self:
        """Change keywords. `priors`, `costs` and `threshold` apply at once, a model's at `fit`."""
        keywords.check_names(settings, self.get_params())
        vars(self).update(settings)
        return self

    def get_metadata_routing(self) -> Any:
        """Say which metadata scikit-learn's tools should pass on to this estimator."""
        from nbcli.classifier.scikit import requests_of

        return requests_of(self)

    def set_fit_request(self, **aliases: Any) -> Self:
        """Ask scikit-learn's tools to pass `sample_weight` on to `fit`, or not to."""
        return self._request("fit", aliases)

    def set_partial_fit_request(self, **aliases: Any) -> Self:
        """Ask scikit-learn's tools to pass `classes` or `sample_weight` on to `partial_fit`."""
        return self._request("partial_fit", aliases)

    def set_score_request(self, **aliases: Any) -> Self:
        """Ask scikit-learn's tools to pass `sample_weight` on to `score`, or not to."""
        return self._request("score", aliases)

    def _request(self, method: str, aliases: dict[str, Any]) -> Self:
        from nbcli.classifier.scikit import request

        request(self, method, aliases)
        return self

    def __repr__(self) -> str:
        given = (f"{name}={value!r}" for name, value in keywords.given(self.get_params()).items())
        return f"{type(self).__name__}({', '.join(given)})"

    def __sklearn_tags__(self) -> Any:
        from nbcli.classifier.scikit import tags

        given = vars(self)
        needs_labels = given["target"] is None and given["classes"] is None
        return tags(given["model"], needs_labels)
