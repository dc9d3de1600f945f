"""Bayesian classifiers for tables: naive Bayes, SPODE, TAN, AODE and their relatives.

The names in `__all__` are the public Python interface. Every submodule is internal.
"""

from typing import TYPE_CHECKING, Any

from nbcli.support.errors import NbcliError, NbcliWarning
from nbcli.support.version import __version__ as __version__

if TYPE_CHECKING:
    from nbcli.classifier import BayesClassifier, load

__all__ = ["BayesClassifier", "NbcliError", "NbcliWarning", "load"]


def __getattr__(name: str) -> Any:
    # The estimator needs pandas, which the command line has no time to import.
    if name in ("BayesClassifier", "load"):
        from nbcli import classifier

        return getattr(classifier, name)
    raise AttributeError(f"module 'nbcli' has no attribute {name!r}")
