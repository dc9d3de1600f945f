"""nbcli serve"""

import os
from typing import Annotated

import typer

from nbcli.cli.job import Job, command
from nbcli.cli.options import ModelFile, Scores
from nbcli.cli.session import say
from nbcli.settings import DECISION, in_groups
from nbcli.support import messages
from nbcli.support.errors import import_extra

EXAMPLES = ("nbcli serve model.joblib --port 8000",)
_HOST_HELP = "Default: 127.0.0.1. Any but a loopback address needs NBCLI_TOKEN."
_PORT_HELP = "Default: 8000. With 0, a free one."


@command("keep", "missing", "decimal", "date_order", "reasons", "class_", *in_groups(DECISION))
def serve(
    job: Job,
    model_file: ModelFile,
    host: Annotated[
        str, typer.Option(metavar="ADDRESS", help=_HOST_HELP, show_default=False)
    ] = "127.0.0.1",
    port: Annotated[
        int, typer.Option(min=0, max=65535, metavar="N", help=_PORT_HELP, show_default=False)
    ] = 8000,
    scores: Scores = False,
) -> None:
    """Answer predictions over HTTP, and reload the model when its file is replaced.

    POST /predict takes a JSON object or a list. There are also GET /health and GET /openapi.json.
    """
    for module in ("starlette", "uvicorn"):
        import_extra(module, "serve", "nbcli serve")
    from nbcli.serving import server
    from nbcli.serving.reloading import WatchedModel

    is_quiet = not messages.logger.handlers

    def log(kind: str, text: str) -> None:
        if kind != "Note" or not is_quiet:
            say(kind, text)

    token = os.environ.get("NBCLI_TOKEN", "").strip() or None
    address = server.resolve(host, port, token)
    server.run(WatchedModel(model_file, job.settings, scores), address, token, log)
