"""These tests run against an installed `weft` package: see scripts/check-install."""

import os

import numpy as np
import pandas as pd
import pytest

os.environ["WEFT_BACKEND"] = "cpu"


def shop_rows(count, seed):
    """Rows with every kind of column, and a score that depends on them."""
    draw = np.random.default_rng(seed)
    user, item = draw.integers(40, size=count), draw.integers(9, size=count)
    price = draw.lognormal(size=count)
    seconds = draw.integers(-2 * 10**9, 3 * 10**9, size=count)
    rows = pd.DataFrame(
        {
            "user": [f"u{index}" for index in user],
            "item": pd.Series([f"é{index}" for index in item]).mask(draw.random(count) < 0.05),
            "tags": ["|".join(draw.choice(list("abcde"), draw.integers(4))) for _ in user],
            "price": price,
            "visits": pd.Series(draw.poisson(2.0, count) / 2).mask(draw.random(count) < 0.1),
            "when": pd.Series(pd.to_datetime(seconds, unit="s")).mask(draw.random(count) < 0.05),
        }
    )
    return rows, user % 3 + item % 2 - 1.5 - np.log(price) + draw.normal(size=count) / 4


@pytest.fixture(scope="session")
def shop():
    return shop_rows(800, 1)


@pytest.fixture(scope="session")
def new_shop():
    return shop_rows(300, 2)


@pytest.fixture
def small():
    """Parameters of a quick run."""
    plain = {"preset": "fast", "ensemble": 1, "auto_cross": 0}
    return plain | {"hidden": [16], "epochs": 3, "lr": 0.02, "threads": 1}
