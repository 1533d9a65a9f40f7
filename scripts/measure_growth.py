#!/usr/bin/env python3
"""Prints the CPU time and peak memory of commands, at a usual size and at ten times it.

Usage: scripts/measure_growth.py WEFT [JOB...]

A job is the name of a function below. Those on Parquet need pyarrow.
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterable, Iterator

TRAIN = "train t.csv --target y --validation 0 --max-steps 1 --out m"
Figures = Iterator[tuple[str, str]]


def write(path: str, header: str, rows: Iterable[str]) -> None:
    with open(path, "w") as file:
        file.writelines(f"{line}\n" for part in ([header], rows) for line in part)


def run(command: str) -> str:
    process = subprocess.Popen(
        [WEFT, *command.split()], stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True
    )
    messages = list(process.stderr or ())
    _, process.returncode, used = os.wait4(process.pid, 0)
    if process.returncode != 0:
        sys.exit(f"weft {command}: {messages[-1:]}")
    return f"{used.ru_utime + used.ru_stime:.2f} s, {used.ru_maxrss * 1024 / 1e6:.0f} MB"


def many_classes(times: int) -> Figures:
    write("t.csv", "y,item", (f"k{i % 20_000},i{i % 100}" for i in range(60_000)))
    write("new.csv", "y,item", (f"k{i},i{i % 100}" for i in range(1000 * times)))
    run(TRAIN)
    yield "`predict`, 1,000 rows of 20,000 classes", run("predict m new.csv")
    yield "`eval`, the same", run("eval m new.csv")


def many_rows(times: int) -> Figures:
    rows = (f"{i % 3 % 2},u{i % 5003},{i % 997}" for i in range(100_000))
    write("t.csv", "y,user,x", rows)
    run(TRAIN)
    yield "`eval`, 1M rows of two classes", run("eval m" + " t.csv" * 10 * times)


def ids_and_classes(times: int) -> Figures:
    ids = 30_000 * times
    write("t.csv", "y,user", (f"k{i % 20_000},u{i % ids}" for i in range(900_000)))
    yield "`train`, a step of the default model, 30,000 ids and 20,000 classes", run(TRAIN)


def many_columns(times: int) -> Figures:
    columns = range(1000 * times)
    rows = (f"{i % 2}," + ",".join("abc"[(i + j) % 3] for j in columns) for i in range(40))
    write("t.csv", "y," + ",".join(f"c{j}" for j in columns), rows)
    run(f"{TRAIN} --hidden 4")
    yield "`export`, 1,000 id columns", run("export m --out m.onnx")


def many_ids(times: int) -> Figures:
    write("t.csv", "y,user", (f"{i % 2},u{i}" for i in range(500_000 * times)))
    write("new.csv", "user", ["u1"])
    run(f"{TRAIN} --categorical user --min-count 1 --optimizer sgd --average 0")
    yield "`predict`, a row, 500,000 ids", run("predict m new.csv")
    yield "`neighbors`, the same", run("neighbors m user u1")
    yield "`embeddings`, the same", run("embeddings m user --out v.npy")


def many_groups(times: int) -> Figures:
    rows = (f"l{i % 200}|l{i * 7 % 199},s{i % 50},g{i % (500 * times)}" for i in range(10_000))
    write("t.csv", "y,shop,group", rows)
    run(f"{TRAIN} --model linear --ignore group")
    yield "`eval --by`, 500 groups and 200 labels", run("eval m t.csv --by group")
    yield "`eval --by`, 10,000 rows in 50 groups", run("eval m --by shop" + " t.csv" * times)


def many_targets(times: int) -> Figures:
    names = ",".join(f"y{j}" for j in range(100 * times))
    cells = (",".join(str(i * j % 7 % 2) for j in range(1, 700 * times, 7)) for i in range(4000))
    write("t.csv", f"{names},shop", (f"{row},s{i % 50}" for i, row in enumerate(cells)))
    run(f"{TRAIN.replace(' y ', f' {names} ')} --model linear")
    yield "`eval --report`, 100 targets", run("eval m t.csv --json --report r.html")


def report_columns(times: int) -> Figures:
    columns = range(50 * times)
    rows = (f"{i % 2}," + ",".join("abcde"[i // (j + 1) % 5] for j in columns) for i in range(2000))
    write("t.csv", "y," + ",".join(f"v{j}" for j in columns), rows)
    run(f"{TRAIN} --hidden 16 --embedding-size 4")
    yield "`eval --report`, 50 columns", run("eval m t.csv --report r.html")


def train_on_users() -> None:
    write("t.csv", "y,user", (f"{i % 2},u{i % 100}" for i in range(1000)))
    run(TRAIN)


def write_parquet(columns: str, how: str = "") -> None:
    """In a process of its own, since a child's peak memory starts at its parent's."""
    imports = "import pyarrow as pa, pyarrow.parquet as pq"
    code = f"{imports}; pq.write_table(pa.table({columns}), 'new.parquet', {how})"
    subprocess.run([sys.executable, "-c", code], check=True)


def parquet_dictionary(times: int) -> Figures:
    train_on_users()
    users = f"pa.array(['u%09d' % i for i in range({200_000 * times})])"
    write_parquet(f"dict(user={users}.dictionary_encode())")
    yield "`predict`, a Parquet dictionary of 200,000 ids", run("predict m new.parquet")


def delta_text(times: int) -> Figures:
    train_on_users()
    users = f"['u1'] * 50_000 + ['x' * 100_000] * {1000 * times}"
    write_parquet(f"dict(user={users})", "use_dictionary=False, column_encoding='DELTA_BYTE_ARRAY'")
    yield "`predict`, 1,000 long Parquet cells that differ in no byte", run("predict m new.parquet")


def unused_column(times: int) -> Figures:
    train_on_users()
    pages = f"pa.DictionaryArray.from_arrays([0, 1] * 10_000, [c * {4000 * times} for c in 'ab'])"
    write_parquet(f"dict(user=['u1'] * 20_000, page={pages})")
    yield "`predict`, 4,000 bytes in each unused Parquet cell", run("predict m new.parquet")


def json_keys(times: int) -> Figures:
    train_on_users()
    rows = (json.dumps({"user": "u1", "basket": {f"sku{i}": 1}}) for i in range(20_000 * times))
    write("new.jsonl", '{"user": "u1"}', rows)
    yield "`predict`, 20,000 JSON rows with a key of their own", run("predict m new.jsonl")


JOBS = [many_classes, many_rows, ids_and_classes, many_columns, many_ids, many_groups, many_targets]
JOBS += [report_columns, parquet_dictionary, delta_text, unused_column, json_keys]
chosen = [job for job in JOBS if job.__name__ in sys.argv[2:]]
if len(sys.argv) != 2 + len(chosen):
    sys.exit(__doc__)
WEFT = os.path.abspath(shutil.which(sys.argv[1]) or sys.argv[1])
os.environ["WEFT_BACKEND"] = "cpu"
with tempfile.TemporaryDirectory() as folder:
    os.chdir(folder)
    for job in chosen or JOBS:
        for (name, usual), (_, larger) in zip(list(job(1)), job(10), strict=True):
            print(f"| {name} | {usual} | {larger} |", flush=True)
