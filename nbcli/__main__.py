"""The `nbcli` program."""

import gc
import os
import sys


def main() -> None:
    """Run the command line."""
    # Work is shared out by chunks of rows, so a second pool of threads would only compete.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Arrow's own pool holds on to freed blocks, which adds half again to the peak.
    os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")
    # Typer checks flags with Pydantic, which would search every installed package for plug-ins.
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "1")
    # Once glibc has freed a block this large, it reuses smaller ones and does not map each afresh.
    bytes(31 << 20)
    # Imports make many objects and no garbage: collecting among them only delays the start.
    gc.set_threshold(200_000)
    from nbcli.cli.app import make_app

    try:
        # nbcli expands the patterns of files itself, and one such as word_* is of columns.
        make_app(sys.argv[1:])(prog_name="nbcli", windows_expand_args=False)
    finally:
        gc.freeze()


if __name__ == "__main__":
    main()
