"""The same rows mean the same in any frame library and in any file."""

import datetime
import decimal
import warnings

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import weft

ROW = np.arange(240)
GROUP = ROW % 3


@pytest.fixture(scope="module")
def typed():
    moments = pd.Series(pd.to_datetime("2024-03-09") + pd.to_timedelta(ROW * 1500, unit="s"))
    frame = pd.DataFrame(
        {
            "user": 2**62 + GROUP,
            "shop": pd.Series(2**62 + ROW % 5, dtype="Int64").mask(ROW % 7 == 0),
            "zoned": moments.dt.tz_localize("UTC").dt.tz_convert("America/New_York"),
            "ok": ROW % 2 == 0,
            "maybe": pd.Series(ROW % 4 == 0, dtype="boolean").mask(ROW % 9 == 0),
            "wait": pd.to_timedelta(ROW * 1.5, unit="s"),
            "kind": pd.Categorical.from_codes(GROUP, ["1", "b", "a name of over twelve bytes"]),
            "city": pd.Series(["Köln", None, "a name of over twelve bytes"] * 80, dtype=object),
            "tags": [["a", "b"][: row % 3] for row in ROW],
            "size": (ROW / 7).astype(np.float32),
            "price": [decimal.Decimal(int(row) - 9).scaleb(-2) for row in ROW],
            "day": [datetime.date(2024, 1 + row % 12, 1) for row in ROW],
            "clock": [datetime.time(row % 24, row % 60) for row in ROW],
            "y": GROUP + ROW / 100,
        }
    )
    return frame.set_axis(ROW * 3 % 241)  # Parquet keeps such an index as a column.


@pytest.mark.parametrize("form", ["pyarrow", "batches", "polars", "columns", "parquet"])
def test_any_frame_and_its_parquet_file_give_the_same_model(typed, small, form, tmp_path):
    table = pa.Table.from_pandas(typed)
    pq.write_table(table, tmp_path / "rows.parquet", row_group_size=100)
    polars = pl.from_arrow(table.drop_columns("__index_level_0__"))
    rows = {
        "pyarrow": table,
        "batches": pa.concat_tables([table.slice(0, 13), table.slice(13)]),
        "polars": polars,
        "columns": polars.to_dict(),
        "parquet": tmp_path / "rows.parquet",
    }[form]
    reference = weft.Regressor(**small).fit(typed, "y")
    expected = reference.predict(typed)
    assert len(reference.embeddings("user").ids) == 3
    assert np.array_equal(reference.predict(rows), expected)
    model = weft.Regressor(**small).fit(rows, "y")
    assert list(model.feature_names_in_) == list(reference.feature_names_in_)
    assert np.array_equal(model.predict(typed), expected)


def test_arrow_columns_match_by_name_and_others_may_be_anything(small):
    rows = pl.DataFrame({"a": ROW / 9, "b": GROUP, "y": ["p", "q", "r"] * 80})
    model = weft.Classifier(**small).fit(rows, "y")
    assert model.classes_.tolist() == ["p", "q", "r"]
    odd = pa.array([(1, 2, 3)] * 240, pa.month_day_nano_interval())
    other = pa.table({"odd": odd, "b": GROUP, "a": ROW / 9})
    assert np.array_equal(model.predict_proba(other), model.predict_proba(rows))
    with pytest.raises(weft.BadInputError, match="column 'odd' has the Arrow type"):
        model.fit(other, GROUP)


def test_a_file_and_its_frame_spell_values_differently(small, tmp_path):
    frame = pd.DataFrame({"ok": ROW % 2 == 0, "shop_id": GROUP, "y": ROW % 2 + GROUP * 0.5})
    frame.to_csv(tmp_path / "rows.csv", index=False)
    for rows in (frame, tmp_path / "rows.csv"):
        model = weft.Regressor(**small).fit(rows, "y")
        expected = model.predict(frame)
        assert len(set(expected.round(4))) == 6
        assert np.array_equal(model.predict(tmp_path / "rows.csv"), expected)
        assert np.array_equal(model.predict(frame.astype(float).astype(str)), expected)


def test_text_is_read_by_the_marks_of_the_training_file(small, tmp_path):
    lines = [f"{1 + row % 9}.{row:03};{row % 9}" for row in ROW]
    (tmp_path / "rows.csv").write_text("\n".join(["area;y", *lines]))
    (tmp_path / "points.csv").write_text("area\n4125.0\n")
    model = weft.Regressor(**small, decimal=",").fit(tmp_path / "rows.csv", "y")
    large = pytest.approx(model.predict({"area": 4125})[0], abs=1e-5)
    for rows in ({"area": "4.125"}, pd.DataFrame({"area": ["4.125"]}), tmp_path / "points.csv"):
        assert model.predict(rows)[0] == large
    for rows in ({"area": 4.125}, pd.DataFrame({"area": [4.125]}, dtype=object)):
        assert model.predict(rows)[0] == pytest.approx(model.predict({"area": 4})[0], abs=1e-5)
        assert model.predict(rows)[0] != large


@pytest.mark.parametrize(
    "labels",
    [
        ["0", "1"],
        ["False", "True"],
        ["cat ", "dog"],
        ["Yes", "yes"],
        ["1", "True"],
        [1.0, 2.0],
        [False, True],
        np.array([3, 5], np.uint8),
        np.array(["2024", "2025"], "M8[D]"),
        [b"a", b"b"],
    ],
)
def test_labels_come_back_from_a_file_as_they_were(labels, small, tmp_path):
    rows, y = {"x": ROW % 2}, np.asarray(labels)[ROW % 2]
    weft.Classifier(**small, out=tmp_path / "model").fit(rows, y)
    model = weft.load(tmp_path / "model")
    assert model.classes_.dtype == y.dtype
    assert np.array_equal(model.predict(rows), y)
    assert model.evaluate(rows, y)["accuracy"] == 1


def test_much_that_is_lost_is_a_warning(small, tmp_path):
    rows = pd.DataFrame({"user": [f"u{group}" for group in GROUP], "size": ROW / 7})
    model = weft.Regressor(**small).fit(rows, GROUP)
    with pytest.warns(weft.DataWarning, match="column 'user' has unseen ids") as caught:
        model.predict(rows.assign(user=GROUP))
    assert caught[0].filename == __file__
    with pytest.warns(weft.DataWarning, match="80 other cells such as 'big'"):
        model.predict(rows.assign(size=["big", "1", "2"] * 80))
    (tmp_path / "rows.csv").write_text("user,size\nu1,1\n,\nu2,2\n")
    with pytest.warns(weft.DataWarning, match="line 3: skipped as empty"):
        model.predict(tmp_path / "rows.csv")
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        model.predict(rows)


def test_rows_of_weight_zero_and_validation_weights(small):
    rows, y = {"x": np.r_[GROUP, 99]}, np.array([*"abc" * 80, "junk"])
    clean = weft.Classifier(**small).fit({"x": GROUP}, y[:-1], np.ones(240))
    model = weft.Classifier(**small).fit(rows, y, np.r_[np.ones(240), 0])
    assert np.array_equal(model.predict_proba(rows), clean.predict_proba(rows))

    def accuracy(*held_out):
        model = weft.Classifier(**small).fit({"x": GROUP}, y[:-1], validation_data=held_out)
        return model.history_[-1]["validation_accuracy"]

    assert accuracy({"x": [0, 1]}, ["a", "c"], [3, 1]) == 0.75
    with pytest.warns(weft.DataWarning, match="such as 'junk'"):
        assert accuracy(rows, y) == 1
