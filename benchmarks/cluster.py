"""What a file's parts cost on a local cluster: `python benchmarks/cluster.py TABLE.csv`.

The cluster has one worker of one thread, and its scheduler runs in the command's process. The
figures are processor seconds. Exits with 1 if ten times the parts cost the command over twice as
much.
"""

import argparse
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

MOST_GROWTH = 2
# A command that cuts the file into so many parts, and says what it and its worker spent.
COMMAND = """
import atexit, os, sys
from nbcli.__main__ import main
from nbcli.tables import file_parts

file_parts.MIN_SHARE_BYTES, file_parts.SHARES_PER_THREAD = 1 << 16, int(sys.argv.pop(1))
atexit.register(lambda: print(sum(os.times()[:2]), sum(os.times()[2:4])))
main()
"""


def seconds(n_parts: int, arguments: list[str], rounds: int) -> tuple[float, float]:
    """Give the median processor time of the command, and of its worker."""
    flags = ["--scheduler", "local", "--jobs", "1", "--quiet"]
    command = [sys.executable, "-c", COMMAND, str(n_parts), *arguments, *flags]
    runs = [subprocess.check_output(command, text=True).split()[-2:] for _ in range(rounds)]
    own, worker = (statistics.median(map(float, times)) for times in zip(*runs))
    return own, worker


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", type=Path)
    parser.add_argument("--model", default="aode")
    parser.add_argument("--parts", type=int, default=10, help="the fewer of the two numbers")
    parser.add_argument("--rounds", type=int, default=3)
    options, found = parser.parse_args(), {}
    table, megabytes = str(options.table), options.table.stat().st_size / 1e6
    print("| Job | Parts | Command and scheduler | Worker | Worker's MB/s |")
    print("|---|---:|---:|---:|---:|")
    with tempfile.TemporaryDirectory() as folder:
        model = f"{folder}/model.joblib"
        jobs = {
            "train": ["train", table, "--model", options.model, "-o", model],
            "predict": ["predict", model, table, "-o", f"{folder}/out.csv"],
        }
        for name, arguments in jobs.items():
            for n_parts in options.parts, 10 * options.parts:
                own, worker = found[name, n_parts] = seconds(n_parts, arguments, options.rounds)
                figures = f"{own:.2f} | {worker:.2f} | {megabytes / worker:.0f}"
                print(f"| {name} | {n_parts} | {figures} |", flush=True)
    growth = found["train", 10 * options.parts][0] / found["train", options.parts][0]
    verdict = "holds" if growth <= MOST_GROWTH else "MISSED"
    print(f"\nTraining costs {growth:.2f} times as much, at most {MOST_GROWTH}: {verdict}")
    return int(growth > MOST_GROWTH)


if __name__ == "__main__":
    sys.exit(main())
