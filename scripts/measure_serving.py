#!/usr/bin/env python3
"""Loads `weft serve` on loopback with wrk, in requests of one row each from a CSV file.

race  beside MLServer on the model's ONNX export. This Python needs mlserver, httptools and
      onnxruntime. The model has one binary target, and columns of ids and numbers.
soak  a million requests, while MODEL and OTHER replace each other 20 times, and other clients
      stall or drop their connections. Every answer is checked.
"""

import argparse
import csv
import http.client
import json
import os
import random
import re
import shutil
import socket
import struct
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

ROUTE = "/v2/models/model/infer"
# Few enough for `weft predict` to round as it does for one.
ROWS = 31

WRK_SCRIPT = """
local requests, expected, turn = {}, {}, 0
wrong = 0
function init(arguments)
  for body in io.lines("bodies") do
    requests[#requests + 1] = wrk.format("POST", nil, {["Content-Type"] = "application/json"}, body)
  end
  if arguments[1] == "paced" then delay = function() return math.random(1, 9) end end
  if arguments[1] ~= "checked" then return end
  for body in io.lines("answers") do expected[body] = true end
  response = function(status, headers, body) if not expected[body] then wrong = wrong + 1 end end
end
function request()
  turn = turn % #requests + 1
  return requests[turn]
end
function setup(thread) only_thread = thread end
function done(summary, latency)
  local errors = summary.errors
  print(string.format('{"requests": %d, "rate": %f, "p50": %d, "p99": %d, "failed": %d}',
    summary.requests, 1e6 * summary.requests / summary.duration, latency:percentile(50),
    latency:percentile(99), only_thread:get("wrong") + errors.status + errors.connect + errors.read
    + errors.write + errors.timeout))
end
"""

MLSERVER_RUNTIME = """
import numpy, onnxruntime
from mlserver import MLModel
from mlserver.codecs import NumpyCodec, StringCodec
from mlserver.types import InferenceResponse

class Onnx(MLModel):
    async def load(self):
        onnxruntime.disable_telemetry_events()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        self.session = onnxruntime.InferenceSession("model.onnx", options)
        return True

    async def predict(self, request):
        feeds = {
            each.name: numpy.array(each.data.root, object if each.datatype == "BYTES" else "f4")
            for each in request.inputs
        }
        labels, probabilities = self.session.run(None, feeds)
        return InferenceResponse(model_name=self.name, outputs=[
            StringCodec.encode_output("prediction", labels.tolist(), use_bytes=False),
            NumpyCodec.encode_output("probabilities", probabilities)])
"""


def ask(port: int, path: str, body: str | None = None) -> str:
    connection = http.client.HTTPConnection("127.0.0.1", port, timeout=60)
    connection.request(
        "GET" if body is None else "POST", path, body, {"Content-Type": "application/json"}
    )
    response = connection.getresponse()
    text = response.read().decode()
    connection.close()
    if response.status != 200:
        raise OSError(f"{response.status}: {text}")
    return text


@contextmanager
def running(command: list[str], **more: Any) -> Iterator[subprocess.Popen[str]]:
    with subprocess.Popen(command, text=True, **more) as process:
        try:
            yield process
        finally:
            process.terminate()


def await_line(process: subprocess.Popen[str], pattern: str) -> re.Match[str]:
    assert process.stderr
    return next(found for line in process.stderr if (found := re.search(pattern, line)))


@contextmanager
def weft_server(weft: str) -> Iterator[tuple[subprocess.Popen[str], int]]:
    with running([weft, "serve", "model.weft", "--port", "0"], stderr=subprocess.PIPE) as server:
        yield server, int(await_line(server, r"on http://127\.0\.0\.1:(\d+)")[1])


@contextmanager
def mlserver(folder: Path, batch: int) -> Iterator[int]:
    """With its model in its own process, and neither logs nor metrics."""
    shutil.copy("model.onnx", folder)
    (folder / "runtime.py").write_text(MLSERVER_RUNTIME)
    settings = {"host": "127.0.0.1", "http_port": 0, "grpc_port": 0, "metrics_endpoint": None}
    settings |= {"parallel_workers": 0, "debug": False}
    (folder / "settings.json").write_text(json.dumps(settings))
    model = {"name": "model", "implementation": "runtime.Onnx"}
    batching = {"max_batch_size": batch, "max_batch_time": 0.002} if batch > 1 else {}
    (folder / "model-settings.json").write_text(json.dumps(model | batching))
    command = [str(Path(sys.executable).with_name("mlserver")), "start", "."]
    with running(command, cwd=folder, stderr=subprocess.PIPE, stdout=subprocess.DEVNULL) as server:
        port = int(await_line(server, r"Uvicorn running on http://127\.0\.0\.1:(\d+)")[1])
        for _ in range(600):
            with suppress(OSError):
                ask(port, "/v2/models/model/ready")
                break
            time.sleep(0.1)
        yield port


def write_bodies(port: int) -> list[str]:
    inputs = json.loads(ask(port, "/v2/models/model"))["inputs"]

    def tensor(about: dict[str, Any], row: dict[str, str]) -> dict[str, Any]:
        name, datatype = about["name"], about["datatype"]
        value = row[name] if datatype == "BYTES" else float(row[name])
        return {"name": name, "datatype": datatype, "shape": [1], "data": [value]}

    bodies = [
        json.dumps({"id": str(index), "inputs": [tensor(about, row) for about in inputs]})
        for index, row in enumerate(csv.DictReader(Path("rows.csv").read_text().splitlines()))
    ]
    Path("bodies").write_text("\n".join(bodies))
    return bodies


def checked_answers(weft: str, port: int, bodies: list[str], tolerance: float = 0) -> list[str]:
    printed = subprocess.check_output([weft, "predict", "model.weft", "rows.csv"], text=True)
    answers = [ask(port, ROUTE, body) for body in bodies]
    for answer, row in zip(answers, list(csv.reader(printed.splitlines()))[1:], strict=True):
        labels, probabilities = (output["data"] for output in json.loads(answer)["outputs"])
        if labels != row[:1] or abs(probabilities[1] - float(row[2])) > tolerance:
            sys.exit(f"{answer} is not what `weft predict` gives: {row}")
    return answers


def wrk(port: int, connections: int, seconds: int, mode: str = "") -> dict[str, float]:
    command = ["wrk", "-t1", f"-c{connections}", f"-d{seconds}s", "--timeout=60s", "-s", "wrk.lua"]
    output = subprocess.check_output([*command, f"http://127.0.0.1:{port}{ROUTE}", mode], text=True)
    result: dict[str, float] = json.loads(output.splitlines()[-1])
    if result["failed"]:
        sys.exit(f"{result['failed']} requests failed or got a wrong answer\n{output}")
    return result


def race(weft: str, seconds: int) -> None:
    def measure(name: str, port: int, connections: int, mode: str = "") -> float:
        result = wrk(port, connections, seconds, mode)
        print(
            f"{name:<24}{connections:>4} connections {result['rate']:>7.0f} requests/s"
            f"  p50 {result['p50'] / 1000:.3f} ms  p99 {result['p99'] / 1000:.3f} ms"
        )
        return result["rate"]

    subprocess.run(
        [weft, "export", "model.weft", "--out", "model.onnx"], check=True, capture_output=True
    )
    with weft_server(weft) as (_, port):
        bodies = write_bodies(port)
        checked_answers(weft, port, bodies)
        peak = measure("Weft", port, 64)
        for connections in range(1, 64):
            if measure("Weft", port, connections) >= peak / 2:
                break
        # wrk's timers tick each millisecond. A connection waits for 5 on average, and then 1 more.
        measure("Weft, in bursts", port, round(peak / 2 * 0.006), "paced")
    peer = 0.0
    for batch, connections in (1, 1), (1, 64), (32, 64):
        with tempfile.TemporaryDirectory(dir=".") as folder, mlserver(Path(folder), batch) as port:
            checked_answers(weft, port, bodies, 1e-5)
            peer = max(peer, measure(f"MLServer, batches of {batch}", port, connections))
    print(f"Weft answers {peak / peer:.1f} times as many")


def misbehave(port: int, body: str, done: threading.Event, counts: dict[str, int]) -> None:
    """Sends a byte at a time on 50 connections, and drops others at any point of a request."""
    request = f"POST {ROUTE} HTTP/1.1\r\nContent-Length: {len(body)}\r\n\r\n{body}".encode()
    draw = random.Random(1)
    with ExitStack() as stack:
        slow = [
            stack.enter_context(socket.create_connection(("127.0.0.1", port))) for _ in range(50)
        ]
        for sent in range(10**6):
            if done.wait(0.005):
                return
            slow[sent % 50].send(request[sent // 50 % len(request) :][:1])
            with socket.create_connection(("127.0.0.1", port)) as dropped:
                dropped.setsockopt(
                    socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", sent % 2, 0)
                )
                dropped.send(request[: draw.randrange(2 * len(request))])
            counts["dropped"] += 1


def soak(weft: str, models: list[Path]) -> None:
    requests, reloads = 1_000_000, 20
    with weft_server(weft) as (server, port):

        def replace_model(turn: int) -> None:
            shutil.copy(models[turn % 2], "draft")
            os.rename("draft", "model.weft")
            await_line(server, "loaded the new model")

        def resident_mib() -> float:
            pages = int(Path(f"/proc/{server.pid}/statm").read_text().split()[1])
            return pages * os.sysconf("SC_PAGE_SIZE") / 2**20

        bodies = write_bodies(port)
        answers = checked_answers(weft, port, bodies)
        replace_model(1)
        Path("answers").write_text("\n".join(answers + checked_answers(weft, port, bodies)))
        done, counts = threading.Event(), {"requests": 0, "dropped": 0}
        memory: list[float] = []
        with ThreadPoolExecutor() as pool:
            misbehaving = pool.submit(misbehave, port, bodies[0], done, counts)
            try:
                while (counts["requests"] < requests or len(memory) < reloads) and len(
                    memory
                ) < 600:
                    load = pool.submit(wrk, port, 64, 1, "checked")
                    time.sleep(0.3)
                    replace_model(len(memory))
                    counts["requests"] += int(load.result()["requests"])
                    memory.append(resident_mib())
            finally:
                done.set()
            misbehaving.result()
        print("{requests} right answers, {dropped} dropped connections".format(**counts))
        print(
            f"resident MiB after each of {len(memory)} reloads:",
            *(f"{each:.1f}" for each in memory),
        )
        if counts["requests"] < requests or max(memory) > 1.2 * max(memory[:4]):
            sys.exit("it answered too few, or its memory grew")
    if server.returncode != 0:
        sys.exit(f"SIGTERM gave the status {server.returncode}")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("work", choices=["race", "soak"])
    for name in "weft", "rows", "model":
        parser.add_argument(name, type=lambda path: Path(path).absolute())
    parser.add_argument("other", type=lambda path: Path(path).absolute(), nargs="?")
    parser.add_argument("--seconds", type=int, default=5, help="of each of a race's loads")
    given = parser.parse_args()
    if given.work == "soak" and not given.other:
        parser.error("a soak needs a second model")
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        shutil.copy(given.model, "model.weft")
        Path("rows.csv").write_text("".join(given.rows.read_text().splitlines(True)[: 1 + ROWS]))
        Path("wrk.lua").write_text(WRK_SCRIPT)
        if given.work == "race":
            race(str(given.weft), given.seconds)
        else:
            soak(str(given.weft), [given.model, given.other])


if __name__ == "__main__":
    main()
