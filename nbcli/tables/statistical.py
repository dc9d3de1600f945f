"""Reading Stata, SPSS and SAS files, with their value labels, as Arrow record batches."""

import io
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pyarrow as pa

from nbcli.cells.keys import number_text
from nbcli.support.errors import DataError, import_extra, shown
from nbcli.support.messages import notice
from nbcli.tables.layout import check_width
from nbcli.tables.opening import OpenFile
from nbcli.tables.records import array_of

READERS = {
    "Stata": "read_dta", "SPSS": "read_sav", "SAS": "read_sas7bdat", "SAS transport": "read_xport",
}  # fmt: skip
BATCH_CELLS = 1 << 21  # large, since each batch reads its way past the earlier rows


def statistical_batches(file: OpenFile, name: str, encoding: str) -> Iterator[Any]:
    """Read a file of one of the `READERS`' formats. A labelled value becomes its label."""
    pyreadstat = import_extra("pyreadstat", "formats", f"Reading {file.format} files")
    stream = file.seekable()
    if file.format == "SAS transport" and stream.seek(0, io.SEEK_END) % 80:  # it counts no rows
        raise EOFError("its last record of 80 bytes is not whole")

    def read(**options: Any) -> tuple[dict[str, Any], Any]:
        stream.seek(0)
        given = None if encoding == "utf-8" else encoding  # most of these files name their own
        reader = getattr(pyreadstat, READERS[file.format])
        return reader(stream, output_format="dict", encoding=given, **options)

    try:
        _, about = read(metadataonly=True)
        check_width(about.number_columns, name)
        labels = about.variable_value_labels
        if file.format == "SAS" and (catalog := _catalog_beside(Path(file.name))):
            notice(f"{name}: the value labels are read from {catalog}.")
            sets = pyreadstat.read_sas7bcat(str(catalog), output_format="dict")[1].value_labels
            labels = {column: sets.get(used) for column, used in about.variable_to_label.items()}
        types, step = about.readstat_variable_types, BATCH_CELLS // (about.number_columns + 1)
        start = 0
        while start % step == 0 and start != about.number_rows:
            columns, _ = read(row_offset=start, row_limit=step)
            arrays = {c: _array(values, labels.get(c), types[c]) for c, values in columns.items()}
            if not (batch := pa.record_batch(arrays)).num_rows:
                break
            yield batch
            start += batch.num_rows
        if start < (about.number_rows or 0):
            raise EOFError(f"it has {start:,} of its {about.number_rows:,} rows")
    except (
        pyreadstat.ReadstatError,
        pyreadstat.PyreadstatError,
        UnicodeError,
        OverflowError,
    ) as error:
        message = f"{name} cannot be read as a {file.format} file: {shown(str(error), 100)}."
        raise DataError(message, "Copy or export it again, or name its --encoding.") from error


def _catalog_beside(path: Path) -> Path | None:
    """Find the file in which SAS keeps a table's value labels."""
    beside = (path.with_suffix(".sas7bcat"), path.with_name("formats.sas7bcat"))
    return next((catalog for catalog in beside if catalog.is_file()), None)


def _array(values: Any, labels: dict[Any, str] | None, stored_type: str) -> Any:
    if labels and not labels.keys().isdisjoint(values):
        return array_of([labels.get(value) or _text(value) for value in values])
    array = array_of(values)
    # A float of 32 bits is read by its own digits, so that 0.1 does not become 0.100000001.
    return array.cast(pa.float32()) if stored_type == "float" and array.type == "double" else array


def _text(value: Any) -> str | None:
    if value is None or value != value:
        return None
    return number_text(value) if isinstance(value, float) else str(value)
