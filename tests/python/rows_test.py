"""One row as a dict of values, which takes a way of its own through the library."""

import pickle

import numpy as np
import pytest

import weft


def as_plain(row):
    return row | {"when": None if row["when"] is None else str(row["when"])}


@pytest.mark.parametrize(
    "columns",
    [{}, {"hash_buckets": {"item": 5, "tags": 3}, "cross": "user*price"}, {"share": "user+item"}],
)
def test_a_row_predicts_as_it_does_in_a_frame(shop, new_shop, small, columns):
    model = weft.Classifier(**small, **columns, multi_valued="tags").fit(shop[0], shop[1] > 0)
    frame = new_shop[0].head(60)
    expected = model.predict_proba(frame)
    rows = frame.astype(object).where(frame.notna(), None).to_dict("records")
    for row, wanted in zip(rows, expected, strict=True):
        plain = as_plain(row)
        assert model._dict_predictor().predict(plain) is not None
        listed = {name: [value] for name, value in plain.items()}
        # A Timestamp and a list of ids take the way of many rows.
        for form in (plain, listed, row, plain | {"tags": row["tags"].split("|")}):
            assert model.predict_proba(form).tolist() == [pytest.approx(wanted, abs=1e-6)]


def test_odd_values_mean_what_they_mean_among_many_rows(shop, small):
    model = weft.Regressor(**small, multi_valued="tags").fit(*shop)
    row = {"user": "u1", "item": "é2", "tags": "a", "price": 2, "visits": 1.5, "when": "2020-01-05"}
    odd = [
        None,
        float("nan"),
        "",
        " u3 ",
        "NA",
        "-",
        True,
        7,
        7.0,
        1e300,
        2**70,
        "1,5",
        "$3",
        "a| b||x",
        "3/4/2020",
    ]

    def outcome(X):
        try:
            return pytest.approx(model.predict(X)[0], abs=1e-5)
        except weft.BadInputError:
            return "refused"

    for name in row:
        for value in odd:
            one = row | {name: value}
            twice = outcome({key: [cell, cell] for key, cell in one.items()})
            assert outcome(one) == getattr(twice, "expected", twice), (name, value)

    with pytest.raises(weft.BadInputError, match="one dimension"):
        model.predict(row | {"user": ["u1", "u2"]})
    with pytest.raises(weft.BadInputError, match="no column 'item'"):
        model.predict({"user": "u1"})


def test_a_row_follows_new_parameters_and_new_weights(shop, small):
    model = weft.Regressor(**small).fit(*shop)
    row = {"user": "u1", "item": "é2", "tags": "a", "price": 2, "visits": 1.5, "when": "2020-01-05"}
    first = model.predict(row)
    assert pickle.loads(pickle.dumps(model)).predict(row) == first
    model.set_params(missing=["u1"])
    assert model.predict(row) == model.predict(row | {"user": None}) != first
    model.set_params(missing=None).fit(shop[0], -shop[1])
    assert not np.isclose(model.predict(row), first)
