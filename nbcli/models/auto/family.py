"""The family `auto`."""

from nbcli.models.aode import Aode


class Auto(Aode):
    """The default."""
