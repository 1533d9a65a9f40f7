import json
import pickle
import re
from inspect import signature
from pathlib import Path
from unittest.mock import Mock

import numpy as np
import onnx
import onnxruntime
import pandas as pd
import pytest
from onnx_test import input_values
from sklearn import metrics

import weft


def onnx_outputs(path, rows):
    onnx.checker.check_model(path, full_check=True)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(path, options)
    feed = {port.name: input_values(port, rows[port.name]) for port in session.get_inputs()}
    names = [port.name for port in session.get_outputs()]
    outputs = dict(zip(names, session.run(None, feed), strict=True))
    return outputs, session.get_modelmeta().custom_metadata_map


def test_losses_agree_with_scikit_learn(shop, small):
    rows, score = shop
    y = np.maximum(score, 0).round(1)
    for loss, name, right in [
        ("poisson", "poisson_deviance", metrics.mean_poisson_deviance),
        (
            "tweedie:1.4",
            "tweedie_deviance",
            lambda *a: metrics.mean_tweedie_deviance(*a, power=1.4),
        ),
        ("quantile:0.8", "pinball", lambda *a: metrics.mean_pinball_loss(*a, alpha=0.8)),
        ("mae", "mae", metrics.mean_absolute_error),
    ]:
        model = weft.Regressor(**small, loss=loss).fit(rows, y)
        found = model.evaluate(rows, y)
        assert [found[name], found["loss"]] == pytest.approx(
            [right(y, model.predict(rows))] * 2, 1e-5
        )
        assert found["loss"] < found["baseline_loss"]
    assert (
        weft.Regressor(**small, loss="quantile:0.2,0.8").fit(rows, score).score(rows, score) > 0.4
    )


def test_positive_class_weights_and_threshold(shop, small):
    rows, score = shop
    y = np.where(score > 1.5, 0, 7)
    plain = weft.Classifier(**small, positive=0).fit(rows, y)
    chances = plain.predict_proba(rows)[:, 0]
    precision = metrics.average_precision_score(y == 0, chances)
    assert plain.evaluate(rows, y)["pr_auc"] == pytest.approx(precision)
    assert ((plain.predict(rows, threshold=0.2) == 0) == (chances >= 0.2)).all()
    heavy = weft.Classifier(**small, class_weight={0: 10}).fit(rows, y)
    assert heavy.predict_proba(rows)[:, 0].mean() > 1.5 * chances.mean()


def test_several_targets_of_one_kind(shop, small, tmp_path):
    rows, score = shop
    y = np.column_stack([score, 100 - 5 * score])
    assert weft.Regressor(**small).fit(rows, y, validation_data=(rows, y)).score(rows, y) > 0.6
    labels = pd.DataFrame({"up": score > 0, "level": np.digitize(score, [-1, 1])})
    model = weft.Classifier(**small).fit(pd.concat([rows, labels], axis=1), ["up", "level"])
    assert [each.shape[1] for each in model.predict_proba(rows)] == [2, 3]
    assert (model.predict(rows) == labels.to_numpy(int)).mean() > 0.7
    assert model.evaluate(rows, labels[["level", "up"]])["up.auc"] > 0.9
    pd.concat([rows, labels], axis=1).to_csv(tmp_path / "rows.csv", index=False)
    assert len(weft.Classifier(**small).fit(tmp_path / "rows.csv", "up,level").classes_) == 2
    named = weft.Classifier(**small, multi_valued=["tags"]).fit(rows, "tags")
    assert list(named.classes_) == list("abcde")

    lists = [
        ["low"] * int(s < 0) + ["dear"] * int(p > 1) for s, p in zip(score, rows.price, strict=True)
    ]
    model = weft.Classifier(**small).fit(rows, lists)
    assert list(model.classes_) == ["dear", "low"]
    assert (model.predict(rows)[:, 0] == (rows.price > 1)).mean() > 0.9
    assert model.evaluate(rows, lists)["auc"] > 0.9


def test_mixed_targets_in_files_pickles_and_onnx(shop, new_shop, small, tmp_path):
    (rows, score), (new_rows, _) = shop, new_shop
    y = {
        "up": pd.Series(np.where(score > 0, "yes", "no")).mask(rows.index % 5 == 0),
        "count": pd.Series(np.exp(score / 2).round()).mask(rows.index % 7 == 0),
        "gain": np.maximum(score, 0),
        "kinds": [["a"] * int(s < 0) + ["b"] * int(s < 1) for s in score],
    }
    loss = {"count": "poisson", "gain": "quantile:0.1,0.5,0.51"}
    model = weft.MultiTarget(**small | {"ensemble": 2}, loss=loss).fit(rows, y)
    model.save(tmp_path / "m")
    chosen = model.predict(new_rows, threshold=0.3)
    for other in (weft.load(tmp_path / "m"), pickle.loads(pickle.dumps(model))):
        np.testing.assert_equal(other.predict(new_rows, threshold=0.3), chosen)

    model.export_onnx(tmp_path / "m.onnx", threshold=0.3)
    outputs, about = onnx_outputs(tmp_path / "m.onnx", new_rows)
    assert json.loads(about["up.classes"]) == ["no", "yes"]
    assert json.loads(about["gain.quantiles"]) == [0.1, 0.5, 0.51]
    np.testing.assert_allclose(outputs["count.prediction"], chosen["count"], rtol=1e-4)
    np.testing.assert_allclose(outputs["gain.quantiles"], chosen["gain"], atol=1e-5)
    assert chosen["gain"].min() == 0
    for name, chances in model.predict_proba(new_rows).items():
        np.testing.assert_allclose(outputs[f"{name}.probabilities"], chances, atol=1e-5)
        assert outputs[f"{name}.prediction"].tolist() == chosen[name].tolist()


def test_a_network_of_ones_own_in_onnx(tmp_path):
    folder = Path(__file__).parents[1] / "files/targets-v3"
    model = weft.load(folder / "custom.safetensors")
    rows = pd.read_csv(folder / "new.csv")
    model.export_onnx(tmp_path / "m.onnx")
    outputs, about = onnx_outputs(tmp_path / "m.onnx", rows)
    np.testing.assert_allclose(outputs["probabilities"], model.predict_proba(rows), atol=1e-5)
    assert json.loads(about["classes"]) == model.classes_.tolist()


def test_importance_explain_neighbors_and_groups(shop, small, tmp_path):
    rows, score = shop
    model = weft.Classifier(**small).fit(rows, score > 0)
    assert {each.column for each in model.importance(rows, score > 0)[:2]} == {"user", "price"}
    base, shares, columns, _ = model.explain(rows[:9], background=rows)
    assert columns == list(rows)
    np.testing.assert_allclose(base + shares.sum(1), model.predict_proba(rows[:9])[:, 1], atol=1e-5)
    ids, vectors = model.embeddings("user")
    cosines = metrics.pairwise.cosine_similarity(vectors)[ids.index("u3")]
    assert [n.id for n in model.neighbors("user", "u3", 2)] == [
        ids[i] for i in (-cosines).argsort()[1:3]
    ]
    groups = model.evaluate(rows, score > 0, by="user", report=tmp_path / "page.html")["groups"]
    assert groups["u3"]["rows"] == (rows.user == "u3").sum()
    assert "ROC curve" in (tmp_path / "page.html").read_text()


def test_callback_and_history(shop, small, tmp_path):
    rows, score = shop
    seen = []
    model = weft.Regressor(**small | {"epochs": 50, "patience": 0})
    model.fit(rows, 1000 * score, callback=lambda epoch: seen.append(epoch) or epoch["epoch"] == 6)
    assert seen == model.history_
    assert len(seen) == 6
    assert seen[-1]["validation_loss"] == pytest.approx(seen[-1]["validation_rmse"] ** 2)
    assert 0.1 < seen[-1]["validation_loss"] / seen[-1]["train_loss"] < 10
    model.save(tmp_path / "m")
    axes = weft.load(tmp_path / "m").plot_history(Mock())
    drawn = [call.args[1] for call in axes.plot.call_args_list]
    assert drawn == [[epoch[f"{name}_loss"] for epoch in seen] for name in ("train", "validation")]


def test_sweep(shop, small):
    rows, score = shop
    vary = {"lr": [1e-7, 0.02], "hidden": [[8, 4]]}
    best, trials, metric = weft.sweep(weft.Classifier(**small), rows, score > 0, vary=vary, jobs=1)
    assert (metric, len(trials), best.lr, best.hidden) == ("log_loss", 2, 0.02, [8, 4])
    assert best.score(rows, score > 0) > 0.8
    with pytest.raises(weft.InvalidArgumentError, match="unknown option"):
        weft.sweep(weft.Classifier(), rows, score > 0, vary={"rate": [1, 2]})


def test_help_describes_each_parameter():
    for kind in weft.Regressor, weft.Recommender:
        for name in kind().get_params():
            assert re.search(rf"\n    {name}\n        \S", kind.__doc__)


def test_parameters_have_the_types_of_their_options():
    for kind in weft.Regressor, weft.Recommender:
        types = {name: each.annotation for name, each in signature(kind).parameters.items()}
        assert (types["lr"], types["epochs"]) == (float | None, int | None)
        assert (types["header"], types["split_by"]) == (bool | None, str | None)
