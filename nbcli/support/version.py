"""The version of nbcli, where every layer can import it."""

__version__ = "1.1.0"
