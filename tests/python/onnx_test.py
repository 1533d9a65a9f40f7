import re
import subprocess
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pandas as pd
import pytest
import xxhash

import weft


def architectures():
    """All of them, from the message that refuses an unknown one."""
    with pytest.raises(weft.InvalidArgumentError) as caught:
        weft.Regressor(model="?").fit([[0], [1]], [0, 1])
    return re.findall(r"one of (.*);", str(caught.value))[0].split(", ")


def input_values(port, cells):
    """The mapping of docs/onnx.md."""
    if port.type == "tensor(float)":
        return cells.to_numpy(np.float32)
    if port.type == "tensor(double)":
        return (cells.to_numpy() - np.datetime64(0, "s")) / np.timedelta64(1, "s")
    hashed = port.type == "tensor(int64)"
    encode = (lambda id: xxhash.xxh3_64_intdigest(id.encode()) % 2**32) if hashed else str
    texts = cells.fillna("")
    if len(port.shape) == 1:
        return np.array([encode(text) for text in texts], np.int64 if hashed else object)
    bags = [[encode(id) for id in text.split("|") if id] for text in texts]
    length = max(map(len, bags), default=0)
    padded = [bag + [-1 if hashed else ""] * (length - len(bag)) for bag in bags]
    return np.array(padded, np.int64 if hashed else object).reshape(len(bags), length)


def check_against_runtime(model, rows, path):
    onnx.checker.check_model(path, full_check=True)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(path, options)
    for part in (rows, rows[:1]):
        feed = {port.name: input_values(port, part[port.name]) for port in session.get_inputs()}
        outputs = session.run(None, feed)
        if isinstance(model, weft.Regressor):
            np.testing.assert_allclose(
                outputs[0], model.predict(part), rtol=0, atol=1e-5, equal_nan=False
            )
        else:
            np.testing.assert_allclose(
                outputs[1], model.predict_proba(part), rtol=0, atol=1e-5, equal_nan=False
            )
            assert outputs[0].tolist() == model.classes_[outputs[1].argmax(1)].astype(str).tolist()


def test_a_column_with_both_readings(small, tmp_path):
    cells = pd.Series(["0", "10", "20.5", "a", "0", None, "b", "0"] * 30, dtype=object)
    model = weft.Regressor(**small).fit({"x": cells}, np.arange(240) % 8)
    assert any("and categorical" in note for note in model.notes_)
    model.export_onnx(tmp_path / "model.onnx")
    rows = pd.DataFrame({"x": [*cells[:8], "15", "NA", "unseen", "1e999", "-3.5"]})
    check_against_runtime(model, rows, tmp_path / "model.onnx")
    assert model.predict({"x": 15}) == pytest.approx(model.predict(rows)[8], abs=1e-6)


def test_markers_of_no_value_are_missing(small, tmp_path):
    row = np.arange(240)
    when = pd.Series(np.datetime64("2024-01-01", "s") + row * 40000)
    rows = pd.DataFrame(
        {
            "tags": np.array(["a|b", "-999", "b|-999", "", "a"] * 48, object),
            "now": np.datetime64("2024-01-01T10:00", "ms") + row * 250,
            "x": np.where(row % 5 == 0, -999, row / 7),
            "mixed": np.array(["0", "$10", "20.5", "a", "-999", "0"] * 40, object),
            "user": np.array(["u1", "u2", "-999"] * 80, object),
            "when": when.mask(row % 7 == 0, pd.Timestamp("1900-01-01")),
        }
    )
    model = weft.Regressor(
        **small, missing=["-999", "1900-01-01 00:00:00"], hash_buckets={"user": 9}
    )
    model.fit(rows, row % 11).export_onnx(tmp_path / "model.onnx")
    rows.loc[1, "when"] = np.datetime64("-2000-02-29T05:00:00")
    check_against_runtime(model, rows, tmp_path / "model.onnx")


@pytest.fixture
def check(shop, new_shop, tmp_path):
    """Trains, exports, and compares on new rows, of which the first are odd."""
    odd = new_shop[0].copy()
    odd.loc[0, ["user", "item", "tags"]] = ["stranger", "NA", ""]
    odd.loc[1, ["user", "tags", "price", "visits"]] = [None, "a|zz|a", np.nan, -0.0]
    odd.loc[2:5, "price"] = [np.inf, -np.inf, 1e30, 0]
    odd.loc[2:5, "when"] = pd.to_datetime(["2000-02-29", "1900-03-01", "1970-01-01", "2100-02-28"])
    odd.loc[6, ["visits", "when"]] = [0.25, pd.Timestamp("1969-12-31 23:59:59")]

    def train_and_check(task="binary", columns=tuple(odd), quantized=None, **parameters):
        rows, score = shop
        y = {"binary": score > 0, "multiclass": np.digitize(score, [-1, 1])}.get(task, 50 + score)
        kind = weft.Regressor if task == "regression" else weft.Classifier
        if parameters.get("model") in ("linear", "fm"):
            del parameters["hidden"]
        model = kind(**parameters).fit(rows[list(columns)], y)
        model = model.quantize(quantized) if quantized else model
        model.export_onnx(tmp_path / "model.onnx")
        check_against_runtime(model, odd, tmp_path / "model.onnx")

    return train_and_check


@pytest.mark.parametrize("task", ["binary", "multiclass", "regression"])
@pytest.mark.parametrize("name", architectures())
def test_each_architecture(check, small, name, task):
    check(task, model=name, **small)


@pytest.mark.parametrize("to", ["int8", "fp16"])
def test_small_tables_stay_small(check, small, tmp_path, to):
    check(quantized=to, **small | {"embedding_size": 8, "table_precision": "fp16"})
    tensors = onnx.load(tmp_path / "model.onnx").graph.initializer
    (table,) = (tensor for tensor in tensors if tensor.name == "member0.embedding.user")
    assert table.data_type == (onnx.TensorProto.INT8 if to == "int8" else onnx.TensorProto.FLOAT16)


@pytest.mark.parametrize("task", ["binary", "multiclass", "regression"])
def test_default_options(check, task):
    check(task, threads=1)


@pytest.mark.parametrize(
    "parameters",
    [
        {"ensemble": 3},
        {"ensemble": 2, "task": "regression"},
        {"hash_buckets": {"user": 17, "item": 5, "tags": 3}},
        {"pooling": "sum", "min_count": 19, "embedding_size": {"user": 3}, "share": "user+item"},
        {"min_count": 9999},
        {"cross": ["user*item", "price*when.weekday*when.month"]},
        {"cross": ["user*item*when", "visits*when.day"], "hash_buckets": {"visits*when.day": 29}},
        {"number_pieces": 0, "hidden": []},
        {"columns": ["price"]},
        {"columns": ["tags"], "model": "linear"},
        {"columns": ["user", "item"], "model": "fm"},
    ],
    ids=str,
)
def test_each_kind_of_column(check, small, parameters):
    check(**small | parameters)


def test_the_command_with_separate_weights_and_awkward_names(shop, small, tmp_path):
    rows = shop[0].rename(columns={"user": "prediction", "price": "constant_7"}).assign(same=1.0)
    model = weft.Classifier(**small, numeric="same", out=tmp_path / "model").fit(rows, shop[1] > 0)
    command = [Path(weft.__file__).parent / "bin" / "weft", "export", "model", "--out"]
    said = subprocess.check_output(
        [*command, "a.onnx", "--separate-weights"],
        cwd=tmp_path,
        text=True,
        stderr=subprocess.STDOUT,
    )
    assert "input  tags: string[rows, length]" in said
    assert "output prediction_: string[rows]" in said
    assert (tmp_path / "a.onnx.data").exists()
    check_against_runtime(model, rows, tmp_path / "a.onnx")
    assert subprocess.run([*command, "model"], cwd=tmp_path, check=False).returncode == 1


def test_statistics_and_dates_outside_the_range(check, small):
    statistics = ["user", "user*item", "price/64*visits", "item*when.month"]
    parts = ["when.time", "when.month"]
    check("multiclass", statistics=statistics, in_range_only=parts, cross="item*when", **small)


def test_a_median_that_was_learnt_on_a_log_scale(small, tmp_path):
    rows = pd.DataFrame({"kind": list("abcd") * 60})
    amounts = np.tile([0, 0.001, 0.03, 1], 60) * np.linspace(0.9, 1.1, 240)
    model = weft.Regressor(loss="mae", **small).fit(rows, amounts)
    assert any("on a log scale" in note for note in model.notes_)
    model.export_onnx(tmp_path / "model.onnx")
    check_against_runtime(model, rows, tmp_path / "model.onnx")


def test_a_model_that_grew_and_forgot(shop, new_shop, small, tmp_path):
    (rows, score), (new, new_score) = shop, new_shop
    model = weft.Regressor(cross="user*item", statistics="user*item", forget_after=1, **small)
    model.fit(rows, score)
    today = new.assign(user=new["user"].astype(str) + np.resize(["", "x"], len(new)))[:40]
    model.partial_fit(today, new_score[:40])
    assert any("forgotten" in note for note in model.notes_)
    assert set(model.embeddings("user").ids) == set(today["user"])
    model.export_onnx(tmp_path / "model.onnx")
    check_against_runtime(model, pd.concat([today, rows[:40]]), tmp_path / "model.onnx")
