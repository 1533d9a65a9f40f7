"""Several OpenCL devices, and tables larger than one, on PoCL."""

import json
import os
import random
import unittest

from tool import ONE_NETWORK, ToolTest

RUN = ["train", "wide.csv", "--target", "bought", "--hidden", 8, "--embedding-size", 64]
RUN += ["--batch-size", 256, "--epochs", 2, "--patience", 0, "--threads", 1, *ONE_NETWORK]
RUN += ["--min-count", 1, "--optimizer", "adagrad", "--average", 1]
RANKING = ["train", "wide.csv", "--task", "ranking", "--user", "item", "--item", "user"]
RANKING += ["--epochs", 1, "--lr", 0.05, "--temperature", 0.5, "--recency", 0, "--negatives", 32]
RANKING += ["--batch-size", 8, "--embedding-size", 256, "--threads", 1]
# The tables of RUN take about 1 MB, and three times that in training.
SMALL = {"WEFT_DEVICE_MEMORY": "1500000"}


class DevicesTest(ToolTest):
    def setUp(self):
        super().setUp()
        probe = self.start("devices", backend="opencl")
        probe.communicate()
        if probe.returncode != 0:
            self.assertNotIn("opencl", os.environ.get("WEFT_REQUIRE_BACKENDS", ""))
            raise unittest.SkipTest("no OpenCL device")
        draw = random.Random(1)
        users = [*range(4000), *(int(4000 ** draw.random()) for _ in range(2000))]
        rows = ((user, draw.randrange(300)) for user in users)
        lines = (f"u{user},i{item},{(user + item // 100) % 3 == 0}\n" for user, item in rows)
        (self.folder / "wide.csv").write_text("user,item,bought\n" + "".join(lines))

    def on(self, backend, *arguments, status=0, **variables):
        three = "pthread pthread pthread"
        process = self.start(*arguments, backend=backend, POCL_DEVICES=three, **variables)
        output, messages = process.communicate()
        self.assertEqual(min(process.returncode, 1), status, messages)
        return output, messages

    def chances(self, model):
        lines = self.weft("predict", model, "wide.csv")[0].splitlines()[1:]
        return [float(line.split(",")[-1]) for line in lines]

    def test_devices_train_one_model_that_resumes_on_others(self):
        self.on("cpu", *RUN, "--out", "alone")
        messages = self.on("opencl:all", *RUN, "--out", "m", "--max-steps", 9)[1]
        self.assertEqual(messages.count("device: opencl:"), 3)
        self.assertIn("through the host", messages)
        resume = ["train", "wide.csv", "--out", "m", "--resume", "--threads", 1]
        messages = self.on("cpu", *resume, "--backend", "opencl:2,cpu", "--max-steps", 20)[1]
        self.assertIn("different backends", messages)
        self.assertIn("a share does not fit", self.on("opencl:0,1", *resume, **SMALL)[1])
        for seen, expected in zip(self.chances("m"), self.chances("alone"), strict=True):
            self.assertAlmostEqual(seen, expected, delta=1e-3)

    def test_tables_larger_than_the_device_give_the_same_model(self):
        self.assertNotIn("host memory", self.on("opencl", *RUN, "--out", "resident")[1])
        messages = self.on("opencl", *RUN, "--out", "m", "--max-steps", 30, **SMALL)[1]
        self.assertIn("the tables stay in host memory", messages)
        self.on("opencl", *RUN, "--out", "m", "--resume", "--max-steps", 0, **SMALL)
        self.assertEqual(self.chances("m"), self.chances("resident"))

        predict = ["predict", "m", "wide.csv"]
        output, messages = self.on("opencl", *predict, WEFT_DEVICE_MEMORY="900000")
        self.assertIn("rows from host memory", messages)
        self.assertEqual(output, self.on("opencl", *predict)[0])

    def test_a_recommender_may_outgrow_the_device(self):
        limit = {"WEFT_DEVICE_MEMORY": "5000000"}
        self.on("opencl", *RANKING, "--out", "resident")
        self.assertIn("host memory", self.on("opencl", *RANKING, "--out", "m", **limit)[1])
        output, messages = self.on("opencl", "recommend", "m", **limit)
        self.assertIn("the CPU searches", messages)
        self.assertEqual(output, self.on("cpu", "recommend", "resident")[0])

    def test_a_sequence_model_follows_the_cpu_on_one_device_and_on_several(self):
        rows = (f"u{u},{(u + t * t) % 23},{u + t}\n" for u in range(40) for t in range(1 + u % 7))
        (self.folder / "log.csv").write_text("user,item,time\n" + "".join(rows))
        run = ["train", "log.csv", "--task", "ranking", "--user", "user", "--item", "item"]
        run += ["--split-by", "time", "--validation", 0, "--epochs", 2, "--optimizer", "sgd"]
        run += ["--dropout", 0, "--embedding-size", 8, "--window", 4, "--threads", 1, "--out", "m"]

        def scores(backend, model):
            self.on(backend, *run, "--model", model)
            output = self.on(backend.split(":")[0], "recommend", "m", "--history", "3,4")[0]
            return [float(line.split(",")[3]) for line in output.splitlines()[1:]]

        for model, backend in ("attention", "opencl"), ("lstm", "opencl:all"):
            for found, expected in zip(scores(backend, model), scores("cpu", model), strict=True):
                self.assertAlmostEqual(found, expected, delta=1e-3)

    def test_a_batch_that_does_not_fit_is_refused_with_its_bytes(self):
        messages = self.on("opencl", *RUN, "--out", "m", status=1, WEFT_DEVICE_MEMORY="400000")[1]
        self.assertRegex(messages, r"a batch needs .* \(\d+ bytes\) .* \(400000 bytes\) free")

    def test_the_scaling_suite_measures_devices_and_their_links(self):
        small = ["--batch-size", 32, "--table-scale", 0.01, "--samples", 2000, "--steps", 2]
        suite = ["bench", "--suite", "scaling", "--strategy", "allreduce", "--runs", 2, *small]
        output = self.on("opencl:all", *suite, "--out", "s.json")[0]
        self.assertRegex(output, r"A second worker .* for wide")
        self.assertRegex(output, r"1 and 2: .*B/s\. Data goes through the host")
        _, two, three = json.loads(self.bytes_of("s.json"))["results"]
        for result, pairs in (two, 1), (three, 3):
            self.assertTrue(result["verified"])
            self.assertGreater(result["bytes_sent"], 0)
            self.assertEqual(sum(rate > 0 for rate in result["pair_bytes_per_second"]), pairs)

    def test_the_self_test_checks_the_devices_together(self):
        only = ["--only", "several devices", "--json"]
        (together,) = json.loads(self.on("opencl:0,1", "selftest", *only)[0])["devices"]
        self.assertEqual(together["id"], "opencl:0,opencl:1")
        self.assertIn("through the host", together["checks"][0]["detail"])
