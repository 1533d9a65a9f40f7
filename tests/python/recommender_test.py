import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import weft

QUICK = {"epochs": 15, "validation": 0, "threads": 1}


@pytest.fixture(scope="module")
def log():
    """A user chooses among the items that leave the same remainder by 4."""
    user = np.repeat(np.arange(120), 5)
    item = 4 * np.random.default_rng(1).integers(10, size=len(user)) + user % 4
    return pd.DataFrame({"user": user, "item": item}).drop_duplicates()


@pytest.fixture(scope="module")
def model(log):
    return weft.Recommender(**QUICK).fit(log)


def test_frames_and_sparse_matrices_give_one_model(log, model):
    best = model.recommend(top=3)
    assert (best.items % 4 == best.users[:, None] % 4).mean() > 0.95
    assert pd.DataFrame(best.columns()).merge(log).empty
    matrix = sparse.csr_array((np.ones(len(log)), (log.user, log.item)))
    other = weft.Recommender(**QUICK).fit(matrix)
    np.testing.assert_array_equal(other.recommend(top=3).scores, best.scores)
    assert list(other.recommend(history=matrix[:4], top=1).items[:, 0] % 4) == [0, 1, 2, 3]
    assert other.evaluate(matrix, keep_seen=True)["recall"] > 0.9


def test_lists_end_and_strangers_are_told_of(model):
    assert list(model.recommend(0, 3, only=[1, 2]).items[0, 2:]) == [-1]
    with pytest.warns(weft.DataWarning, match="1 unknown user"):
        assert model.recommend("nobody", 1).items[0, 0] == model.items_[0]
    with pytest.raises(weft.BadInputError, match="no column 'film'"):
        weft.Recommender(item="film").fit({"user": [1, 2], "item": [1, 2]})


def test_it_is_saved_pickled_and_continued(model, tmp_path):
    model.save(tmp_path / "model")
    for other in weft.load(tmp_path / "model"), pickle.loads(pickle.dumps(model)):
        np.testing.assert_array_equal(other.recommend().scores, model.recommend().scores)
    other.partial_fit({"user": [500, 500, 500], "item": [1, 5, 9]})
    assert other.recommend(500, 1).items[0, 0] % 4 == 1


@pytest.mark.parametrize("stored", [None, "int8"])
def test_onnx_recommends_alike(log, model, stored, tmp_path):
    runtime = pytest.importorskip("onnxruntime")
    model = model.quantize(stored) if stored else model
    model.export_onnx(tmp_path / "model.onnx", 4)
    seen = [str(item) for item in log.item[log.user == 7]]
    histories = [[*items, *[""] * (6 - len(items))] for items in (seen, ["2", "6"], [])]
    items, scores = runtime.InferenceSession(tmp_path / "model.onnx").run(
        None, {"user": np.array(["7", "", ""]), "history": np.array(histories)}
    )
    for row, own in enumerate([model.recommend(7, 4), model.recommend(top=4, history=[2, 6])]):
        assert list(map(int, items[row])) == list(own.items[0])
        np.testing.assert_allclose(scores[row], own.scores[0], atol=1e-5)
    assert list(map(int, items[2])) == list(model.items_[:4])


def test_ids_come_from_a_frame_s_column_and_never_from_its_names(model):
    frame = pd.DataFrame({"age": [30, 40], "user": [5, 6]})
    for users in frame, {"user": [5, 6]}, frame[["user"]].rename(columns={"user": "who"}):
        assert model.recommend(users).users.tolist() == [5, 6]
    only = pd.DataFrame({"item": [1, 2]})
    assert set(model.recommend(5, only=only, keep_seen=True).items.ravel()) - {-1} == {1, 2}
    for users in frame.rename(columns={"user": "who"}), [[5, 6], [7, 8]]:
        with pytest.raises(ValueError, match="'user'"):
            model.recommend(users)


def test_evaluate_skips_rows_of_weight_zero(log):
    model = weft.Recommender(weight="clicks", **QUICK).fit(log.assign(clicks=1))
    shown = pd.concat([log.assign(clicks=1), log.assign(item=log.item + 1, clicks=0)])
    assert model.evaluate(shown, keep_seen=True) == model.evaluate(log, keep_seen=True)


def test_another_thread_recommends_during_partial_fit(log):
    model = weft.Recommender(**QUICK | {"epochs": 1}).fit(log)

    def days():
        # Each day's item is the most popular, which renumbers all the others.
        for day in range(10):
            model.partial_fit(pd.DataFrame({"user": np.arange(120), "item": 100 + day}))

    with ThreadPoolExecutor(1) as pool:
        training = pool.submit(days)
        while not training.done():
            assert set(model.recommend(top=2, only=[1, 2], keep_seen=True).items.ravel()) == {1, 2}
        training.result()


def test_rules_hold_inside_the_search(log, model):
    whole = pd.DataFrame(model.recommend(top=99).columns())

    def assert_first_three(kept, **rules):
        expected = kept.groupby("user").head(3).drop(columns="rank").reset_index(drop=True)
        best = pd.DataFrame(model.recommend(np.arange(120), 3, **rules).columns())
        pd.testing.assert_frame_equal(best.drop(columns="rank"), expected)

    pairs = whole.sample(frac=0.5, random_state=1)
    assert_first_three(whole[whole.item >= 20], exclude=range(20))
    assert_first_three(whole.drop(pairs.index), exclude=pairs)
    assert_first_three(pairs.sort_index(), candidates=pairs)
    items = pd.DataFrame({"item": range(40), "price": np.arange(40) / 2})
    assert_first_three(whole[whole.item < 9], where="price<4.5", items=items)
    with pytest.raises(weft.InvalidArgumentError, match="as text"):
        model.recommend(where={"price": 3})


def test_a_frame_of_histories_serves_many_visitors(model):
    visits = pd.DataFrame({"user": ["a", "b", "a"], "item": [1, 2, 5]})
    best = model.recommend(histories=visits)
    assert best.users.tolist() == ["a", "b"]
    for scores, history in zip(best.scores, ([1, 5], [2]), strict=True):
        np.testing.assert_array_equal(scores, model.recommend(history=history).scores[0])
    with pytest.raises(weft.InvalidArgumentError, match="histories"):
        model.recommend(history=visits)


@pytest.mark.parametrize("column", ["item", "user"])
def test_neighbors_have_the_nearest_vectors(model, column):
    ids, vectors = model.embeddings(column)
    cosines = vectors @ vectors[ids.index("5")]
    order = np.argsort(-cosines)[1:4]
    nearest = model.neighbors(column, 5, 3)
    assert [each.id for each in nearest] == [ids[index] for index in order]
    np.testing.assert_allclose([each.similarity for each in nearest], cosines[order], atol=1e-5)


def test_an_edit_is_a_copy_that_reaches_onnx(model, tmp_path):
    runtime = pytest.importorskip("onnxruntime")
    first, *rest = model.recommend(top=4, history=[2, 6]).items[0]
    assert 7 not in model.edit(erase=7).recommend().users
    assert 7 in model.recommend().users
    shared = model.edit(retire=first, histories=False)
    assert list(shared.recommend(top=3, history=[2, 6]).items[0]) == rest
    shared.export_onnx(tmp_path / "model.onnx", 3)
    items, _ = runtime.InferenceSession(tmp_path / "model.onnx").run(
        None, {"user": np.array([""]), "history": np.array([["2", "6"]])}
    )
    assert list(map(int, items[0])) == rest


@pytest.mark.parametrize("kind", ["two-tower", "attention", "lstm"])
def test_onnx_follows_the_order_and_the_trend(log, kind, tmp_path):
    runtime = pytest.importorskip("onnxruntime")
    timed = log.assign(time=np.arange(len(log)) % 97)
    shape = {} if kind == "two-tower" else {"window": 3, "blocks": 2}
    options = QUICK | {"epochs": 2, "embedding_size": 8} | shape
    model = weft.Recommender(model=kind, split_by="time", **options).fit(timed)
    assert "trending" in model.evaluate(log)
    model.export_onnx(tmp_path / "model.onnx", 4)
    histories = [
        ["2", "", "", "", ""],
        ["6", "1", "2", "9", "4"],
        ["", "9", "?", "1", ""],
        [""] * 5,
    ]
    items, scores = runtime.InferenceSession(tmp_path / "model.onnx").run(
        None, {"user": np.array([""] * 4), "history": np.array(histories)}
    )
    expected = [model.recommend(top=4, history=own) for own in ([2], [6, 1, 2, 9, 4], [9, 1])]
    with pytest.warns(weft.DataWarning, match="1 unknown user"):
        expected.append(model.recommend("nobody", 4))
    for row, own in enumerate(expected):
        assert list(map(int, items[row])) == list(own.items[0])
        np.testing.assert_allclose(scores[row], own.scores[0], atol=1e-4)
