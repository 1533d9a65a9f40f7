"""CatBoost and LightGBM, untuned but for stopping early on a tenth of the training rows."""

from functools import partial
from typing import Any, NamedTuple

import catboost
import lightgbm
import pandas as pd
from sklearn import metrics
from task import Scores, Task

PATIENCE = 50


class Rows(NamedTuple):
    train: Any
    held_out: Any
    test: Any


def read_alike(task: Task) -> tuple[Any, Any]:
    """The test's columns get the training file's types. An empty number is a missing one."""
    read_csv = partial(pd.read_csv, keep_default_na=False, na_values=[""], low_memory=False)
    train = read_csv(task.folder / "train.csv", dtype=dict.fromkeys(task.categorical, str))
    texts = train.select_dtypes(exclude=["number", "bool"])
    test = read_csv(task.folder / "test.csv", dtype=dict.fromkeys(texts, str))
    empty = dict.fromkeys(texts, "")
    return train.fillna(empty), test.fillna(empty)


def read(task: Task, seed: int) -> Rows:
    """A date becomes a time and its parts. If the test is later, the latest tenth is held out."""
    train, test = read_alike(task)
    held_out = train.sample(frac=0.1, random_state=seed).index
    for name in list(train.select_dtypes(exclude="number")):
        if not train[name].head(100).astype(str).str.match(r"\d{4}-\d\d-\d\d").all():
            continue
        if test[name].min() >= train[name].max():
            held_out = train[name].sort_values(kind="stable").index[-len(held_out) :]
        for rows in (train, test):
            dates = pd.to_datetime(rows[name]).dt.tz_localize(None)
            rows[name] = (dates - pd.Timestamp(0)).dt.total_seconds()
            for part in ("month", "day", "weekday", "hour"):
                rows[f"{name}_{part}"] = getattr(dates.dt, part)
    return Rows(train.drop(held_out), train.loc[held_out], test)


def scores_of(model: Any, task: Task, test: Any) -> Scores:
    truth = test.pop(task.target)
    if task.task == "regression":
        return {"rmse": metrics.root_mean_squared_error(truth, model.predict(test))}
    chances = model.predict_proba(test)
    scores = {"log_loss": metrics.log_loss(truth, chances, labels=model.classes_)}
    if task.task == "binary":
        scores["auc"] = metrics.roc_auc_score(truth == model.classes_[1], chances[:, 1])
    return scores


def catboost_scores(task: Task, seed: int, threads: int) -> Scores:
    train, held_out, test = read(task, seed)
    labels, held_out_labels = train.pop(task.target), held_out.pop(task.target)
    kind = catboost.CatBoostRegressor if task.task == "regression" else catboost.CatBoostClassifier
    model = kind(
        cat_features=list(train.select_dtypes(exclude="number")),
        early_stopping_rounds=PATIENCE,
        random_seed=seed,
        thread_count=threads or -1,
        allow_writing_files=False,
        verbose=False,
    )
    model.fit(train, labels, eval_set=(held_out, held_out_labels))
    return scores_of(model, task, test)


def lightgbm_scores(task: Task, seed: int, threads: int) -> Scores:
    train, held_out, test = rows = read(task, seed)
    for name in set(train.select_dtypes(exclude="number")) - {task.target}:
        ids = pd.CategoricalDtype(train[name].unique())
        for part in rows:
            part[name] = part[name].where(part[name].isin(ids.categories)).astype(ids)
    labels, held_out_labels = train.pop(task.target), held_out.pop(task.target)
    kind = lightgbm.LGBMRegressor if task.task == "regression" else lightgbm.LGBMClassifier
    model = kind(n_estimators=1000, random_state=seed, n_jobs=threads or -1, verbose=-1)
    stopping = lightgbm.early_stopping(PATIENCE, verbose=False)
    # LightGBM 4.7 warns of eval_set, but its eval_y refuses labels that are text.
    model.fit(train, labels, eval_set=[(held_out, held_out_labels)], callbacks=[stopping])
    return scores_of(model, task, test)
