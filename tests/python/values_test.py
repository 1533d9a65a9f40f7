"""A typed source keeps its types, and one table gives one model in any form."""

import datetime
import json
import uuid
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import weft
from weft._table import Table

FILES = Path(__file__).parents[1] / "files" / "values"
ROWS = 200
ROW = np.arange(ROWS)
ZONES = ["UTC", "+05:30", "America/New_York", "Europe/Berlin", "Australia/Sydney"]


def random_columns(draw):
    """Some columns of any kind, as Python objects, with nulls."""
    zone = str(draw.choice(ZONES))
    users = [uuid.UUID(bytes=draw.bytes(16)) for _ in range(7)]
    start = pd.Timestamp("2024-01-01", tz="UTC")

    def word():
        return str(draw.choice(["Köln", "a, b", 'a "c"', "x"]))

    makers = {
        "count": lambda: int(draw.poisson(4)),
        "amount": lambda: float(draw.lognormal() * 10.0 ** draw.integers(-6, 6)),
        "item_id": lambda: 2**62 + int(draw.integers(9)),
        "city": word,
        "flag": lambda: bool(draw.integers(2)),
        "owner": lambda: users[draw.integers(7)],
        "born": lambda: datetime.date(1900, 1, 1) + datetime.timedelta(int(draw.integers(50000))),
        "seen": lambda: (
            (start + pd.Timedelta(milliseconds=int(draw.integers(4 * 10**10))))
            .tz_convert(zone)
            .to_pydatetime()
        ),
        "tags": lambda: draw.choice(["a", "b c", "d|e", "7"], draw.integers(4)).tolist(),
        "home": lambda: {"town": word(), "area": float(draw.random())},
    }
    chosen = draw.permutation(list(makers))[: draw.integers(4, 9)].tolist()
    return {n: [None if draw.random() < 0.1 else makers[n]() for _ in ROW] for n in chosen}


@pytest.mark.parametrize("seed", range(12))
def test_one_table_gives_one_model_in_any_form(seed, small, tmp_path):
    draw = np.random.default_rng(seed)
    columns = random_columns(draw) | {"y": draw.normal(size=ROWS).tolist()}
    records = [
        dict(zip(columns, cells, strict=True)) for cells in zip(*columns.values(), strict=True)
    ]
    objects = pd.DataFrame(columns, dtype=object)
    pd.DataFrame(Table.of(objects).columns, dtype=object).to_csv(tmp_path / "csv", index=False)
    (tmp_path / "json").write_text("\n".join(json.dumps(row, default=str) for row in records))
    table = pa.table(columns)
    pq.write_table(table, tmp_path / "parquet", row_group_size=int(draw.integers(20, 300)))
    typed = objects.assign(**{n: pd.Series(columns[n]) for n in {"seen", "amount"} & set(columns)})
    forms = [tmp_path / "csv", tmp_path / "json", tmp_path / "parquet", table, objects, typed]

    models = [weft.Regressor(**small).fit(form, "y") for form in forms]
    expected = models[0].predict(forms[0])
    assert expected.std() > 0
    for model, form in zip(models, forms, strict=True):
        assert np.array_equal(model.predict(forms[0]), expected)
        assert np.array_equal(models[0].predict(form), expected)


@pytest.mark.parametrize("zone", ZONES[:3])
def test_the_same_instant_predicts_the_same_in_any_zone(zone, small):
    when = pd.Series(pd.date_range("2024-01-01", periods=ROWS, freq="31h", tz="UTC"))
    local = when.dt.tz_convert(zone)
    model = weft.Regressor(**small).fit({"when": local}, local.dt.hour)
    expected = model.predict({"when": local.dt.tz_localize(None)})
    for other in (when.dt.tz_convert(name) for name in ZONES):
        for form in (other, other.astype(str), pa.array(other)):
            assert np.array_equal(model.predict({"when": form}), expected)
        assert model.predict({"when": str(other[5])})[0] == pytest.approx(expected[5], abs=1e-5)


def kept_cells(table, column, small, tmp_path, **how):
    """What the library reads in a Parquet column."""
    table = table.append_column("x", pa.array(np.arange(len(table)) / 7))
    pq.write_table(table.append_column("y", table["x"]), tmp_path / "rows.parquet", **how)
    model = weft.Regressor(**small, ignore=[column]).fit(tmp_path / "rows.parquet", "y")
    return set(model.evaluate(tmp_path / "rows.parquet", by=column)["groups"])


def test_parquet_times_keep_their_year_and_their_fraction(small, tmp_path):
    texts = ["9999-12-31 23:59:59.999999", "0001-01-01 00:00:00", "2024-03-01 10:00:00.125"]
    table = pa.table({"at": [datetime.datetime.fromisoformat(text) for text in texts * 9]})
    for how in ({}, {"use_deprecated_int96_timestamps": True, "store_schema": False}):
        assert kept_cells(table, "at", small, tmp_path, **how) == set(texts)
    texts = ["2024-03-01 10:00:00.000000001", "1969-12-31 23:59:59.999999999"]
    table = pa.table({"at": np.array(texts * 9, "M8[ns]")})
    assert kept_cells(table, "at", small, tmp_path, **how) == set(texts)


@pytest.mark.parametrize(
    "index",
    [
        pd.date_range("2024-01-01", periods=ROWS, name="day"),
        pd.period_range("2001-01", periods=ROWS, freq="M", name="day"),
        pd.RangeIndex(5, 5 + 3 * ROWS, 3, name="day"),
        pd.Index(ROW**2, name="day"),
        pd.MultiIndex.from_arrays([ROW % 3, ROW], names=["shop", "day"]),
    ],
)
def test_an_index_is_a_column_only_where_it_is_named(index, small, tmp_path):
    frame = pd.DataFrame({"x": ROW % 7 / 7, "y": ROW / 3}, index=index)
    frame.to_parquet(tmp_path / "rows.parquet")
    for options in ({"split_by": "day"}, {"split_by": "day", "ignore": ["day"]}):
        expected = weft.Regressor(**small, **options).fit(frame.reset_index("day"), "y")
        for rows in (frame, pa.table(frame), tmp_path / "rows.parquet"):
            model = weft.Regressor(**small, **options).fit(rows, "y")
            assert "validation: on the latest rows by 'day'" in "".join(model.notes_)
            assert model.predict(rows).shape == expected.predict(frame).shape
    for rows in (frame, pa.table(frame), tmp_path / "rows.parquet"):
        assert list(weft.Regressor(**small).fit(rows, "y").feature_names_in_) == ["x"]


def test_a_struct_that_is_named_stays_whole(small, tmp_path):
    homes = [{"town": f"t{row % 3}", "at": {"x": row / 9, "floor": row % 2}} for row in ROW]
    table = pa.table({"home": homes, "a": ROW % 5, "y": ROW / 7})
    pq.write_table(table, tmp_path / "rows.parquet")
    for rows in (table, pl.from_arrow(table), table.to_pandas(), tmp_path / "rows.parquet"):
        for ignored, used in [
            ("home", ["a"]),
            ("home.at", ["home.town", "a"]),
            ("home.town", ["home.at.x", "home.at.floor", "a"]),
        ]:
            model = weft.Regressor(**small, ignore=[ignored]).fit(rows, "y")
            assert model.explain(rows, evaluations=8).columns == used


def test_maps_and_lists_of_structs_mean_the_same_in_pandas(small):
    pairs = pa.array([[("a", row % 2), ("b", 1)] for row in ROW], pa.map_(pa.string(), pa.int64()))
    table = pa.table({"map": pairs, "cart": [[{"sku": "x", "count": row % 3}] for row in ROW]})
    model = weft.Regressor(**small).fit(table, ROW % 6)
    assert sorted(model.embeddings("cart").ids) == ["x:0", "x:1", "x:2"]
    assert np.array_equal(model.predict(table.to_pandas()), model.predict(table))


@pytest.mark.parametrize(
    ("markers", "kept"), [(np.nan, None), (-9, ["-9"]), ([np.nan, 0.0], ["0"])]
)
def test_markers_of_no_value_may_be_numbers(markers, kept, small):
    model = weft.Regressor(**small, missing=markers).fit({"x": ROW % 7}, ROW + 1)
    assert model.config_.get("missing") == kept


def test_nulls_are_not_texts_or_empty_lists(small, tmp_path):
    frame = pd.DataFrame({"x": ROW % 4, "region": ["EU", "NA", "null", None] * 50})
    frame["tags"] = [["a"], [], None, ["a", "b"]] * 50
    frame.to_parquet(tmp_path / "rows.parquet")
    for rows in (frame, pl.from_pandas(frame), tmp_path / "rows.parquet"):
        model = weft.MultiTarget(**small).fit(rows, ["region", "tags"])
        assert model.classes_["region"].tolist() == ["EU", "NA", "null"]
        metrics = model.evaluate(rows)
        assert (metrics["region.rows"], metrics["tags.rows"]) == (150, 150)


def test_lists_of_one_length_are_labels_for_a_multi_label_model(small):
    rows = {"x": ROW % 2}
    model = weft.Classifier(**small, task="multilabel").fit(rows, [["a", "b"], ["b", "c"]] * 100)
    assert model.classes_.tolist() == ["a", "b", "c"]
    assert model.evaluate({"x": [0, 1]}, [["a", "b"], ["b", "c"]])["rows"] == 2
    model = weft.Classifier(**small).fit(rows, pd.DataFrame({"tags": [["a"], ["b", "c"]] * 100}))
    assert model.classes_.tolist() == ["a", "b", "c"]
    model = weft.Classifier(**small, task="multilabel").fit(rows, np.eye(3, dtype=int)[ROW % 2])
    assert model.predict({"x": [0, 1]}).tolist() == [[1, 0, 0], [0, 1, 0]]


def test_what_is_no_column_is_refused_unless_it_is_ignored(small):
    frame = pd.DataFrame(
        {"x": ROW / 7, "odd": [pd.Series([1, 2])] * ROWS, "cut": "a\ud83d"}, dtype=object
    )
    with pytest.raises(TypeError, match="must be a string"):
        weft.Regressor(**small).fit(frame, ROW)
    weft.Regressor(**small, ignore=["odd"]).fit(frame, ROW, validation_data=(frame, ROW))
    with pytest.raises(weft.BadInputError, match="two columns of one name"):
        weft.Regressor(**small).fit({"x": ROW}, frame[["x", "x"]])
    levels = pd.DataFrame({("a", "x"): ROW / 7, ("b", "x"): ROW % 3})
    model = weft.Regressor(**small).fit(levels, ROW)
    assert np.array_equal(model.predict(levels.iloc[:, ::-1]), model.predict(levels))


@pytest.mark.parametrize("frequency", ["Y", "Q", "M", "W", "D", "h", "min", "s"])
def test_periods_mean_the_same_in_parquet(frequency, small, tmp_path):
    periods = pd.period_range("1969-11-03", periods=8, freq=frequency).repeat(5)
    rows = pd.DataFrame({"x": periods, "y": np.arange(40.0)})
    model = weft.Regressor(**small).fit(rows, "y")
    rows.to_parquet(tmp_path / "rows.parquet")
    assert len(set(model.predict(rows))) == 8
    np.testing.assert_array_equal(model.predict(tmp_path / "rows.parquet"), model.predict(rows))


def test_long_parquet_cells_after_short_ones_lose_no_row(small, tmp_path):
    model = weft.Regressor(**small).fit({"user": ["a", "b"] * 20}, [0.0, 1.0] * 20)
    users = pa.array(["a", "b"] * 10_000 + ["x" * 100_000] * 900 + ["b"] * 50)
    path = tmp_path / "delta.parquet"
    delta = {"use_dictionary": False, "column_encoding": "DELTA_BYTE_ARRAY"}
    pq.write_table(pa.table({"user": users}), path, **delta)
    a, b, unseen = model.predict({"user": ["a", "b", "x"]})
    expected = [a, b] * 10_000 + [unseen] * 900 + [b] * 50
    np.testing.assert_allclose(model.predict(path), expected, atol=1e-6)


def test_parquet_is_refused_by_its_limits_only_in_columns_that_are_used(small, tmp_path):
    def write(texts, codes):
        page = pa.DictionaryArray.from_arrays(pa.array(codes, pa.int32()), texts)
        table = pa.table(
            {"page": page, "x": np.arange(len(codes)) % 3, "y": np.arange(len(codes)) % 2}
        )
        pq.write_table(table, path, compression="zstd", dictionary_pagesize_limit=1 << 30)

    path = tmp_path / "rows.parquet"
    write(["a", "b" * (2 << 20)], [0] * 5000 + [1] * 100)
    with pytest.raises(weft.BadInputError, match=r"row 5001: the cell in column 'page' is longer"):
        weft.Classifier(**small).fit(path, "y")
    write(["a" * 500_000], [0] * 5000)
    with pytest.raises(weft.BadInputError, match="expands to more than the limit"):
        weft.Classifier(**small).fit(path, "y")
    assert len(weft.Classifier(**small, ignore=["page"]).fit(path, "y").predict(path)) == 5000


@pytest.mark.parametrize("version", [3, 4])
def test_a_stored_model_reads_values_as_it_did(version):
    model = weft.load(FILES / f"v{version}.safetensors", threads=1)
    expected = pd.read_csv(FILES / f"v{version}.csv")["prediction"]
    for rows in (FILES / "rows.parquet", pq.read_table(FILES / "rows.parquet")):
        np.testing.assert_allclose(model.predict(rows), expected, rtol=0, atol=1e-6)
    columns = model.partial_fit(FILES / "rows.parquet", "y").feature_names_in_
    assert ("home" in columns) == (version == 3)


def test_a_released_checkpoint_resumes_with_its_own_reading(tmp_path):
    (tmp_path / "run").write_bytes((FILES / "v3.checkpoint").read_bytes())
    options = {"hidden": [2], "embedding_size": 1, "epochs": 2, "batch_size": 8, "threads": 1}
    model = weft.Regressor(**options, resume=tmp_path / "run").fit(FILES / "rows.parquet", "y")
    expected = pd.read_csv(FILES / "v3.csv")["prediction"]
    np.testing.assert_allclose(model.predict(FILES / "rows.parquet"), expected, rtol=0, atol=1e-4)
