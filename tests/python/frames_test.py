import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import weft

BIG = 2**62
GROUP = np.arange(240) % 3


def role_of(model, column="x"):
    return next(note for note in model.notes_ if note.startswith(f"  {column}: "))


@pytest.mark.parametrize(
    ("values", "dtype", "ids"),
    [
        ([BIG, BIG + 1, -BIG - 1], "int64", [BIG, BIG + 1, -BIG - 1]),
        ([2**64 - 1, 2**64 - 2, 5], "uint64", [2**64 - 1, 2**64 - 2, 5]),
        ([BIG, BIG + 1, None], "Int64", [BIG, BIG + 1, "<missing>"]),
        ([BIG, BIG + 1, None], object, [BIG, BIG + 1, "<missing>"]),
        ([1.0, 2.5, None], "category", [1, 2.5, "<missing>"]),
        (["7", "12", "5"], "category", [7, 12, 5]),
        (["NA", "007", None], "string", ["NA", "007", "<missing>"]),
        (["a,b", 'é"\n', None], object, ["a,b", 'é"\n', "<missing>"]),
        ([["a", 7], ["b"], []], object, ["a", "b", 7]),
    ],
)
def test_ids_stay_apart(values, dtype, ids, small):
    rows = pd.DataFrame({"x": pd.Series([values[index] for index in GROUP], dtype=dtype)})
    model = weft.Classifier(**small).fit(rows, GROUP)
    assert sorted(model.embeddings("x").ids) == sorted(map(str, ids))
    assert model.score(rows, GROUP) == 1


@pytest.mark.parametrize(
    "dtype", ["Int8", "UInt64", "Float32", "float16", ">f8", object, "m8[s]", "digits"]
)
def test_numbers_of_any_type_mean_the_same(dtype, small):
    plain = np.array([1.0, 20.0, np.nan])[GROUP]
    if dtype == "m8[s]":
        typed = pd.to_timedelta(plain, unit="s")
    elif dtype == "digits":
        typed = np.array(["1", "20", None])[GROUP]
    else:
        typed = plain.astype(dtype) if dtype == ">f8" else pd.Series(plain).astype(dtype)
    expected = weft.Regressor(**small).fit({"x": plain}, GROUP)
    model = weft.Regressor(**small).fit({"x": typed}, GROUP)
    assert role_of(model).startswith("  x: numeric, 1 to 20")
    assert np.array_equal(model.predict({"x": typed}), expected.predict({"x": plain}))


def test_dates_of_any_type_mean_the_same(small):
    texts = np.array(["1970-01-01 00:30:00", "1931-12-31 23:59:59", None])[GROUP]
    dates = pd.Series(pd.to_datetime(texts))
    expected = weft.Regressor(**small).fit({"x": texts}, GROUP).predict({"x": texts})
    for typed in (
        dates.dt.as_unit("ns"),
        dates.dt.tz_localize("+09:00"),
        dates.astype(object),
        dates.to_numpy("M8[s]"),
    ):
        model = weft.Regressor(**small).fit({"x": typed}, GROUP)
        assert role_of(model).startswith("  x: date")
        assert np.array_equal(model.predict({"x": typed}), expected)
    far = model.predict({"x": np.array(["12000-01-01", "-0500-03-01"], "M8[D]")})
    assert np.array_equal(far, model.predict({"x": ["+12000-01-01", "-0500-03-01"]}))


def test_columns_match_by_name_or_else_by_position(shop, small):
    rows, score = shop
    model = weft.Regressor(**small).fit(rows, score)
    expected = model.predict(rows)
    assert np.array_equal(model.predict(rows[rows.columns[::-1]].assign(extra=1j)), expected)
    assert np.array_equal(model.predict(rows.to_numpy()), expected)
    assert np.allclose(model.predict(rows.to_numpy()[:2].tolist()), expected[:2], atol=1e-5)
    assert model.predict(rows[:0]).shape == (0,)
    with pytest.raises(weft.BadInputError, match="no column 'price'"):
        model.predict(rows.drop(columns="price"))
    with pytest.raises(weft.BadInputError, match="X has 5 features, but Regressor is expecting 6"):
        model.predict(rows.to_numpy()[:, 1:])
    with pytest.raises(weft.BadInputError, match="two columns named 'user'"):
        model.predict(rows[["user", *rows]])
    with pytest.raises(ValueError, match="799 rows"):
        model.fit(rows, score[1:])


def test_a_column_may_be_named_like_the_target(small):
    rows = pd.DataFrame({"target": GROUP / 2, "weight": GROUP})
    model = weft.Classifier(**small).fit(rows, GROUP, sample_weight=np.ones(240))
    assert list(model.feature_names_in_) == ["target", "weight"]
    assert model.evaluate(rows, GROUP)["accuracy"] == 1


def test_the_cache_tells_frames_apart(small, tmp_path):
    def notes(texts):
        rows = {"x": pd.Categorical.from_codes(GROUP, texts)}
        return "".join(weft.Regressor(**small, cache=tmp_path).fit(rows, GROUP).notes_)

    assert "reused" not in notes(["a", "b", "c"]) + notes(["a", "b", "d"])
    assert "reused" in notes(["a", "b", "d"])


def test_pandas_is_optional():
    script = """
import sys
class NoPandas:
    def find_spec(self, name, *_):
        if name == "pandas":
            raise ModuleNotFoundError(name)
sys.meta_path.insert(0, NoPandas())
import weft
rows, y = [["a", 1.5], [None, 2], ["b", float("nan")]] * 80, ["p", "q", "r"] * 80
assert weft.Classifier(epochs=9, ensemble=1, threads=1).fit(rows, y).score(rows, y) == 1
"""
    subprocess.run([sys.executable, "-c", script], check=True)
