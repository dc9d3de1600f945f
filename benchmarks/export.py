"""A scorecard's SQL in DuckDB beside `predict`, on a million rows: `python benchmarks/export.py`.

Each is a whole process. `predict` goes from a CSV file to another, and the SQL from a table to a
table. Exits with 1 if the SQL is slower, or if its answers differ. The SQL is also timed from CSV
to CSV, where DuckDB spends most of its time on the files.
"""

import argparse
import subprocess
import sys
from pathlib import Path

import duckdb
import numpy as np
from speed import ROOT, WORK, Line, Part, nbcli, prediction, run, show

N_ROWS = 1_000_000
LOAD = """
import sys, duckdb
duckdb.connect("card.duckdb").sql(f"create or replace table data as from '{sys.argv[1]}'")
"""
ON_A_TABLE = """
import duckdb
duckdb.connect("card.duckdb").sql(f"create or replace table scores as {open('card.sql').read()}")
"""
ON_A_FILE = """
import sys, duckdb
duckdb.sql(f"create view data as from '{sys.argv[1]}'")
duckdb.sql(f"copy ({open('card.sql').read()}) to 'sql.csv'")
"""


def agreement() -> tuple[str, bool]:
    ours, theirs = (duckdb.read_csv(str(WORK / name)).df() for name in ("out.csv", "sql.csv"))
    gap = np.abs(ours.filter(regex="^p_").to_numpy() - theirs.filter(regex="^p_").to_numpy()).max()
    are_same = all(ours[name].equals(theirs[name]) for name in ("prediction", "score"))
    return (
        f"The same decisions and scores, and posteriors within {gap:.0e}",
        are_same and gap < 1e-9,
    )


def part(source: Path) -> Part:
    """Train on a real table, and score a million rows that are drawn from it."""
    table = WORK / f"{source.stem}-million.csv"
    if not table.exists():  # in a process of its own, whose memory the timed ones do not inherit
        draw = f"pd.read_csv(sys.argv[1]).sample({N_ROWS}, replace=True, random_state=0)"
        script = f"import sys, pandas as pd; {draw}.to_csv(sys.argv[2], index=False)"
        subprocess.run([sys.executable, "-c", script, source, table], check=True)
    run(nbcli("train", source, "--target", "class", "--model", "scorecard", "-o", "card.joblib"))
    run(nbcli("export", "card.joblib", "--to", "sql", "--dialect", "duckdb", "-o", "card.sql"))
    run(["-c", LOAD, table])
    jobs = {
        "predict": prediction("card", table),
        "SQL on a table": ["-c", ON_A_TABLE],
        "SQL from CSV to CSV": ["-c", ON_A_FILE, table],
    }
    lines = [Line("SQL on a table", "predict", times=1), Line("SQL from CSV to CSV", "predict")]
    return Part(jobs, lines, check=agreement)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="*", default=["adult", "default"])
    parser.add_argument("--shared", type=Path, default=ROOT.parent / "shared")
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    WORK.mkdir(exist_ok=True)
    held = [
        show(name, part(options.shared.resolve() / f"work/{name}.csv"), options.rounds)
        for name in options.tables
    ]
    return 0 if all(held) else 1


if __name__ == "__main__":
    sys.exit(main())
