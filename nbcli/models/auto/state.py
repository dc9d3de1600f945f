"""What a model file keeps of `auto`."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Ensemble:
    """The members and their weights."""

    def check(self, domain: object) -> None:
        """Raise ValueError unless the arrays fit the domain."""
