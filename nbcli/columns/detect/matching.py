"""Finding a model's columns in a table."""

from collections.abc import Sequence

from nbcli.cells.keys import NameIndex
from nbcli.columns.profile.tokens import Tokenizer
from nbcli.columns.schema import Column, Schema
from nbcli.support.errors import DataError, listed, nearest, shown
from nbcli.tables.table import ParsedTable


def marks_for(schema: Schema, table: ParsedTable) -> tuple[str, ...]:
    """List the marks of a missing value: the model's, and those given for this table."""
    return tuple(dict.fromkeys(schema.missing + table.settings.missing))


def tokenizer_for(schema: Schema, marks: tuple[str, ...], column: Column) -> Tokenizer:
    """Make the tokenizer that splits cells as the model's column was split."""
    return Tokenizer(
        schema.ngrams, schema.char_ngrams, schema.case_sensitive, marks, column.separator
    )


def pairs(schema: Schema, table: ParsedTable) -> dict[str, str]:
    """Find the table's name for each of the model's columns that it has."""
    known = tuple(dict.fromkeys((*schema.columns, *schema.names, schema.target.name)))
    return table.memo(("pairs", known), lambda: table.index.pair(known))


def require(table: ParsedTable, name: str) -> str:
    """Check that each of the table's files has a column, and return its name."""
    if (file := table.lacking(name)) is not None:
        raise DataError(
            f"{file} has no column {shown(name)}, which the other files have.",
            hint="Files are matched by their headers. To train without it, name it in --ignore.",
        )
    return name


def feature_columns(schema: Schema, table: ParsedTable) -> list[str | None]:
    """Find the table's name for each feature. One that never varied may be absent."""
    found = pairs(schema, table)
    needed = [c.name for c in schema.features if c.is_needed]
    if absent := [name for name in needed if name not in found]:
        names = listed([shown(name) for name in absent], 5)
        message = f"{table.name} has no column {names}, which the model needs."
        hint = "Add it; if it is empty, it counts as missing."
        if not found:
            hint = (
                f"Its columns are {listed([shown(name) for name in table.names], 5)}. If it has no "
                "header, pass --no-header; if it is not split right, --delimiter."
            )
        raise DataError(message, _misspelt(absent[0], schema, table) or hint)
    for name in needed:
        require(table, found[name])
    return [found.get(name) for name in schema.names]


def target_column(schema: Schema, table: ParsedTable) -> str:
    """Find the table's name for the target, which all its files must have, or under EM one."""
    name = pairs(schema, table).get(schema.target.name)
    if name is None or schema.target.name in schema.names:
        raise DataError(
            f"{table.name} has no column {shown(schema.target.name)} with the true labels.",
            hint=_misspelt(schema.target.name, schema, table)
            or "Add it. Rows with no labels can only be predicted.",
        )
    return name if table.settings.em else require(table, name)


def weight_column(schema: Schema, table: ParsedTable, required: bool) -> str | None:
    """Find the table's name for the weights, if it has any."""
    if schema.weight is None:
        given = None if required else table.settings.weight
        return None if given is None else require(table, table.find(given, "weight"))
    if (name := pairs(schema, table).get(schema.weight)) is not None:
        return require(table, name)
    if required:
        raise DataError(
            f"{table.name} has no column {shown(schema.weight)}, which holds the model's weights.",
            hint=_misspelt(schema.weight, schema, table) or "Add it, with 1 for an ordinary row.",
        )
    return None


def carried(table: ParsedTable, schema: Schema, keep: Sequence[str]) -> list[str]:
    """Find the table's names for the columns to copy into predictions, in its own order."""
    found = pairs(schema, table)
    names = {found[name] for name in schema.carried if name in found}
    # A spec's `keep` may name a column of the training file that this one lacks.
    trained = NameIndex(schema.carried, schema.case_sensitive)
    names.update(
        table.match([p for p in keep if table.index.match(p) or not trained.match(p)], "keep")
    )
    return [name for name in table.names if name in names]


def _misspelt(name: str, schema: Schema, table: ParsedTable) -> str | None:
    taken = set(pairs(schema, table).values())
    close = nearest(name, (other for other in table.names if other not in taken))
    return close and f"Is {shown(close)} meant to be {shown(name)}? Then rename it."
