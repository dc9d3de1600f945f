"""The version of nbcli, where every layer can import it."""

__version__ = "2.0.0"
