"""Explanations as DataFrames."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from nbcli.core.arrays import Array
from nbcli.explaining.description import Description
from nbcli.explaining.terms import Explanation


def terms(
    explanations: Sequence[Explanation], classes: Sequence[str], order: Array
) -> pd.DataFrame:
    """A line for each term of each row, with the classes in this order."""
    lines = [(own.row, term) for own in explanations for term in own.reasons]
    names = pd.DataFrame(
        [(row, term.name, term.value, term.given) for row, term in lines],
        columns=["row", "term", "value", "given"],
    ).astype({"value": "string"})
    logs = np.array([term.log for _, term in lines])[:, order]
    return names.join(pd.DataFrame(logs, columns=[f"log_{classes[code]}" for code in order]))


def features(described: Description) -> pd.DataFrame:
    """A line for each feature, the most informative first."""
    return pd.DataFrame(
        [
            (own.name, own.type, own.information, described.overview.parents(own.name))
            for own in described.features
        ],
        columns=["feature", "type", "information", "parents"],
    )
