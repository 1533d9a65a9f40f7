import pickle
import re
import subprocess
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from safetensors import safe_open
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.utils.estimator_checks import parametrize_with_checks

import weft

COMMAND = Path(weft.__file__).parent / "bin" / "weft"
QUICK = {"hidden": [16], "epochs": 12, "lr": 0.02, "validation": 0, "ensemble": 1, "threads": 1}
REPEATS = "repeating a row changes the batches, which a weight does not"


def command(*arguments):
    return subprocess.check_output([COMMAND, *arguments], text=True, stderr=subprocess.DEVNULL)


@parametrize_with_checks(
    [weft.Classifier(**QUICK), weft.Regressor(**QUICK)],
    expected_failed_checks=lambda _: {"check_sample_weight_equivalence_on_dense_data": REPEATS},
)
def test_scikit_learn_conventions(estimator, check):
    check(estimator)


def test_each_training_option_is_a_parameter():
    flags = set(re.findall(r"^  --([\w-]+)", command("train", "--help"), re.M))
    of_the_command = {"help", "config", "profile", "trace", "quiet", "strategy", "servers"}
    options = {name.replace("-", "_") for name in flags - of_the_command - {"from"}}
    of_targets, of_ranking = (
        set(kind().get_params()) for kind in (weft.Regressor, weft.Recommender)
    )
    assert of_targets | of_ranking == options - {"users", "items"} | {"random_state", "verbose"}
    assert "negatives" in of_ranking - of_targets
    assert "ensemble" in of_targets - of_ranking


def test_learns_and_scores(shop, new_shop, small):
    (rows, score), (new_rows, new_score) = shop, new_shop
    model = weft.Classifier(**small).fit(rows, score > 0)
    auc = roc_auc_score(new_score > 0, model.predict_proba(new_rows)[:, 1])
    assert auc > 0.9
    assert model.evaluate(new_rows, new_score > 0)["auc"] == pytest.approx(auc)
    assert list(model.feature_names_in_) == list(rows)
    assert [epoch["epoch"] for epoch in model.history_] == [1, 2, 3]
    assert weft.Regressor(**small).fit(rows, 1e6 + score).score(new_rows, 1e6 + new_score) > 0.6


def test_model_selection(shop, small):
    rows, score = shop
    scores = cross_val_score(weft.Classifier(**small), rows, score > 0, cv=2, scoring="roc_auc")
    assert min(scores) > 0.8
    search = GridSearchCV(weft.Regressor(**small), {"lr": [1e-7, 0.02]}, cv=2).fit(rows, score)
    assert search.best_params_ == {"lr": 0.02}


@pytest.mark.parametrize(
    "classes",
    [
        [False, True],
        np.array([-1, 7, 10], np.int8),
        [2**62, 2**62 + 1],
        [1.0, 2.0],
        ["on", "off"],
        ["NA", "?", "x"],
        ["Yes", "yes", "no"],
        ["1", "1.0", ""],
    ],
)
def test_labels_keep_their_type_and_meaning(classes, small):
    group = np.arange(300) % len(classes)
    y = np.array(classes)[group]
    model = weft.Classifier(**small, categorical=[0]).fit(group[:, None], y)
    assert model.classes_.tolist() == sorted(np.array(classes).tolist())
    assert model.predict(group[:, None]).dtype == y.dtype
    assert model.predict(group[:, None]).tolist() == y.tolist()
    assert model.evaluate(group[:, None], y)["accuracy"] == 1


def test_sample_weights_count(small):
    y = np.arange(600) % 2
    rows = pd.DataFrame({"x": np.arange(600) // 2 % 5 / 7, "w": 1 + 8 * y})
    by_value = weft.Classifier(**small).fit(rows[["x"]], y, sample_weight=rows.w)
    assert by_value.predict_proba(rows)[:, 1].mean() == pytest.approx(0.9, abs=0.05)
    by_name = weft.Classifier(**small, weight="w").fit(rows, y)
    assert np.array_equal(by_name.predict_proba(rows), by_value.predict_proba(rows))


def test_validation_data_is_held_out(shop, new_shop, small):
    (rows, score), (new_rows, new_score) = shop, new_shop
    model = weft.Classifier(**small).fit(rows, score > 0, validation_data=(new_rows, new_score > 0))
    best = min(epoch["validation_log_loss"] for epoch in model.history_)
    assert model.evaluate(new_rows, new_score > 0)["log_loss"] == pytest.approx(best)
    assert any("800 rows for training and 300" in note for note in model.notes_)


def test_a_path_a_frame_and_the_command_give_one_model(shop, small, tmp_path):
    rows = shop[0].assign(size=np.digitize(shop[1], [-1, 1]) * 5)
    rows.to_csv(data := tmp_path / "rows.csv", index=False)
    flags = ["--target=size", "--hidden=16", "--epochs=3", "--lr=0.02", "--ensemble=1"]
    flags += ["--preset=fast", "--auto-cross=0"]
    command("train", data, *flags, "--out", tmp_path / "model")
    loaded = weft.load(tmp_path / "model")
    expected = loaded.predict_proba(data)
    assert loaded.classes_.tolist() == [0, 5, 10]
    for source in (data, [str(data)], rows):
        model = weft.Classifier(**small).fit(source, "size")
        assert np.array_equal(model.predict_proba(rows), expected)
    assert np.array_equal(clone(loaded).fit(data).predict_proba(data), expected)

    model.save(tmp_path / "saved")
    lines = command("predict", tmp_path / "saved", data).splitlines()[1:]
    assert [int(line.split(",")[0]) for line in lines] == model.predict(rows).tolist()


def test_pickles_move_between_devices(shop, small):
    rows, score = shop
    model = weft.Regressor(**small).fit(rows, score)
    expected = model.predict(rows)
    copy = pickle.loads(pickle.dumps(model.set_params(backend="cpu:7")))
    with pytest.raises(weft.UnavailableError, match="cpu:7"):
        copy.predict(rows)
    assert np.array_equal(copy.set_params(backend="cpu").predict(rows), expected)


def test_seeds(shop, small):
    def predictions(**seed):
        return weft.Regressor(**small, **seed).fit(*shop).predict(shop[0]).tolist()

    assert predictions(seed=3) == predictions(random_state=3) != predictions(random_state=4)


def test_embeddings_are_the_rows_that_safetensors_reads(shop, small, tmp_path):
    model = weft.Regressor(**small, embedding_size={"user": 7}).fit(*shop)
    ids, vectors = model.embeddings("user")
    assert sorted(ids) == sorted(set(shop[0].user))
    assert (vectors.shape, vectors.dtype) == ((40, 7), np.float32)
    assert "<missing>" in model.embeddings("item").ids
    model.save(tmp_path / "model.safetensors")
    with safe_open(tmp_path / "model.safetensors", "numpy") as file:
        [name] = [name for name in list(file.keys()) if name.endswith("embedding.user")]
        assert np.array_equal(file.get_tensor(name)[1:], vectors)


@pytest.mark.parametrize(
    ("parameters", "kinds", "message"),
    [
        ({"batch_size": 0}, (weft.InvalidArgumentError, ValueError), "`batch_size` must be"),
        ({"categorical": [9]}, (weft.InvalidArgumentError, ValueError), "no column 9"),
        ({"ignore": "colour"}, (weft.BadInputError, ValueError), "no column 'colour'"),
        ({"task": "binary"}, (weft.InvalidArgumentError, ValueError), "use weft.Classifier"),
        ({"out": "/nowhere/model"}, (weft.FileError, OSError), "/nowhere"),
        ({"backend": "cpu:3"}, (weft.UnavailableError, RuntimeError), "cpu:3"),
        ({"optimizer": "sgd", "lr": 1e20}, (weft.DivergedError, ArithmeticError), "`lr`"),
    ],
)
def test_errors_have_types(shop, small, parameters, kinds, message):
    model = weft.Regressor(**small | parameters)
    with pytest.raises(kinds[0], match=re.escape(message)) as caught:
        model.fit(*shop)
    assert isinstance(caught.value, kinds[1])
    with pytest.raises(NotFittedError):
        model.predict(shop[0])


def test_files_that_are_not_there_or_not_models(tmp_path):
    with pytest.raises(FileNotFoundError):
        weft.Regressor().fit(tmp_path / "none.csv", "y")
    with pytest.raises(weft.BadInputError, match="estimators_test.py"):
        weft.load(__file__)


def test_names_may_hold_commas(shop, small, tmp_path):
    rows = shop[0][["user", "price"]].assign(**{"size, cm": shop[1], "b": -shop[1]})
    rows = rows.rename(columns={"user": "who, exactly"})
    model = weft.MultiTarget(**small, embedding_size={"who, exactly": 3})
    assert list(model.fit(rows, ["size, cm", "b"]).predict(rows)) == ["size, cm", "b"]
    model.save(tmp_path / "model")
    again = clone(weft.load(tmp_path / "model")).fit(rows)
    assert again.embeddings("who, exactly").vectors.shape[1] == 3
    assert "size, cm.rmse" in again.evaluate(rows)


@pytest.mark.parametrize("names", [[5, 9, 7], ["b", "c", "a longer name"]])
def test_partial_fit_takes_a_new_class(names, tmp_path):
    kinds = np.arange(600) % 3
    rows, labels = pd.DataFrame({"kind": [f"k{kind}" for kind in kinds]}), np.array(names)[kinds]
    model = weft.Classifier(hidden=[8], epochs=5, lr=0.02, ensemble=1, threads=1)
    model.fit(rows[kinds < 2], labels[kinds < 2])
    with pytest.warns(weft.DataWarning, match="no longer binary"):
        model.partial_fit(rows, labels)
    model.save(tmp_path / "m")
    for each in (model, weft.load(tmp_path / "m")):
        assert each.classes_.tolist() == sorted(names)
        assert each.predict(rows[:3]).tolist() == names
