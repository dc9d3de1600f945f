"""The baseline for drift, which format 1 lacks. It is made from the model's counts."""

from typing import Any

import numpy as np

from nbcli.drift.baseline import Baseline, Quantiles

UNFAMILIAR_SHARE = 0.1  # of texts that may have no known word, which was not counted


def upgrade(header: dict[str, Any]) -> None:
    """Give a model that has no baseline a coarse one, with no decisions."""
    model = header["model"]
    if model.get("baseline"):
        return
    stats, features = model["learned"]["stats"], model["schema"]["features"]
    total, numbers, filled = stats["classes"].sum(), {}, np.zeros(len(features))
    for key, moments in stats["moments"].items():
        filled[int(key)] = moments["count"].sum()
    for key, counts in stats["singles"].items():
        filled[int(key)] = counts.sum()
        if (cuts := model["coder"]["cuts"].get(key)) is not None:
            ends = counts.sum(axis=1).cumsum()
            numbers[int(key)] = Quantiles(np.append(cuts, 1e300), ends, ends, coarse=True)
    for key, tally in stats["tallies"].items():
        filled[int(key)] = n = tally["filled"].sum()
        if features[int(key)]["type"] == "count":
            ends = np.array([[0.0, 1e300], [0.0, n], [n - tally["having"].sum(), n]])
            numbers[int(key)] = Quantiles(ends[0], ends[1], ends[2], coarse=True)
    missing = (total - filled).clip(min=0)
    if model["settings"].get("em"):  # which filled in the gaps of the parents
        missing[list(set().union(*(model["learned"]["parents"] or {}).values()))] = np.nan
    unfamiliar = UNFAMILIAR_SHARE * filled * [column["type"] == "text" for column in features]
    model["baseline"] = Baseline(stats["n_rows"], numbers, missing, unfamiliar, {}, "")
