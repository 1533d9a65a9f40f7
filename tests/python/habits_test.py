"""What those who come from CatBoost and LightGBM write."""

import pickle
import pydoc

import numpy as np
import pytest
from sklearn.feature_selection import SelectFromModel

import weft


def test_eval_set_is_validation_data(shop, new_shop, small):
    def history(**held_out):
        return [
            e["validation_loss"] for e in weft.Regressor(**small).fit(*shop, **held_out).history_
        ]

    expected = history(validation_data=new_shop)
    assert history(eval_set=new_shop) == history(eval_set=[new_shop]) == expected != history()
    with pytest.raises(weft.InvalidArgumentError, match="or a list of one"):
        history(eval_set=[shop, new_shop])


def test_importances_are_in_the_order_of_the_columns(small):
    rows = np.random.default_rng(0).normal(size=(600, 4))
    rows[:, 0] = 1
    model = weft.Regressor(**small)
    assert not hasattr(model, "feature_importances_") and not hasattr(model, "best_epoch_")
    with pytest.warns(weft.DataWarning, match="the same in each row, and so left out: c1"):
        model.fit(rows, 3 * rows[:, 2] + rows[:, 1])
    shares = model.feature_importances_
    assert list(shares.argsort()) == [0, 3, 1, 2] and shares.sum() == pytest.approx(1)
    assert (pickle.loads(pickle.dumps(model)).feature_importances_ == shares).all()
    assert SelectFromModel(model, prefit=True, threshold=0.5).get_support(indices=True) == [2]


def test_the_stop_metric_chooses_the_best_epoch(shop, small):
    rows, score = shop
    noisy = score + np.random.default_rng(0).normal(size=len(score)) > 0
    chosen = set()
    for metric, sign in {"log_loss": -1, "auc": 1, "accuracy": 1}.items():
        model = weft.Classifier(**small | {"epochs": 12, "patience": 0}, stop_metric=metric)
        values = [sign * e[f"validation_{metric}"] for e in model.fit(rows, noisy).history_]
        assert values[model.best_epoch_ - 1] == max(values)
        chosen.add(model.best_iteration_)
    assert len(chosen) > 1
    assert weft.Classifier(**small, validation=0).fit(rows, noisy).best_epoch_ is None
    with pytest.raises(
        weft.InvalidArgumentError, match=r"`stop_metric` cannot be 'auc'.*rmse, mae"
    ):
        weft.Regressor(**small, stop_metric="auc").fit(rows, score)


@pytest.mark.parametrize(
    ("call", "advice"),
    [
        (lambda: weft.Classifier(learning_rate=0.1), r"Classifier\(lr="),
        (lambda: weft.Recommender(iterations=9), r"Recommender\(epochs="),
        (lambda: weft.Regressor().set_params(n_jobs=2), r"Regressor\(threads="),
        (lambda: weft.Regressor().fit([[1]], [1], cat_features=[0]), r"Regressor\(categorical="),
        (lambda: weft.Regressor().fit([[1]], [1], verbose=False), r"Regressor\(verbose="),
        (lambda: weft.Regressor(eval_set=[]), r"fit\(X, y, eval_set="),
        (lambda: weft.Regressor(epoch=3), r"Regressor\(epochs="),
        (lambda: weft.Regressor(bagging_temperature=1), r"help\(weft.Regressor\)"),
    ],
)
def test_a_peers_name_gets_wefts(call, advice):
    with pytest.raises(TypeError, match=advice):
        call()


def test_a_dropped_column_is_warned_of(shop, small):
    rows = shop[0].assign(key=[f"k{i}" for i in range(len(shop[1]))])
    with pytest.warns(weft.DataWarning, match=r"unique in each row, and so left out.*: key"):
        weft.Regressor(**small).fit(rows, shop[1])


def test_help_opens_with_the_main_parameters_and_their_defaults():
    opening = pydoc.render_doc(weft.Classifier, renderer=pydoc.plaintext)[:1800]
    assert ".fit(X, y)" in opening and "Default: standard" in opening
    assert "separator" not in opening
