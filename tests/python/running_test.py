"""Progress, signals, threads, and the hardware functions."""

import os
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace
from unittest import mock

import numpy as np
import pandas as pd
import pytest

import weft

ENDLESS = {"epochs": 10**6, "patience": 0}


def interrupt_when(condition):
    """Presses Ctrl-C from a thread, which can only run while the GIL is released."""

    def press():
        while not condition():
            time.sleep(0.01)
        os.kill(os.getpid(), signal.SIGINT)

    signal.signal(signal.SIGINT, signal.default_int_handler)
    threading.Thread(target=press, daemon=True).start()


def test_ctrl_c_stops_training_and_leaves_a_checkpoint(shop, small, tmp_path):
    log = tmp_path / "log"
    model = weft.Regressor(**small | ENDLESS, log=log, out=tmp_path / "model")
    interrupt_when(lambda: log.exists() and log.stat().st_size > 0)
    with pytest.raises(KeyboardInterrupt):
        model.fit(*shop)
    assert (tmp_path / "model.checkpoint").exists()
    assert not hasattr(model, "history_")


@pytest.mark.parametrize("call", ["predict", "evaluate", "importance", "explain"])
def test_ctrl_c_stops_a_call_while_other_threads_run(shop, small, tmp_path, call):
    model = weft.Regressor(**small).fit(*shop)
    header, body = shop[0].assign(target=shop[1]).to_csv(index=False).encode().split(b"\n", 1)
    os.mkfifo(pipe := tmp_path / "endless")
    flowing = threading.Event()

    def feed():
        with pytest.raises(BrokenPipeError), open(pipe, "wb", buffering=0) as file:
            file.write(header + b"\n")
            while file.write(body):
                flowing.set()

    with ThreadPoolExecutor() as pool:
        fed = pool.submit(feed)
        interrupt_when(flowing.is_set)
        with pytest.raises(KeyboardInterrupt):
            getattr(model, call)(pipe)
        fed.result()


def test_threads_share_a_model(shop, small):
    model = weft.Regressor(**small).fit(*shop)
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(model.predict, [shop[0]] * 8))
    assert all(np.array_equal(result, model.predict(shop[0])) for result in results)


def test_silent_unless_verbose(shop, small, capfd):
    weft.Regressor(**small).fit(*shop)
    assert tuple(capfd.readouterr()) == ("", "")
    weft.Regressor(**small, verbose=True).fit(*shop)
    shown = capfd.readouterr().err
    assert "user: categorical, 40 ids" in shown
    assert "epoch 3/3: loss" in shown


def test_a_notebook_gets_one_line_that_changes(shop, small, monkeypatch):
    display = mock.Mock()
    shell = SimpleNamespace(kernel=object())
    monkeypatch.setitem(sys.modules, "IPython", SimpleNamespace(get_ipython=lambda: shell))
    monkeypatch.setitem(sys.modules, "IPython.display", SimpleNamespace(display=display))
    weft.Regressor(**small, verbose=False).fit(*shop)
    display.assert_not_called()
    weft.Regressor(**small).fit(*shop)
    display.assert_called_once()
    assert "epoch 3/3 [####" in display.return_value.update.call_args.args[0]["text/plain"]


def test_bench_results_fit_a_data_frame(shop):
    quick = {"backend": "cpu", "threads": 1, "steps": 2, "runs": 3}
    results = pd.DataFrame(weft.bench(workload="tabular", batch_size=[8, 16], samples=999, **quick))
    assert results.batch_size.tolist() == [8, 16]
    assert results.verified.all()
    assert (results.samples_per_second > 0).all()
    [own] = weft.bench(shop[0].assign(y=shop[1]), target="y", hidden=[8], batch_size=32, **quick)
    assert own["status"] == "ok"
    with pytest.raises(weft.InvalidArgumentError, match="narrow"):
        weft.bench(workload="narrow")


def test_devices_and_the_command():
    assert weft.devices()[0]["id"] == "cpu:0"
    launch = [sys.executable, "-c", "import _weft_command; _weft_command.main()", "--version"]
    assert subprocess.check_output(launch, text=True) == f"weft {weft.__version__}\n"


def test_threads_predict_while_another_calls_partial_fit(shop, small):
    X, y = shop[0][["user", "price"]], shop[1]
    model = weft.Regressor(**small).fit(X, y)
    row, done = {"user": "u1", "price": 2.0}, threading.Event()

    def predict():
        while not done.is_set():
            assert np.isfinite(model.predict(row)).all()
            assert np.isfinite(model.predict(X[["price", "user"]][:5])).all()

    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    with ThreadPoolExecutor(2) as pool:
        readers = [pool.submit(predict) for _ in range(2)]
        try:
            for shift in range(5):
                model.partial_fit(X, y + shift)
                assert model.predict(row) == pytest.approx(model.predict(pd.DataFrame([row])))
        finally:
            done.set()
            sys.setswitchinterval(interval)
    for reader in readers:
        reader.result()
