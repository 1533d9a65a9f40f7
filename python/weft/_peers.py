"""CatBoost's, LightGBM's and XGBoost's names for parameters, and the errors that give Weft's."""

import difflib
import functools
import inspect
from collections.abc import Callable, Collection, Iterable
from typing import Any, TypeVar, cast

from weft._errors import UnknownParameterError

Method = TypeVar("Method", bound=Callable[..., Any])

_THEIRS = {
    "lr": "learning_rate eta learning_rate_init",
    "epochs": "iterations n_estimators num_boost_round num_iterations num_trees max_iter",
    "patience": "early_stopping_rounds early_stopping_round od_wait n_iter_no_change",
    "stop_metric": "eval_metric metric",
    "categorical": "cat_features categorical_feature categorical_features",
    "text": "text_features",
    "numeric": "embedding_features",
    "ignore": "ignored_features",
    "loss": "loss_function objective",
    "class_weight": "class_weights auto_class_weights scale_pos_weight is_unbalance",
    "hidden": "depth max_depth num_leaves max_leaves hidden_layer_sizes",
    "weight_decay": "l2_leaf_reg reg_lambda lambda_l2",
    "number_pieces": "border_count max_bin",
    "validation": "validation_fraction eval_fraction",
    "seed": "random_seed random_state",
    "threads": "n_jobs thread_count num_threads nthread",
    "backend": "task_type device devices device_type",
    "verbose": "verbosity silent logging_level verbose_eval",
    "callback": "callbacks",
    "eval_set": "valid_sets eval_X eval_y",
    "partial_fit": "init_model",
}
_OURS = {theirs: ours for ours, names in _THEIRS.items() for theirs in names.split()}


def refuse_unknown(estimator: Any, names: Iterable[str], known: Collection[str], call: str) -> None:
    """Throws for the first of `names` that `call` does not take, and says what to write."""
    name = next((name for name in names if name not in known), None)
    if name is None:
        return
    kind = type(estimator).__name__
    own = inspect.signature(type(estimator).__init__).parameters
    in_fit = inspect.signature(estimator.fit).parameters
    alike = difflib.get_close_matches(name, [*own, *in_fit], 1, 0.8)
    ours = name if name in own or name in in_fit else _OURS.get(name, alike[0] if alike else "")
    if ours in own:
        advice = f"Weft's is `{ours}`, as in {kind}({ours}=...)"
    elif ours in in_fit:
        advice = f"Weft's is `{ours}`, as in fit(X, y, {ours}=...)"
    elif ours == "partial_fit":
        advice = "call `partial_fit` on the fitted model"
    else:
        advice = f"help(weft.{kind}) lists those that it has"
    raise UnknownParameterError(f"{call} has no parameter `{name}`; {advice}")


def naming_unknown(method: Method) -> Method:
    """Has a method refuse an unknown keyword as `refuse_unknown` does."""
    known = inspect.signature(method).parameters

    @functools.wraps(method)
    def checked(self: Any, *arguments: Any, **keywords: Any) -> Any:
        call = type(self).__name__ if method.__name__ == "__init__" else method.__name__
        refuse_unknown(self, keywords, known, call)
        return method(self, *arguments, **keywords)

    return cast(Method, checked)
