"""From JSON records to their predictions, for the stream and the server alike."""

import json
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import Any, BinaryIO

import msgspec

from nbcli.cells.keys import NameIndex
from nbcli.columns.encode.records import RecordReader
from nbcli.explaining.fields import Layout, prediction_records
from nbcli.explaining.listing import Request
from nbcli.learning.model import TrainedModel
from nbcli.learning.policy import Policy
from nbcli.render.machine import json_value
from nbcli.settings import Settings
from nbcli.support import limits
from nbcli.support.errors import DataError, NbcliError, NbcliWarning, counted, shown
from nbcli.support.messages import warn


def parse_json(text: bytes) -> Any:
    """Parse JSON. NaN, which Python and pandas write for a missing number, is accepted."""
    try:
        value = json.loads(text)
        msgspec.json.encode(value)  # which refuses half of a surrogate pair
        return value
    except json.JSONDecodeError as error:
        raise DataError(f"This is not JSON: {error.msg}, at character {error.pos + 1}.") from None
    except (ValueError, RecursionError):
        raise DataError("This is not JSON in UTF-8, or it is nested too deeply.") from None


class Predictor:
    """Answers records as `predict --format json` answers rows. Threads may share one."""

    def __init__(self, model: TrainedModel, settings: Settings, scores: bool = False) -> None:
        self.model, self._keep = model, settings.keep
        self._reader = RecordReader(model.schema, settings)
        request = Request.of(model, settings, scores)
        self.layout = Layout.of(model, Policy.for_model(model, settings), request)
        self._keys = lru_cache(maxsize=32)(self._match_keys)

    def __call__(
        self,
        records: Sequence[Any],
        first: int = 1,
        reasons: int | None = None,
        on_unseen: Callable[[str], None] = lambda _: None,
    ) -> list[dict[str, Any]]:
        """Predict records that are numbered from `first`, with another number of `reasons`.

        `on_unseen` is called with each column that has a value which training never saw.
        """
        request, cells, carried = self.layout.request, [], {}
        n_reasons = request.n_reasons if reasons is None else reasons
        for number, record in enumerate(records, first):
            if not isinstance(record, dict):
                raise DataError(f"Row {number} is not an object of columns and their values.")
            features, kept = self._keys(tuple(record))
            for key in features.values():
                if type(record[key]) in (dict, list):
                    hint = "A cell is a string, a number, true, false or null."
                    raise DataError(f"Row {number}: column {shown(key)} has several values.", hint)
            carried.update(kept)
            needed = features | kept if n_reasons else kept
            cells.append({name: _text(record[key]) for name, key in needed.items()})
        if not records:
            return []
        reader = self._reader
        rows = reader.one(records[0], f"Row {first}") if len(records) == 1 else reader.many(records)
        for j in rows.unseen:
            on_unseen(self.model.schema.features[j].name)
        layout = self.layout
        if carried or n_reasons != request.n_reasons:
            request = replace(request, carried=list(carried), n_reasons=n_reasons)
            layout = replace(layout, request=request)
        return prediction_records(self.model, layout, rows, cells, first)

    def _match_keys(self, keys: tuple[str, ...]) -> tuple[dict[str, str], dict[str, str]]:
        """Find a record's key for each feature, and for each column to keep."""
        schema, by_name = self.model.schema, {" ".join(key.split()): key for key in keys}
        index = NameIndex(list(by_name), schema.case_sensitive)
        found = index.pair(tuple(dict.fromkeys((*schema.columns, *schema.names))))
        kept = {found[name] for name in schema.carried if name in found}
        kept.update(name for pattern in self._keep for name in index.match(pattern))
        features = {name: by_name[found[name]] for name in schema.names if name in found}
        return features, {name: key for name, key in by_name.items() if name in kept}


def answers(predictor: Predictor, stream: BinaryIO) -> Iterator[bytes]:
    """Answer each line of a stream that is not blank. If any was an error, raise one at the end."""
    number = n_errors = 0
    warned = set()

    def warn_once(column: str) -> None:
        if column not in warned:
            warn(f"Column {shown(column)} has a value that training never saw, in row {number}.")
            warned.add(column)  # not reached under --strict, so that each such line is an error

    while line := stream.readline(limits.ROW_BYTES + 1):
        if line.isspace() and len(line) <= limits.ROW_BYTES:
            continue
        number += 1
        try:
            if len(line) > limits.ROW_BYTES:
                while line and not line.endswith(b"\n"):
                    line = stream.readline(limits.ROW_BYTES)
                raise DataError(f"The line is over the limit of {limits.ROW_BYTES:,} bytes.")
            (answer,) = predictor([parse_json(line)], number, on_unseen=warn_once)
        except (NbcliError, NbcliWarning) as error:  # a warning is raised under --strict
            answer, n_errors = {"error": str(error)}, n_errors + 1
        yield json_value(answer) + b"\n"
    if n_errors:
        raise DataError(f"{n_errors:,} of {counted(number, 'line')} could not be scored.")


def _text(value: Any) -> str:
    """Spell a value as the cell of a file."""
    if isinstance(value, dict | list):
        return json.dumps(value, ensure_ascii=False)
    return "" if value is None or value != value else str(value).strip()
