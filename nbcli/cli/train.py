"""nbcli train"""

from pathlib import Path
from typing import Annotated

from nbcli.cli.options import Format, Formatted, Job, TrainingFiles, command, output_option
from nbcli.cli.output import emit_overview
from nbcli.settings import TRAINING
from nbcli.settings.resolution import resolve
from nbcli.support.errors import UsageError
from nbcli.support.files import check_output

EXAMPLES = (
    "nbcli train play.csv --model tan",
    "nbcli train play.csv --model nb --alpha 0 -o nb.joblib",
    "nbcli train play.csv --holdout 0.3 --threshold No=0.4",
)
DEFAULT_MODEL = Path("model.joblib")


@command("data", *TRAINING)
def train(
    job: Job,
    data: TrainingFiles = None,
    output: Annotated[Path, output_option("Where to save the model.")] = DEFAULT_MODEL,
    style: Formatted = Format.table,
) -> None:
    """Learn a model from labelled rows, and save it."""
    from nbcli import api, store
    from nbcli.tables.sources import expand
    from nbcli.tables.table import open_table

    if not (data or job.settings.data):
        raise UsageError("train needs a file.", "Name one, or set data in the spec.")
    settings = resolve(job.given, training=True)
    files = expand(data or job.settings.data)
    check_output(output, [*files, job.spec])
    with job.workers() as workers, open_table(files, settings, workers) as table:
        model, held = api.train_and_hold_out(table, settings, workers)
    store.save(store.Saved(model), output, files)
    emit_overview(model, "Trained", output, style, held)
