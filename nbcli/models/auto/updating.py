"""Adding rows to a trained `auto`."""

from dataclasses import replace
from typing import Any, cast

from nbcli.core.statistics import Statistics
from nbcli.models.auto.ensemble import Ensemble, EnsembleFactor
from nbcli.models.auto.sample import sample_size
from nbcli.models.auto.training import count_all
from nbcli.models.base import Data, Task


def updated(ensemble: Ensemble, earlier: Statistics, data: Data, task: Task) -> Ensemble:
    """Add the rows of `data` to a model that, like its `earlier` statistics, has their codes."""
    basis, members = ensemble.basis(earlier, task), list(ensemble.members)
    counting = tuple(member for member in members if not member.corrects_others)
    if len(counting) < len(members):
        rows = data.sample(sample_size(task.domain), task.settings.seed)
        others = EnsembleFactor(replace(ensemble, members=counting), basis).total(rows)
        others += task.smoothing.log_prior(earlier.classes).clip(-50)
        members = [member.refitted(basis.batch(rows), others) for member in members]
    added = (old + cast(Any, new) for old, new in zip(members, count_all(data, basis, members)))
    return replace(ensemble, members=tuple(added))
