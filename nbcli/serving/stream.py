"""`predict --stream`: a JSON object on each line in, and its answer out at once."""

from collections.abc import Iterator
from typing import BinaryIO

from nbcli.render.machine import json_value
from nbcli.serving.records import Predictor, parse_json
from nbcli.support import limits
from nbcli.support.errors import DataError, NbcliError, NbcliWarning, counted, shown
from nbcli.support.messages import warn


def answers(predictor: Predictor, stream: BinaryIO) -> Iterator[bytes]:
    """Yield a line for each line that is not blank. If any was an error, raise one at the end."""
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
