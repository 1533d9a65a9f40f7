"""`weft serve`, through plain sockets on loopback. scripts/check-serving has the real clients."""

import csv
import http.client
import json
import random
import re
import select
import signal
import socket
import struct
import threading
from concurrent.futures import ThreadPoolExecutor

from tool import ONE_NETWORK, ToolTest

SMALL = ["--hidden", 8, "--epochs", 2, "--threads", 1, *ONE_NETWORK]
COLUMNS = ["--dates", "day", "--multi-valued", "tags"]
ROW = {"user": "u1", "price": 2.5, "day": "2024-03-05", "tags": ["a", "b"]}
TRAINED = {}


def draw_row(draw):
    return {
        "user": f"u{draw.randrange(20)}",
        "price": round(draw.uniform(0, 9), 3),
        "day": f"2024-{draw.randint(1, 12):02}-{draw.randint(1, 28):02}",
        "tags": draw.sample("abcd", draw.randint(1, 3)),
    }


def tensor(name, datatype, shape, data):
    return {"name": name, "datatype": datatype, "shape": shape, "data": data}


def texts_packed(texts):
    return b"".join(struct.pack("<I", len(text)) + text for text in texts)


class ServerTest(ToolTest):
    def setUp(self):
        super().setUp()
        if not TRAINED:
            self.train_models()
        for name, content in TRAINED.items():
            (self.folder / name).write_bytes(content)

    def train_models(self):
        draw = random.Random(1)
        rows = [draw_row(draw) for _ in range(400)]
        for row in rows:
            row |= {"bought": 'y"es' if row["price"] < 4 else "no", "spent": 3 * row["price"]}
            row["kinds"] = draw.sample("xyz", 2)
        self.write_lines("rows.jsonl", rows)
        train = ["train", "rows.jsonl", *SMALL, *COLUMNS]
        for name, seed in ("shop.weft", 1), ("newer", 2):
            self.weft(
                *train,
                "--target",
                "bought",
                "--ignore",
                "spent,kinds",
                "--seed",
                seed,
                "--out",
                name,
            )
        quantiles = ["--loss", "spent=quantile:0.1,0.9"]
        self.weft(*train, "--target", "bought,spent,kinds", *quantiles, "--out", "many ways.weft")
        log = [
            {"user": f"u{u}", "film": f"i{i}"} for u in range(30) for i in draw.sample(range(20), 4)
        ]
        self.write_lines("log.jsonl", log)
        self.write_lines("films.jsonl", [{"film": f"i{i}", "price": i + 0.5} for i in range(20)])
        rank = ["--task", "ranking", "--user", "user", "--item", "film", "--items", "films.jsonl"]
        self.weft(
            "train", "log.jsonl", *rank, "--epochs", 2, "--validation", 0, "--out", "films.weft"
        )
        TRAINED.update(self.files())

    def write_lines(self, name, rows):
        (self.folder / name).write_text("".join(json.dumps(row) + "\n" for row in rows))

    def serve(self, *arguments):
        self.server = self.start("serve", *arguments, "--port", 0)
        for stream in self.server.stdin, self.server.stdout, self.server.stderr:
            self.addCleanup(stream.close)
        self.addCleanup(self.server.wait)
        self.addCleanup(self.server.kill)
        self.port = int(self.await_log(r"on http://127\.0\.0\.1:(\d+)")[1])

    def await_log(self, pattern):
        lines = []
        for line in self.server.stderr:
            if found := re.search(pattern, line):
                return found
            lines.append(line)
        self.fail(lines)

    def connect(self):
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=120)
        self.addCleanup(connection.close)
        return connection

    def ask(self, path, body=None, headers=None, connection=None):
        own = connection or self.connect()
        body = json.dumps(body) if isinstance(body, dict) else body
        own.request("GET" if body is None else "POST", path, body, headers or {})
        response = own.getresponse()
        response.content = response.read()
        if connection is None:
            own.close()
        return response

    def answer(self, *request, **more):
        response = self.ask(*request, **more)
        self.assertEqual(response.status, 200, response.content)
        return json.loads(response.content)

    def assert_error(self, status, cause, *request, **more):
        response = self.ask(*request, **more)
        self.assertEqual(response.status, status, response.content)
        self.assertIn(cause, json.loads(response.content)["error"])

    def send(self, data):
        raw = socket.create_connection(("127.0.0.1", self.port), timeout=120)
        self.addCleanup(raw.close)
        raw.sendall(data)
        return raw

    def reply_on(self, raw):
        response = http.client.HTTPResponse(raw)
        response.begin()
        return response.status, json.loads(response.read())

    def printed(self, *command, texts=("prediction", "user", "item", "id")):
        return [
            {key: cell if key.split(".")[-1] in texts else float(cell) for key, cell in row.items()}
            for row in csv.DictReader(self.weft(*command)[0].splitlines())
        ]

    def predicted(self, model, rows):
        self.write_lines("new.jsonl", rows)
        return self.printed("predict", model, "new.jsonl")


class RowsTest(ServerTest):
    def test_rows_give_exactly_what_predict_gives(self):
        self.serve("shop.weft", "many ways.weft")
        draw = random.Random(2)
        odd = [
            ROW | {"user": "someone new", "price": None, "tags": [], "unused": {"a": [1]}},
            ROW | {"price": "1e3", "day": 1709600000, "tags": "a|zz"},
            {"price": float("nan"), "user": " u2 "},
        ]
        shouted = [{key.upper(): value for key, value in ROW.items()}]
        doubtful = [ROW | {"day": "25/03/2024", "price": "1.234,5"}]
        for model, path in ("shop.weft", "shop"), ("many ways.weft", "many%20ways"):
            for rows in [ROW], odd, shouted, doubtful, [draw_row(draw) for _ in range(300)]:
                answer = self.answer(f"/models/{path}/predict", {"rows": rows})
                self.assertEqual(answer["rows"], self.predicted(model, rows))
        self.assertEqual(self.answer("/models/shop/predict", {"rows": []}), {"rows": []})
        self.assert_error(400, "name one of the models", "/predict", {"rows": [ROW]})

    def test_text_and_vectors(self):
        draw = random.Random(4)
        words = [
            "the",
            "food",
            "was",
            "cold",
            "très",
            "bon",
            "slow",
            "service",
            "great",
            "美味しい",
        ]
        rows = [
            {"review": " ".join(draw.choices(words, k=6)), "vector": [draw.random() for _ in "xyz"]}
            for _ in range(200)
        ]
        self.write_lines("texts.jsonl", [row | {"y": sum(row["vector"])} for row in rows])
        self.weft("train", "texts.jsonl", "--target", "y", "--text", "review", *SMALL, "--out", "t")
        self.serve("t")
        ports = [(p["datatype"], p["shape"]) for p in self.answer("/v2/models/t")["inputs"]]
        self.assertEqual(ports, [("BYTES", [-1]), ("FP32", [-1, 3])])
        rows = [rows[0], {"review": "", "vector": None}, {"review": "?!", "vector": [1, None, 0]}]
        self.write_lines("new.jsonl", rows)
        expected = [float(line) for line in self.weft("predict", "t", "new.jsonl")[0].split()[1:]]
        answer = self.answer("/predict", {"rows": rows})
        self.assertEqual([row["prediction"] for row in answer["rows"]], expected)
        inputs = [
            tensor("review", "BYTES", [3], [row["review"] for row in rows]),
            tensor("vector", "FP64", [3, 3], [row["vector"] or [None] * 3 for row in rows]),
        ]
        data = self.answer("/v2/models/t/infer", {"inputs": inputs})["outputs"][0]["data"]
        self.assertEqual([float(f"{value:.10g}") for value in data], expected)
        short = {"rows": [rows[0], {"vector": [1, 2]}]}
        self.assert_error(400, "row 2: the vector in column 'vector'", "/predict", short)

    def test_bad_requests_name_their_cause(self):
        self.serve("shop.weft", "--max-rows", 3)
        for status, cause, body in [
            (
                400,
                "row 2, column 'price': 'cheap' is not a number",
                [ROW, ROW | {"price": "cheap"}],
            ),
            (400, "row 1, column 'day': 'soon\\x1b' is not a date", [ROW | {"day": "soon\x1b"}]),
            (400, "row 1, column 'user'", [ROW | {"user": ["u1", "u2"]}]),
            (400, "row 1, column 'user'", [ROW | {"user": {"id": 1}}]),
            (400, "no row has the column 'price'", [{"user": "u1", "day": None, "tags": None}]),
            (400, "must be an object", [3]),
            (413, "limit of 3", [ROW] * 4),
        ]:
            self.assert_error(status, cause, "/predict", {"rows": body})
        for body in b"", b'{"rows": [', b'{"rows": []} 1', b'{"rows": [{"a": 1x}]}', b'{"\xff": 1}':
            self.assert_error(400, "not valid JSON", "/predict", body)
        self.assert_error(400, "nesting", "/predict", '{"rows":' + "[" * 9999 + "]" * 9999 + "}")
        self.assert_error(405, "POST", "/predict")
        self.assert_error(404, "a recommender", "/recommend", {"rows": []})
        self.assert_error(404, "no model '../shop.weft'", "/v2/models/..%2Fshop.weft")
        self.assert_error(415, "compressed", "/predict", b"x", {"Content-Encoding": "gzip"})

    def test_a_recommender_gives_what_its_commands_give(self):
        self.serve("films.weft", "shop.weft")
        self.write_lines("no.jsonl", [{"film": "i1"}, {"film": "i2"}])
        rows = [{"user": "u1", "exclude": ["i2"]}, {"history": ["i3", "i4"], "exclude": ["i2"]}]
        rules = {"top": 3, "where": ["price<9"], "exclude": ["i1"]}
        flags = ["--top", 3, "--where", "price<9", "--exclude", "no.jsonl"]
        expected = [
            {"row": row} | line
            for row, who in ((1, ["--for", "u1"]), (2, ["--history", "i3,i4"]))
            for line in self.printed("recommend", "films.weft", *who, *flags)
        ]
        self.assertEqual(self.answer("/recommend", {"rows": rows} | rules)["rows"], expected)
        nearest = self.printed("neighbors", "films.weft", "film", "i5", "--count", 4)
        answer = self.answer("/neighbors", {"rows": [{"film": "i5"}], "count": 4})
        self.assertEqual(answer["rows"], [{"row": 1} | line for line in nearest])

        inputs = [
            tensor("user", "BYTES", [1], ["u1"]),
            tensor("candidates", "BYTES", [1, 2], ["i7", ""]),
        ]
        body = {"inputs": inputs, "parameters": {"top": 2, "keep_seen": True}}
        items, scores = self.answer("/v2/models/films/infer", body)["outputs"]
        self.assertEqual((items["data"], scores["shape"]), (["i7", ""], [1, 2]))
        self.assert_error(
            413, "answer", "/recommend", {"rows": [{"user": "u" * 4_000_000}], "top": 20}
        )
        self.assert_error(400, "'item'", "/recommend", {"rows": [{"item": "i1"}]})
        self.assert_error(400, "'exlude'", "/recommend", {"rows": [{"exlude": ["i1"]}]})
        self.assert_error(400, "'colour=red'", "/recommend", {"rows": [{}], "where": "colour=red"})
        self.assert_error(
            400, "'nothing' has no vector", "/neighbors", {"rows": [{"item": "nothing"}]}
        )

    def test_the_openapi_document_has_every_route(self):
        self.serve("films.weft", "shop.weft")
        paths = self.answer("/openapi.json")["paths"]
        self.assertLessEqual({"/predict", "/recommend", "/neighbors"}, set(paths))
        for path, methods in paths.items():
            path = path.replace("{model}", "shop" if "predict" in path else "films")
            body = {"inputs": [tensor("user", "BYTES", [0], [])]} if "v2" in path else {"rows": []}
            self.assertEqual(self.ask(path, body if "post" in methods else None).status, 200, path)


class TensorsTest(ServerTest):
    def setUp(self):
        super().setUp()
        self.serve("shop.weft", "many ways.weft")
        self.rows = [ROW, ROW | {"user": "u2", "price": 7, "tags": ["c"]}]
        self.inputs = [
            tensor("user", "BYTES", [2], ["u1", "u2"]),
            tensor("day", "BYTES", [2, 1], [ROW["day"]] * 2),
            tensor("tags", "BYTES", [2, 2], [["a", "b"], ["c", ""]]),
            tensor("price", "FP64", [2], [2.5, 7]),
        ]

    def test_outputs_are_named_as_in_onnx(self):
        path = "/v2/models/many%20ways"
        exported = self.weft("export", "many ways.weft", "--out", "onnx")[1]
        about = self.answer(path)
        for side in "input", "output":
            names = re.findall(rf"^{side} +([\w.]+)", exported, re.M)
            self.assertEqual([port["name"] for port in about[side + "s"]], names)
        answer = self.answer(path + "/versions/1/infer", {"id": "a\n", "inputs": self.inputs})
        self.assertEqual(answer["id"], "a\n")
        data = {output["name"]: output["data"] for output in answer["outputs"]}
        first, second = self.predicted("many ways.weft", self.rows)
        self.assertEqual(
            data["bought.prediction"], [r["bought.prediction"] for r in (first, second)]
        )
        self.assertAlmostEqual(data["spent.quantiles"][3], second["spent.q_0.9"])
        self.assertEqual(
            data["kinds.prediction"], [int(p > 0.5) for p in data["kinds.probabilities"]]
        )

    def test_binary_tensors_of_any_numeric_type(self):
        rows = [row | {"price": price} for row, price in zip(self.rows, (2, 7), strict=True)]
        expected = self.predicted("shop.weft", rows)
        types = {"FP16": "e", "FP32": "f", "FP64": "d", "INT8": "b", "UINT16": "H", "INT64": "q"}
        for datatype, code in types.items():
            parts = {"unused": b"123", "user": texts_packed([b"u1", b"u2"])}
            parts["price"] = struct.pack(f"<2{code}", 2, 7)
            inputs = [
                {"name": name, "datatype": datatype if name == "price" else "BYTES", "shape": [2]}
                | {"parameters": {"binary_data_size": len(part)}}
                for name, part in parts.items()
            ]
            head = {"inputs": inputs + self.inputs[1:3], "parameters": {"binary_data_output": True}}
            text = json.dumps(head).encode()
            size = "Inference-Header-Content-Length"
            body = text + b"".join(parts.values())
            response = self.ask("/v2/models/shop/infer", body, {size: len(text)})
            binary = texts_packed([row["prediction"].encode() for row in expected])
            binary += struct.pack("<4f", *(p for row in expected for p in list(row.values())[1:]))
            self.assertEqual(response.content[int(response.headers[size]) :], binary)
        for cause, damaged in ("cut short", body[:-1]), ("no input", body + b"x"), (size, b"{}"):
            self.assert_error(400, cause, "/v2/models/shop/infer", damaged, {size: len(text)})

    def test_bad_tensors_are_named(self):
        for cause, price in [
            ("'price': its data has fewer", tensor("price", "FP32", [2], [1])),
            ("'price': its data has more", tensor("price", "FP32", [2], [1, 2, 3])),
            ("'price': its rows are 1", tensor("price", "FP32", [1], [1])),
            ("'price': its shape", tensor("price", "FP32", [2, -1], [1, 2])),
            ("'FP8' is no datatype", tensor("price", "FP8", [2], [1, 2])),
            ("row 2, column 'price'", tensor("price", "BYTES", [2], ["1", "two"])),
            ("column 'price'", tensor("prize", "FP32", [2], [1, 2])),
        ]:
            self.assert_error(
                400, cause, "/v2/models/shop/infer", {"inputs": [*self.inputs[:3], price]}
            )


class RunningTest(ServerTest):
    BODY = json.dumps({"rows": [ROW]}).encode()
    HEAD = b"POST /predict HTTP/1.1\r\nHost: localhost\r\nContent-Length: %d\r\n" % len(BODY)

    def test_only_loopback_is_open_without_a_token(self):
        self.assert_refused("--token-file", "serve", "absent", "--host", "0.0.0.0")
        self.serve("shop.weft")
        self.assert_error(403, "Host", "/v2", headers={"Host": "rebound.example:80"})
        self.assert_refused("cannot listen", "serve", "shop.weft", "--port", self.port)
        (self.folder / "token").write_text("sesame\n")
        self.serve("shop.weft", "--token-file", "token")
        for wrong in "", "Bearer ", "Bearer sesam", "Bearer sesamesesame", "Basic sesame":
            self.assert_error(401, "Bearer", "/metrics", headers={"Authorization": wrong})
        self.answer("/predict", self.BODY, {"Authorization": "Bearer sesame"})
        self.assertEqual(self.answer("/v2/health/ready"), {"ready": True})

    def test_limits_give_a_json_error(self):
        self.serve("shop.weft", "--max-body", 1000, "--idle-timeout", 0.3)
        self.assert_error(413, "--max-body", "/predict", b" " * 3_000_000)
        self.assert_error(413, "--max-body", "/predict", iter([b" " * 600] * 2))
        self.assert_error(431, "headers", "/v2", headers={"X": "x" * 20_000})
        self.assertEqual(self.reply_on(self.send(b"hello\r\n\r\n"))[0], 400)
        slow, idle = self.send(self.HEAD + b"\r\n{"), self.send(b"")
        self.assertEqual(self.reply_on(slow)[0], 408)
        self.assertEqual(idle.recv(1), b"")
        self.serve("shop.weft", "--max-body", 20_000, "--threads", 1)
        head = b"POST /predict HTTP/1.1\r\nContent-Length: 20000\r\n\r\n"
        stalled = [self.send(head + b" " * 19_000) for _ in range(20)]
        refused = select.select(stalled, [], [], 120)[0][0]
        self.assertEqual(self.reply_on(refused)[0], 503)
        self.answer("/predict", self.BODY)
        self.serve("shop.weft", "--max-connections", 1)
        held = self.connect()
        self.answer("/v2", connection=held)
        self.assert_error(503, "--max-connections", "/v2")
        self.answer("/predict", iter([self.BODY[:9], self.BODY[9:]]), connection=held)

    def test_requests_that_wait_together_are_batched_or_refused(self):
        self.serve("shop.weft", "films.weft", "--threads", 1, "--max-queue", 1)
        draw = random.Random(3)
        rows = [draw_row(draw) for _ in range(40)] + [ROW | {"price": "bad"}]
        alone = [self.ask("/predict", {"rows": [row]}).content for row in rows]
        connections = [self.connect() for _ in rows]

        def at_once(path, rows):
            for connection in connections:
                self.answer("/v2", connection=connection)
            self.server.send_signal(signal.SIGSTOP)
            for connection, row in zip(connections, rows, strict=True):
                connection.request("POST", path, json.dumps({"rows": row}).encode())
            self.server.send_signal(signal.SIGCONT)
            return [connection.getresponse().read() for connection in connections]

        self.assertEqual(at_once("/predict", [[row] for row in rows]), alone)
        metrics = self.ask("/metrics").content.decode()
        self.assertLess(int(re.search(r'weft_batches_total{model="shop"} (\d+)', metrics)[1]), 60)
        answers = at_once("/recommend", [[{"user": "u1"}] * 500] * len(rows))
        self.assertEqual({b"--max-queue" in answer for answer in answers}, {True, False})

    def test_a_new_model_is_swapped_in_and_a_damaged_one_is_not(self):
        old, new = (self.predicted(model, [ROW]) for model in ("shop.weft", "newer"))
        self.assertNotEqual(old, new)
        self.serve("shop.weft")
        done = threading.Event()

        def keep_asking():
            connection = self.connect()
            while not done.wait(0.002):
                answer = self.answer("/predict", self.BODY, connection=connection)
                self.assertIn(answer["rows"], (old, new))

        with ThreadPoolExecutor() as pool:
            asking = pool.submit(keep_asking)
            try:
                for content, told, expected in [
                    (TRAINED["newer"][:-9], "old model goes on", old),
                    (TRAINED["newer"], "loaded the new", new),
                    (TRAINED["films.weft"], "cannot replace", new),
                    (TRAINED["shop.weft"], "loaded the new", old),
                ]:
                    (self.folder / "draft").write_bytes(content)
                    (self.folder / "draft").rename(self.folder / "shop.weft")
                    self.await_log(told)
                    self.assertEqual(self.answer("/predict", self.BODY)["rows"], expected)
            finally:
                done.set()
            asking.result()

    def test_the_items_columns_are_reloaded_too(self):
        def put_in_stock(film):
            self.write_lines(
                "draft", [{"film": f"i{i}", "stock": int(i == film)} for i in range(20)]
            )
            (self.folder / "draft").rename(self.folder / "stock")

        def offered():
            answer = self.answer("/recommend", {"rows": [{}], "where": "stock>0"})
            return [row["item"] for row in answer["rows"]]

        put_in_stock(3)
        self.serve("films.weft", "--items", "stock")
        self.assertEqual(offered(), ["i3"])
        put_in_stock(4)
        self.await_log("loaded the new")
        self.assertEqual(offered(), ["i4"])

    def test_sigterm_finishes_the_request_in_hand(self):
        self.serve("shop.weft")
        idle, busy = self.send(b""), self.send(self.HEAD + b"Expect: 100-continue\r\n\r\n")
        self.assertEqual(busy.recv(99), b"HTTP/1.1 100 Continue\r\n\r\n")
        self.server.terminate()
        self.assertEqual(idle.recv(1), b"")
        busy.sendall(self.BODY)
        status, answer = self.reply_on(busy)
        self.assertEqual((status, len(answer["rows"])), (200, 1))
        busy.close()
        self.assertEqual(self.server.wait(), 0)

    def test_metrics_count_requests_and_unseen_ids(self):
        (self.folder / 'a"b.weft').write_bytes(TRAINED["shop.weft"])
        self.serve('a"b.weft')
        self.answer("/predict", {"rows": [ROW, ROW | {"user": "new", "tags": ["a", "y", "z"]}]})
        self.ask("/predict", b"{")
        lines = self.ask("/metrics").content.decode().splitlines()
        for line in [
            'weft_requests_total{%s,route="predict",code="200"} 1',
            'weft_requests_total{%s,route="predict",code="400"} 1',
            "weft_rows_total{%s} 2",
            'weft_unseen_ids_total{%s,column="user"} 1',
            'weft_unseen_ids_total{%s,column="tags"} 2',
            'weft_request_duration_seconds_bucket{%s,route="predict",le="+Inf"} 1',
        ]:
            self.assertIn(line % r'model="a\"b"', lines)
