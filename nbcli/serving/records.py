"""From JSON records to their predictions, for the stream and the server alike."""

import json
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from typing import Any

import msgspec

from nbcli.cells.keys import NameIndex
from nbcli.columns.encode.records import RecordReader
from nbcli.explaining.fields import Layout, prediction_records
from nbcli.explaining.listing import Request
from nbcli.learning.model import TrainedModel
from nbcli.learning.policy import Policy
from nbcli.settings import Settings
from nbcli.support.errors import DataError, shown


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
        request = Request.of(model.schema, settings, scores)
        self.layout = Layout.of(model, Policy.for_model(model, settings), request)
        self._plan = lru_cache(maxsize=32)(self._make_plan)

    def __call__(
        self, records: Sequence[Any], first: int = 1, reasons: int | None = None
    ) -> list[dict[str, Any]]:
        """Predict records that are numbered from `first`, with another number of `reasons`."""
        for number, record in enumerate(records, first):
            if not isinstance(record, dict):
                raise DataError(f"Row {number} is not an object of columns and their values.")
        if not records:
            return []
        keys = records[0] if len(records) == 1 else dict.fromkeys(k for r in records for k in r)
        layout, shown_keys, features = self._plan(tuple(keys), reasons)
        for number, record in enumerate(records, first):
            for key in features:
                if isinstance(record.get(key), dict | list):
                    hint = "A cell is a string, a number, true, false or null."
                    raise DataError(f"Row {number}: column {shown(key)} has several values.", hint)
        rows = self._reader.many(records, f"Row {first}" if len(records) == 1 else "")
        cells = [{name: _text(record.get(key)) for name, key in shown_keys} for record in records]
        return prediction_records(self.model, layout, rows, cells, first)

    def _make_plan(
        self, keys: tuple[str, ...], reasons: int | None
    ) -> tuple[Layout, list[tuple[str, str]], list[str]]:
        """Give the answers' layout, each shown column with its key, and the features' keys."""
        schema, request = self.model.schema, self.layout.request
        index = NameIndex(keys, schema.case_sensitive)
        found = index.pair(tuple(dict.fromkeys((*schema.columns, *schema.names))))
        kept = {found[name] for name in schema.carried if name in found}
        kept.update(key for pattern in self._keep for key in index.match(pattern))
        n_reasons = request.n_reasons if reasons is None else reasons
        request = replace(
            request, carried=[key for key in keys if key in kept], n_reasons=n_reasons
        )
        pairs = [(key, key) for key in request.carried]
        features = {name: found[name] for name in schema.names if name in found}
        pairs += features.items() if n_reasons else ()
        return replace(self.layout, request=request), pairs, list(features.values())


def _text(value: Any) -> str:
    """Spell a value as the cell of a file."""
    if isinstance(value, dict | list):
        return json.dumps(value, ensure_ascii=False)
    return "" if value is None or value != value else str(value).strip()
