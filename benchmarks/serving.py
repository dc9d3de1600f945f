"""`nbcli serve` beside LightGBM behind the same framework, and under a long load with a reload.

    python benchmarks/serving.py --shared ../shared [rate] [soak] [database]

The clients are raw keep-alive connections in this process, so that they cost the servers' machine
little. Memory and processor time are read from /proc, so this needs Linux.
"""

import argparse
import asyncio
import json
import os
import re
import shutil
import socket
import sqlite3
import statistics
import subprocess
import sys
import tempfile
import time
from collections import Counter
from contextlib import closing, contextmanager
from pathlib import Path

import pandas as pd

NBCLI = [sys.executable, "-m", "nbcli"]
ROUNDS = 3


def peer(table, port):
    """Serve LightGBM as its users do: a frame of the records, with training's categories."""
    import uvicorn
    from lightgbm import LGBMClassifier
    from starlette.applications import Starlette
    from starlette.responses import JSONResponse
    from starlette.routing import Route

    frame = pd.read_csv(table)
    labels = frame.pop("class")
    texts = [name for name in frame if not pd.api.types.is_numeric_dtype(frame[name])]
    frame = frame.astype(dict.fromkeys(texts, "category"))
    model = LGBMClassifier(verbose=-1, n_jobs=1).fit(frame, labels)
    types, classes = {name: frame[name].dtype for name in texts}, list(map(str, model.classes_))

    async def predict(request):
        record = await request.json()
        row = pd.DataFrame(
            {
                name: pd.Categorical([cell], dtype=types[name])
                if name in types
                else [float("nan") if cell is None else cell]
                for name, cell in record.items()
            }
        )
        return JSONResponse({"posterior": dict(zip(classes, model.predict_proba(row)[0].tolist()))})

    app = Starlette(routes=[Route("/predict", predict, methods=["POST"])])
    uvicorn.run(app, port=int(port), log_level="error", access_log=False, proxy_headers=False)


@contextmanager
def started(*command):
    """Start a server whose last argument is its port, and wait until it listens."""
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    with subprocess.Popen([*command, str(port)], env=os.environ | {"NBCLI_TOKEN": ""}) as process:
        try:
            while True:
                with socket.socket() as probe:
                    if probe.connect_ex(("127.0.0.1", port)) == 0:
                        break
                if process.poll() is not None:
                    sys.exit(f"{command} did not start")
                time.sleep(0.1)
            yield process, port
        finally:
            process.terminate()


def requests_of(table):
    records = json.loads(pd.read_csv(table).drop(columns="class").to_json(orient="records"))
    bodies = (json.dumps(record).encode() for record in records)
    head = b"POST /predict HTTP/1.1\r\nHost: localhost\r\nContent-Length: %d\r\n\r\n"
    return [head % len(body) + body for body in bodies]


def load(port, requests, n_clients, numbers, each=lambda number, body: None):
    """Send the requests with these numbers. Give the rate, and the count of each status."""
    statuses, pending = Counter(), iter(numbers)

    async def client():
        reader, writer = await asyncio.open_connection("127.0.0.1", port)
        for number in pending:
            writer.write(requests[number % len(requests)])
            head = await reader.readuntil(b"\r\n\r\n")
            each(number, await reader.readexactly(int(re.search(rb"length: (\d+)", head)[1])))
            statuses[int(head[9:12])] += 1
        writer.close()

    async def clients():
        await asyncio.gather(*(client() for _ in range(n_clients)))

    start = time.perf_counter()
    asyncio.run(clients())
    return len(numbers) / (time.perf_counter() - start), statuses


def train(table, model, *flags):
    command = [*NBCLI, "train", table, "--target", "class", "-o", model, *flags]
    subprocess.run(command, check=True, capture_output=True)


def verdict(is_met):
    return "met" if is_met else "MISSED"


def rate(arguments, folder):
    """The median of rounds that take turns, with auto on each table. No record is sent twice."""
    for name in ("adult", "default"):
        table, size = arguments.shared / "work" / f"{name}.csv", arguments.round
        train(table, folder / "model.joblib")
        requests = requests_of(table)
        with (
            started(*NBCLI, "serve", "-q", folder / "model.joblib", "--port") as (
                our_process,
                ours,
            ),
            started(sys.executable, __file__, "--peer", table) as (their_process, theirs),
        ):
            start = 0
            for n_clients in (1, 16):
                rates = {ours: [], theirs: []}
                before = [seconds(process.pid) for process in (our_process, their_process)]
                for _ in range(ROUNDS + 1):  # the first warms up
                    for port, found in rates.items():
                        speed, statuses = load(
                            port, requests, n_clients, range(start, start + size)
                        )
                        assert statuses == {200: size}, statuses
                        found.append(speed)
                    start += size
                a, b = (statistics.median(found[1:]) for found in rates.values())
                x, y = (
                    (seconds(process.pid) - earlier) / (ROUNDS + 1) / size * 1e6
                    for process, earlier in zip((our_process, their_process), before)
                )
                print(
                    f"{name}, {n_clients} clients: nbcli {a:,.0f} records/s, LightGBM {b:,.0f}, "
                    f"ratio {a / b:.2f} (at least 2: {verdict(a >= 2 * b)}); "
                    f"processor time {x:,.0f} and {y:,.0f} µs a record"
                )


def seconds(pid):
    ticks = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:13]
    return sum(map(int, ticks)) / os.sysconf("SC_CLK_TCK")


def megabytes(pid):
    return int(re.search(r"VmRSS:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) / 1024


def soak(arguments, folder):
    """16 clients, with the model replaced a third of the way through."""
    table, total = arguments.shared / "work" / "adult.csv", arguments.requests
    train(table, folder / "live.joblib")
    train(table, folder / "next.joblib", "--seed", "1")
    checksums, memory = Counter(), []

    def each(number, body):
        checksums[body[-66:-2]] += 1
        if number == total // 3:
            shutil.move(folder / "next.joblib", folder / "live.joblib")
        if (number + 1) % (total // 10) == 0:
            memory.append(megabytes(process.pid))

    with started(*NBCLI, "serve", "-q", folder / "live.joblib", "--port") as (process, port):
        speed, statuses = load(port, requests_of(table), 16, range(total), each)
    is_whole = statuses[200] == total and len(checksums) == 2
    is_flat = memory[-1] <= min(1.2 * memory[0], 1.05 * memory[4])
    print(
        f"{total:,} requests at {speed:,.0f}/s: {total - statuses[200]} failed, and "
        f"{len(checksums)} models answered ({verdict(is_whole)})"
    )
    print(f"MB after each tenth: {' '.join(f'{mb:.0f}' for mb in memory)}")
    print(f"within 20% across the reload, and 5% after it: {verdict(is_flat)}")


def database(arguments, folder):
    """Peak memory of predicting from one SQLite table into another, as the rows grow."""
    table = arguments.shared / "work" / "adult.csv"
    train(table, folder / "nb.joblib", "--model", "nb")
    frame, url = pd.read_csv(table), f"sqlite:///{folder}/rows.db"
    with closing(sqlite3.connect(folder / "rows.db")) as connection:
        frame.to_sql("once", connection, index=False)
    for copies in (20, 60):
        counting = f"with recursive n(i) as (select 1 union all select i + 1 from n limit {copies})"
        command = [*NBCLI, "predict", "-q", folder / "nb.joblib", url, "-o", url]
        command += ["--output-table", f"scores_{copies}"]
        start = time.perf_counter()
        process = subprocess.Popen([*command, "--query", f"{counting} select once.* from n, once"])
        _, status, usage = os.wait4(process.pid, 0)
        assert status == 0
        print(
            f"{copies * len(frame):,} rows from and to SQLite: "
            f"{time.perf_counter() - start:.1f} s, {usage.ru_maxrss / 1024:.0f} MB"
        )


def main():
    parts = {"rate": rate, "soak": soak, "database": database}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"Default: all of {', '.join(parts)}.")
    parser.add_argument("--shared", type=Path, default=Path("../shared"))
    parser.add_argument("--round", type=int, default=1000, help="requests in a round of rate")
    parser.add_argument("--requests", type=int, default=100_000, help="requests in soak")
    parser.add_argument("--peer", nargs=2, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.peer:
        return peer(*arguments.peer)
    for name in arguments.parts or parts:
        with tempfile.TemporaryDirectory() as folder:
            parts[name](arguments, Path(folder))
    return None


if __name__ == "__main__":
    main()
