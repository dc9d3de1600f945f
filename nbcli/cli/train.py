"""nbcli train"""

from pathlib import Path
from typing import Annotated

from nbcli.cli.job import Job, command
from nbcli.cli.options import Format, Formatted, TrainingFiles, output_option
from nbcli.cli.output import emit_overview
from nbcli.settings import TRAINING
from nbcli.settings.conversion import resolve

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

    settings, files = resolve(job.given, training=True), job.files(data)
    job.check_outputs(files, output)
    with job.open(files, settings) as table:
        model, held = api.train(table, settings, table.workers)
    store.save(store.Saved(model), output, files)
    emit_overview(model, "Trained", output, style, held)
