"""Columns of text and of vectors."""

import json

import numpy as np
import onnx
import onnxruntime
import pandas as pd
import polars as pl
import pytest

import weft

QUICK = {"ensemble": 1, "refit": False, "hidden": [16], "epochs": 6, "threads": 1}


def reviews(count, seed, words=("awful", "great")):
    draw = np.random.default_rng(seed)
    liked = draw.integers(2, size=count)
    rows = pd.DataFrame(
        {
            "review": [
                " ".join([*(f"w{n}" for n in draw.integers(99, size=5)), words[y]]) for y in liked
            ],
            "title": [
                f"{['Senior', 'Junior'][n % 2]} clerk g{n}" for n in draw.integers(60, size=count)
            ],
            "vector": list(draw.normal(size=(count, 3)).astype(np.float32)),
        }
    )
    return rows, liked


@pytest.fixture(scope="module")
def model():
    return weft.Classifier(**QUICK).fit(*reviews(600, 1))


@pytest.fixture(scope="module")
def odd():
    rows = reviews(40, 2)[0]
    rows.loc[:3, "review"] = [None, "NA", "Ünseen 很好 words!", "GREAT great\ngreat"]
    rows.loc[:1, "title"] = [None, "Senior cook"]
    rows.at[0, "vector"] = None
    rows.at[1, "vector"] = np.array([np.nan, 1e30, 0], np.float32)
    return rows


def test_the_deciding_word_is_learnt_and_named(model):
    rows, liked = reviews(100, 3)
    assert model.score(rows, liked) > 0.95
    assert [column for column, *_ in model.importance(rows, liked)][0] == "review"
    assert model.feature_importances_.argmax() == 0
    assert model.explain(rows[:2]).columns == ["review", "title", "vector"]
    strongest = [words[0] for words in model.explain_words(rows[:9])["review"]]
    assert [word for word, _ in strongest] == [["awful", "great"][y] for y in liked[:9]]
    without = rows[:9].assign(review=[text.rsplit(" ", 1)[0] for text in rows.review[:9]])
    change = model.predict_proba(rows[:9]) - model.predict_proba(without)
    np.testing.assert_allclose([effect for _, effect in strongest], change[:, 1], atol=1e-6)


def test_a_warm_start_learns_new_words():
    model = weft.Classifier(**QUICK).fit(*reviews(600, 1))
    rows, liked = reviews(700, 4, ("dull", "superb"))
    assert model.score(rows[600:], liked[600:]) < 0.8
    model.partial_fit(rows[:600], liked[:600])
    assert model.score(rows[600:], liked[600:]) > 0.9
    assert model.score(*reviews(100, 3)) > 0.9


def test_every_way_in_predicts_alike(model, odd, tmp_path):
    expected = model.predict_proba(odd)
    odd.to_parquet(tmp_path / "rows.parquet")
    records = odd.astype(object).where(odd.notna(), None).to_dict("records")
    lines = (json.dumps(record, default=np.ndarray.tolist) for record in records)
    (tmp_path / "rows.jsonl").write_text("\n".join(lines))
    model.save(tmp_path / "model")
    for rows in (
        tmp_path / "rows.parquet",
        tmp_path / "rows.jsonl",
        pl.read_parquet(tmp_path / "rows.parquet"),
    ):
        np.testing.assert_allclose(
            weft.load(tmp_path / "model").predict_proba(rows), expected, atol=1e-6
        )
    for record, values in zip(records[:6], expected, strict=False):
        np.testing.assert_allclose(model.predict_proba(record)[0], values, atol=1e-6)
        joined = None if record["vector"] is None else "|".join(map(str, record["vector"]))
        np.testing.assert_allclose(
            model.predict_proba(record | {"vector": joined})[0], values, atol=1e-6
        )


def test_onnx_takes_terms_and_vectors(model, odd, tmp_path):
    model.export_onnx(tmp_path / "model.onnx")
    onnx.checker.check_model(tmp_path / "model.onnx", full_check=True)
    feed = {
        "review.terms": weft.terms(odd.review),
        "title": odd.title.fillna("").to_numpy(object),
        "title.terms": weft.terms(odd.title),
        "vector": np.stack([np.full(3, np.nan, np.float32), *odd.vector[1:]]),
    }
    found = onnxruntime.InferenceSession(tmp_path / "model.onnx").run(["probabilities"], feed)[0]
    np.testing.assert_allclose(found, model.predict_proba(odd), rtol=0, atol=1e-5)


def test_vectors_are_numbers_in_any_container():
    matrix = np.random.default_rng(0).normal(size=(400, 4))
    label = matrix[:, 1] > 0
    found = [
        weft.Classifier(**QUICK).fit(rows, label).predict_proba(rows)[:, 1]
        for rows in (
            {"v": matrix},
            pd.DataFrame({"v": matrix.tolist()}),
            pl.DataFrame({"v": matrix}),
        )
    ]
    assert np.mean((found[0] > 0.5) == label) > 0.9
    assert (found[0] == found[1]).all() and (found[0] == found[2]).all()
    with pytest.raises(weft.BadInputError, match="row 8: the vector in column 'v' has 2 numbers"):
        weft.Classifier(**QUICK).fit({"v": [*matrix[:7], matrix[7, :2], *matrix[8:]]}, label)


@pytest.mark.parametrize("column", ["vector", "about"])
def test_a_new_item_is_recommended_by_its_side_column(column):
    draw = np.random.default_rng(0)
    taste = np.arange(64) % 2
    items = pd.DataFrame(
        {
            "item": np.arange(64),
            "vector": list(draw.normal(size=(64, 3)) / 4 + taste[:, None]),
            "about": [f"{['slow drama', 'space war'][t]} n{i}" for i, t in enumerate(taste)],
        }
    )
    user = np.repeat(np.arange(200), 6)
    log = {"user": user, "item": 2 * draw.integers(28, size=len(user)) + user % 2}
    model = weft.Recommender(epochs=12, threads=1).fit(log, items=items[["item", column]])
    best = model.recommend([0, 1], top=4, only=range(56, 64)).items
    assert (best % 2 == [[0], [1]]).all()


def test_text_and_long_vectors_have_defaults_of_their_own(model):
    assert model.config_["table_epsilon"] * model.config_["batch_size"] < 0.2
    draw = np.random.default_rng(0)
    number = draw.integers(200, size=900)
    rows = {
        "title": [f"{['Senior', 'Junior'][n % 2]} clerk g{n}" for n in number],
        "shop": [f"s{n}" for n in number // 2],
        "vector": draw.normal(size=(900, 32)),
    }
    config = weft.Regressor(**QUICK).fit(rows, number % 2 + number // 2 % 7).config_
    assert config["number_pieces"] == 0
    assert "shop" in config["statistics"] and "title" not in str(config["statistics"])
