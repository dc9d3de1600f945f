"""One file for each family of models."""

import importlib
from functools import cache
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from nbcli.models.base import Family

# Each is imported when it is first needed, which keeps the start short.
FAMILIES = {
    "auto": "auto.family.Auto",
    "nb": "nb.NaiveBayes",
    "spode": "spode.Spode",
    "tan": "tan.Tan",
    "aode": "aode.Aode",
    "kdb": "kdb.Kdb",
    "grouped": "grouped.Grouped",
    "bn": "bn.BayesNet",
    "qda": "qda.Qda",
    "multinomial": "counts.Multinomial",
    "bernoulli": "counts.Bernoulli",
    "complement": "counts.Complement",
    "scorecard": "scorecard.family.Scorecard",
    "majority": "nb.Majority",
}


@cache
def family(name: str) -> "Family":
    """The family of this name."""
    module, _, kind = FAMILIES[name].rpartition(".")
    return getattr(importlib.import_module(f"nbcli.models.{module}"), kind)()
