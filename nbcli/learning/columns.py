"""Typing a table's columns for the model that is to learn from them."""

from nbcli.columns.detect.kinds import Learner
from nbcli.columns.detect.roles import detect
from nbcli.columns.schema import Schema
from nbcli.models import family
from nbcli.settings import Settings
from nbcli.tables.table import ParsedTable


def schema_for(
    table: ParsedTable, settings: Settings, partial: bool = False, warn_sentinels: bool = True
) -> Schema:
    """Give each column its role and type. With `partial`, one class is enough."""
    chosen = family(settings.model)
    learner = Learner(chosen.reads_counts, chosen.reads_clock, chosen.reads_phrases)
    return detect(table, settings, learner, partial, warn_sentinels)
