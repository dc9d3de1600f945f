"""What one Dask worker costs and sends for a file: `python benchmarks/cluster.py TABLE.csv`.

Each job runs on a local cluster of one worker, after a first run that does the imports. The figures
are processor time and bytes, so they hardly depend on what else the machine is doing.
"""

import argparse
import pickle
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

import distributed
import psutil
from typer.testing import CliRunner

from nbcli.cli.app import make_app
from nbcli.support.cluster import Cluster
from nbcli.tables import file_parts

tally: Counter[str] = Counter()


def count_traffic() -> None:
    """Count the tasks that are sent to the cluster, and the bytes that are fetched from it."""
    submit, fetch = Cluster.submit, Cluster.fetch

    def counted_submit(*arguments):
        started = submit(*arguments)
        tally["tasks"] += len(started)
        return started

    def counted_fetch(*arguments):
        result = fetch(*arguments)
        tally["fetched"] += len(pickle.dumps(result))
        return result

    Cluster.submit, Cluster.fetch = counted_submit, counted_fetch


def run(*arguments: str) -> None:
    result = CliRunner().invoke(make_app(list(arguments)), arguments, catch_exceptions=False)
    if result.exit_code:
        sys.exit(result.stderr)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", type=Path)
    parser.add_argument("--model", default="aode")
    parser.add_argument("--shares", type=int, nargs="+", default=[1, 4], help="of the file")
    options = parser.parse_args()
    size, command = options.table.stat().st_size, psutil.Process()
    count_traffic()
    with (
        tempfile.TemporaryDirectory() as folder,
        distributed.LocalCluster(
            n_workers=1, threads_per_worker=1, dashboard_address=None
        ) as cluster,
        distributed.Client(cluster) as client,
    ):
        model, table = f"{folder}/model.joblib", str(options.table)
        jobs = {
            "train": ["train", table, "--model", options.model, "-o", model],
            "predict": ["predict", model, table, "-o", f"{folder}/out.csv"],
        }
        print(f"{table}: {size / 1e6:.0f} MB. The command's seconds include the scheduler's.")
        print("job      shares  worker s  MB/s  command s  tasks  read MB  fetched MB")
        for is_measured, n_shares in [(False, 1), *((True, n) for n in options.shares)]:
            file_parts.SHARES_PER_THREAD = n_shares
            for name, arguments in jobs.items():
                tally.clear()
                (worker,) = client.run(time.process_time).values()
                seconds, read = time.process_time(), command.io_counters().read_chars
                run(*arguments, "--scheduler", cluster.scheduler_address)
                seconds = time.process_time() - seconds
                read = command.io_counters().read_chars - read
                worker = sum(client.run(time.process_time).values()) - worker
                if is_measured:
                    print(
                        f"{name:8} {n_shares:6} {worker:9.2f} {size / 1e6 / worker:5.0f} "
                        f"{seconds:10.2f} {tally['tasks']:6} {read / 1e6:8.2f} "
                        f"{tally['fetched'] / 1e6:11.2f}"
                    )


if __name__ == "__main__":
    main()
