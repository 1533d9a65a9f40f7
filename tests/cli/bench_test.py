import json
import os
import signal
import time
import unittest
from pathlib import Path
from unittest import mock

from tool import TRAIN, ToolTest

FILES = Path(__file__).resolve().parents[1] / "files"
BRIEF = ["--samples", 640, "--steps", 3, "--threads", 1]
CARD = ["--suite", "card", "--workload", "tabular", *BRIEF]
PRICES = ["--purchase", 2500, "--watts", 450, "--electricity", 0.15, "--rent", 0.9]


class BenchTest(ToolTest):
    def test_the_cpu_can_be_kept_off_avx512(self):
        bench = ["bench", "--workload", "tabular", "--backends", "cpu", *BRIEF, "--json"]
        with mock.patch.dict(os.environ, WEFT_CPU_ISA="avx2"):
            [result] = json.loads(self.weft(*bench)[0])["results"]
        self.assertTrue(result["verified"])
        self.assertNotIn("AVX3", result["gemm"])
        with mock.patch.dict(os.environ, WEFT_CPU_ISA="fast"):
            self.assertIn("WEFT_CPU_ISA is 'fast'", self.start(*bench).communicate()[1])

    def test_from_a_benchmark_to_a_page(self):
        bench = ["bench", "--workload", "tabular", "--batch-size", "8,64", *BRIEF]
        results = json.loads(self.weft(*bench, "--json", "--out", "a.json")[0])["results"]
        self.assertEqual(
            [(r["batch_size"], r["verified"]) for r in results], [(8, True), (64, True)]
        )
        for result in results:
            self.assertGreaterEqual(len(result["run_seconds"]) + result["disturbed_runs"], 9)
            self.assertLessEqual(result["step_seconds_low"], result["step_seconds"])
        self.assertIn(
            "FMA peak", self.weft(*bench, "--label", "again", "--out", "b.json", "--trace", "t")[0]
        )
        self.assertIn(
            "matmul", {event["name"] for event in json.loads(self.bytes_of("t"))["traceEvents"]}
        )

        self.assertIn("baseline", self.weft("compare", "a.json", "b.json")[0])
        self.weft("compare", "a.json", "a.json", "--fail-below", 0.99)
        process = self.start("compare", "a.json", "a.json", "--fail-below", 1e9)
        self.assertIn("regression", process.communicate()[1])
        self.assertEqual(process.returncode, 1)

        cost = json.loads(self.weft("cost", "a.json", "a.json", *PRICES, "--json")[0])
        self.assertEqual(round(cost["adjusted_break_even"]["hours"]), 3003)
        self.weft("report", "a.json", "b.json", *PRICES, "--out", "page.html")
        self.assertIn(b"again: cpu:0", self.bytes_of("page.html"))
        self.assert_refused("it is a CSV table", "report", "rows.csv")
        self.assert_refused("a.json", "report", "a.json", "--out", "a.json")

    def test_from_a_model_to_a_monthly_bill(self):
        self.weft(*TRAIN, "--epochs", 3, "--patience", 0, "--out", "model")
        bench = ["bench", "--like", "model", "--steps", 2, "--runs", 1, "--threads", 1]
        self.assertIn("|---|---|--:|", self.weft(*bench, "--out", "r.json", "--markdown")[0])
        [result] = json.loads(self.bytes_of("r.json"))["results"]
        cost = ["cost", "r.json", "--rent", 2, "--trainings-per-day", 1200, "--json"]
        for more, epochs in ([], 3), (["--like", "model"], 3), (["--epochs", 30], 30):
            [bill] = json.loads(self.weft(*cost, *more)[0])["rankings"][0]["ranking"]
            self.assertAlmostEqual(bill["hours_per_day"], result["epoch_seconds"] * epochs / 3)
            self.assertAlmostEqual(bill["monthly_cost"], bill["hours_per_day"] * 2 * 365 / 12)

    def test_the_released_files_are_still_used(self):
        released = FILES / "bench-results-v1.json"
        [old] = json.loads(released.read_text())["results"]
        flags = [f"--{name}={old[name]}" for name in ("workload", "samples", "threads")]
        self.weft("bench", *flags, "--batch-size", old["batch_size"], "--steps", 2, "--out", "new")
        [case] = json.loads(self.weft("compare", released, "new", "--json")[0])["cases"]
        self.assertEqual(len(case["ranking"]), 2)
        [epoch] = json.loads(self.weft("cost", released, "--rent", 3600, "--json")[0])["epochs"]
        self.assertAlmostEqual(epoch["rented_cost"], old["epoch_seconds"])
        self.weft("report", released)
        self.assertIn(old["profile"]["verdict"].encode(), self.bytes_of("report.html"))

        suite = ["--suite", FILES / "bench-suite-v1.json", "--table-scale", 0.01, *BRIEF]
        results = json.loads(self.weft("bench", *suite, "--json")[0])["results"]
        self.assertEqual([result["status"] for result in results], ["ok"] * 5)

    def test_a_card_is_tested_before_it_is_timed(self):
        _, messages = self.weft("bench", *CARD, "--out", "card.json")
        file = json.loads(self.bytes_of("card.json"))
        [device] = file["selftest"]["devices"]
        self.assertIn(f"self-test on cpu:0: {device['checks']} passed, 0 failed", messages)
        self.assertGreater(device["checks"], 10)
        self.assertIn("oneTBB", device["libraries"])
        self.assertEqual([result["status"] for result in file["results"]], ["ok"])

        prices = ["--purchase", "card=8760", "--rent", "cpu=3", "--life-years", 1.5]
        [case] = json.loads(self.weft("cost", "card.json", *prices, "--json")[0])["rankings"]
        self.assertEqual([offer["cost_per_hour"] for offer in case["ranking"]], [2, 3])
        self.assert_refused("NAME=AMOUNT", "cost", "card.json", "--purchase", "2,500")
        self.assert_refused(
            "no result set matches 'tpu'", "cost", "card.json", "--purchase", "tpu=1"
        )

    @unittest.skipUnless("WEFT_FAULTY_OPENCL" in os.environ, "built without OpenCL")
    def test_a_driver_that_crashes_is_in_the_file_beside_the_other_results(self):
        fault = {
            "LD_PRELOAD": os.environ["WEFT_FAULTY_OPENCL"],
            "WEFT_TEST_DRIVER_FAULT": "crash:clGetPlatformIDs",
        }
        with mock.patch.dict(os.environ, fault):
            process = self.start("bench", *CARD, "--out", "card.json", backend="")
        process.communicate()
        self.assertEqual(process.returncode, 1)
        file = json.loads(self.bytes_of("card.json"))
        [failure] = [f for device in file["selftest"]["devices"] for f in device["failures"]]
        self.assertIn("crashed", failure["detail"])
        statuses = {result["backend"]: result["status"] for result in file["results"]}
        self.assertEqual((statuses["cpu"], statuses["opencl"]), ("ok", "wrong"))
        self.assertIn("crashed", self.weft("compare", "card.json")[0])

    def test_an_interrupted_suite_keeps_its_results(self):
        seeds = ",".join(map(str, range(5000)))
        process = self.start(
            "bench", "--workload", "tabular", "--seed", seeds, *BRIEF, "--out", "r"
        )
        while process.poll() is None and not (self.folder / "r").exists():
            time.sleep(0.01)
        process.send_signal(signal.SIGINT)
        process.communicate()
        self.assertEqual(process.returncode, 130)
        kept = json.loads(self.bytes_of("r"))
        self.assertFalse(kept["complete"])
        self.assertTrue(kept["results"][0]["verified"])

    def test_profiling_leaves_the_model_as_it_is(self):
        self.weft(*TRAIN, "--epochs", 3, "--out", "plain")
        output = self.weft(*TRAIN, "--epochs", 3, "--out", "profiled", "--profile")[0]
        self.assertIn("-bound", output.splitlines()[-1])
        self.assertEqual(self.bytes_of("plain"), self.bytes_of("profiled"))
