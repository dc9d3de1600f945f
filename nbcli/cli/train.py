"""nbcli train"""

from pathlib import Path
from typing import Annotated

from nbcli.cli.options import Format, Formatted, Job, TrainingFiles, command, output_option
from nbcli.cli.output import emit_overview
from nbcli.settings import TRAINING, replaced
from nbcli.support.errors import UsageError
from nbcli.support.files import check_output
from nbcli.support.messages import notice

EXAMPLES = (
    "nbcli train play.csv --model tan",
    "nbcli train play.csv --model nb --alpha 0 -o nb.joblib",
)
DEFAULT_MODEL = Path("model.joblib")


@command("data", *TRAINING, "fold_column", "group_column", "time_column")
def train(
    job: Job,
    data: TrainingFiles = None,
    output: Annotated[Path, output_option("Where to save the model.")] = DEFAULT_MODEL,
    style: Formatted = Format.table,
) -> None:
    """Learn a model from labelled rows, and save it."""
    from nbcli import store
    from nbcli.data.read.sources import expand
    from nbcli.data.read.table import open_table
    from nbcli.learning import jobs

    if not (data or job.settings.data):
        raise UsageError("train needs a file.", "Name one, or set data in the spec.")
    settings = job.settings
    if (settings.em or settings.classes) and "model" not in job.given:
        notice("auto cannot learn by EM, so the model is nb. --model picks another.")
        settings = replaced(settings, model="nb")
    files = expand(data or job.settings.data)
    check_output(output, [*files, job.spec])
    with job.workers() as workers, open_table(files, settings, workers) as table:
        model = jobs.train(table, settings, workers)
    store.save(store.Saved(model), output, files)
    emit_overview(model, "Trained", output, style)
