"""Base classes that stand for the ensembles in a model's type, until a file has one to decode.

Importing the ensembles and describing them to the decoder would add a twentieth to the start-up of
a command that needs neither.
"""

import pkgutil
from typing import ClassVar


class Deferred:
    """Stands for the subclass that `path` names."""

    path: ClassVar[str]

    @classmethod
    def resolved(cls) -> type:
        """Import the subclass."""
        return pkgutil.resolve_name(cls.path)


class DeferredEnsemble(Deferred):
    """Stands for `Ensemble`."""

    path = "nbcli.models.auto.ensemble:Ensemble"


class DeferredOldEnsemble(Deferred):
    """Stands for `OldEnsemble`."""

    path = "nbcli.models.auto.format1:OldEnsemble"
