"""Checks that PyTorch, given Weft's weights and batch, gets the same outputs and gradients.

Each architecture is trained on each task for two full-batch Adam steps. The model after the first
gives the weights and the outputs. The second step's gradient is what it added to Adam's first
moment, which the two checkpoints hold.
"""

import io
import json
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import peer
import torch
from safetensors import safe_open
from torch import Tensor
from torch.nn import functional

TOLERANCE = 1e-4
ROWS = 96
ID_COLUMNS = ["user", "item", "tags"]
NUMBER_COLUMNS = ["price", "age"]
TASKS = ["binary", "multiclass", "regression"]
QUANTILES = [0.1, 0.5, 0.9]
# Each is one target, as its task and the flags for it. "several" has them all, with gaps.
LOSSES: dict[str, tuple[str, dict[str, str]]] = {
    "poisson": ("counts", {"loss": "poisson"}),
    "tweedie": ("counts", {"loss": "tweedie:1.3"}),
    "mae": ("regression", {"loss": "mae"}),
    "huber": ("regression", {"loss": "huber:1.5"}),
    "quantile": ("regression", {"loss": "quantile:" + ",".join(map(str, QUANTILES))}),
    "weighted": ("binary", {"class-weight": "1=3"}),
    "balanced": ("multiclass", {"class-weight": "balanced"}),
    "multilabel": ("multilabel", {}),
}
WIDTH = 6
PIECES = 4
BETA1 = 0.9
OPTIONS = {
    "multi-valued": "tags",
    "pooling": "mean",
    "embedding-size": WIDTH,
    "hidden": "24,12",
    "number-pieces": PIECES,
    "validation": 0,
    "batch-size": ROWS,
    "epochs": 2,
    "optimizer": "adam",
    "table-optimizer": "adam",
    "lr": 0.05,
    "weight-decay": 0,
    "table-weight-decay": 0,
    "dropout": 0,
    "id-dropout": 0,
    "average": 0,
}


def generated_frame(task: str) -> pd.DataFrame:
    draws = np.random.default_rng(0)
    targets = {
        "binary": draws.integers(2, size=ROWS),
        "multiclass": draws.integers(3, size=ROWS),
        "regression": draws.normal(5, 2, ROWS).round(4),
        "counts": draws.poisson(1.5, ROWS),
        "multilabel": np.array(["p", "q", "p|q", "q|r"])[draws.integers(4, size=ROWS)],
    }
    names = {"several": list(LOSSES)}.get(task, [task])
    answers = {name: pd.Series(targets[LOSSES.get(name, [name])[0]]) for name in names}
    if len(names) > 1:
        answers = {name: y.mask(draws.random(ROWS) < 0.2) for name, y in answers.items()}
    tags = [draws.choice(list("abcdef"), draws.integers(1, 4), replace=False) for _ in range(ROWS)]
    return pd.DataFrame(
        {
            "user": [f"u{user}" for user in draws.integers(30, size=ROWS)],
            "item": [f"i{item}" for item in draws.integers(7, size=ROWS)],
            "tags": ["|".join(cell) for cell in tags],
            "price": draws.lognormal(0, 1, ROWS).round(4),
            "age": draws.normal(0, 1, ROWS).round(4),
            **answers,
        }
    )


def id_shares(cells: pd.Series) -> Tensor:
    """Rows × table rows: each id's share of its cell. After row 0 the commonest id is first."""
    counts = cells.str.get_dummies("|")
    order = sorted(counts.columns, key=lambda name: (-counts[name].sum(), name))
    shares = torch.tensor(counts[order].to_numpy(), dtype=torch.float64)
    return functional.pad(shares / shares.sum(1, keepdim=True), (1, 0))


def ramps(values: pd.Series, knots: list[float]) -> Tensor:
    position = torch.tensor(np.interp(values, knots, np.linspace(0, PIECES, len(knots))))
    return (position[:, None] - torch.arange(PIECES)).clamp(0, 1) - 0.5


class Networks:
    """Weft's architectures on one batch, in double precision."""

    def __init__(self, weights: dict[str, Tensor], frame: pd.DataFrame, schema: Any) -> None:
        self.weights = weights
        self.shares = {column: id_shares(frame[column]) for column in ID_COLUMNS}
        encodings = zip(NUMBER_COLUMNS, schema["numbers"], strict=True)
        self.numbers = torch.cat([ramps(frame[name], how["knots"]) for name, how in encodings], 1)

    def look_up(self, tables: str) -> list[Tensor]:
        return [self.shares[name] @ self.weights[f"{tables}.{name}"] for name in ID_COLUMNS]

    def dense(self, name: str, x: Tensor) -> Tensor:
        parts = [f"{name}.embedding_weight", f"{name}.weight"]
        matrix = torch.cat([self.weights[part] for part in parts if part in self.weights])
        return x @ matrix + self.weights[f"{name}.bias"]

    def layers(self, name: str, x: Tensor) -> Tensor:
        return self.dense(f"{name}1", self.dense(f"{name}0", x).relu()).relu()

    def inputs(self) -> Tensor:
        return torch.cat([*self.look_up("embedding"), self.numbers], 1)

    def linear(self, name: str = "output") -> Tensor:
        return torch.stack(self.look_up("wide")).sum(0) + self.dense(name, self.numbers)

    def pair_term(self) -> Tensor:
        of_numbers = self.dense("number_vector", self.numbers)
        vectors = torch.stack([*self.look_up("embedding"), of_numbers])
        pairs = (vectors.sum(0).square() - vectors.square().sum(0)) / 2
        if "pair_output.weight" in self.weights:
            return self.dense("pair_output", pairs)
        return pairs.sum(1, keepdim=True)

    def mlp(self) -> Tensor:
        return self.dense("output", self.layers("hidden", self.inputs()))

    def wide_deep(self) -> Tensor:
        return self.mlp() + self.linear("linear")

    def fm(self) -> Tensor:
        return self.linear() + self.pair_term()

    def deepfm(self) -> Tensor:
        return self.wide_deep() + self.pair_term()

    def dcn(self) -> Tensor:
        crossed = inputs = self.inputs()
        for name in ("cross0", "cross1"):
            crossed = inputs * self.dense(name, crossed) + crossed
        return self.dense("output", torch.cat([crossed, self.layers("hidden", inputs)], 1))

    def dlrm(self) -> Tensor:
        bottom = self.layers("bottom", self.numbers)
        vectors = torch.stack([bottom, *self.look_up("embedding")], 1)
        later, earlier = torch.tril_indices(vectors.shape[1], vectors.shape[1], -1)
        dots = (vectors @ vectors.mT)[:, later, earlier]
        return self.dense("output", self.layers("hidden", torch.cat([bottom, dots], 1)))


MODELS: dict[str, Callable[[Networks], Tensor]] = {
    "wide-deep": Networks.wide_deep,
    "mlp": Networks.mlp,
    "linear": Networks.linear,
    "fm": Networks.fm,
    "deepfm": Networks.deepfm,
    "dcn": Networks.dcn,
    "dlrm": Networks.dlrm,
}


def predictions_and_loss(scores: Tensor, y: pd.Series, task: str) -> tuple[Tensor, Tensor]:
    targets = torch.tensor(y.to_numpy())
    if task == "multiclass":
        return scores.softmax(1), functional.cross_entropy(scores, targets)
    if task == "binary":
        loss = functional.binary_cross_entropy_with_logits(scores[:, 0], targets.double())
        return torch.cat([-scores, scores], 1).sigmoid(), loss
    mean, deviation = targets.mean(), targets.std(correction=0)
    return scores * deviation + mean, functional.mse_loss(
        scores[:, 0], (targets - mean) / deviation
    )


def head_loss(scores: Tensor, y: pd.Series, about: Any) -> tuple[Tensor, Tensor]:
    """One target's predictions, and its loss summed over the rows that have it."""
    name, offset, scale = about["target"], about["target_mean"], about["target_scale"]
    own, y = scores[torch.tensor(y.notna().to_numpy())], y.dropna()
    if name == "multilabel":
        flags = torch.tensor(y.str.get_dummies("|").to_numpy(), dtype=torch.float64)
        return scores.sigmoid(), functional.binary_cross_entropy_with_logits(
            own, flags, reduction="sum"
        )
    targets = (torch.tensor(y.to_numpy(float)) - offset) / scale
    if name in ("weighted", "balanced"):
        labels = targets.long()
        weights = 1 / labels.bincount().double() if name == "balanced" else torch.tensor([1.0, 3.0])
        weights = weights.double() / weights[labels].double().mean()
        if name == "weighted":
            scores, own = functional.pad(scores, (1, 0)), functional.pad(own, (1, 0))
        return scores.softmax(1), functional.cross_entropy(own, labels, weights, reduction="sum")
    if name == "poisson":
        return scores.exp() * scale, 2 * functional.poisson_nll_loss(
            own[:, 0], targets, reduction="sum"
        )
    if name == "tweedie":
        mean = own[:, 0].exp()
        return scores.exp() * scale, 2 * (targets * mean**-0.3 / 0.3 + mean**0.7 / 0.7).sum()
    values = scores.sort(1).values * scale + offset
    values = values.clamp(min=0) if about.get("never_negative") else values
    if name == "mae":
        return values, functional.l1_loss(own[:, 0], targets, reduction="sum")
    if name == "huber":
        return values, functional.huber_loss(own[:, 0], targets, reduction="sum", delta=1.5 / scale)
    levels, errors = torch.tensor(QUANTILES, dtype=torch.float64), targets[:, None] - own
    return values, torch.maximum(levels * errors, (levels - 1) * errors).sum()


def heads_loss(scores: Tensor, frame: pd.DataFrame, targets: list[Any]) -> tuple[Tensor, Tensor]:
    widths = [3 if t["target"] in ("quantile", "balanced", "multilabel") else 1 for t in targets]
    heads = [
        head_loss(own, frame[about["target"]], about)
        for own, about in zip(scores.split(widths, 1), targets, strict=True)
    ]
    return torch.cat([h[0] for h in heads], 1), torch.stack([h[1] for h in heads]).sum() / ROWS


def target_flags(task: str) -> list[str]:
    if task in TASKS:
        return ["--target", task, "--task", task]
    names = list(LOSSES) if task == "several" else [task]
    flags = ["--target", ",".join(names)]
    for name in names:
        for flag, value in LOSSES[name][1].items():
            flags += [f"--{flag}", f"{name}={value}"]
    return flags


def tensors_in(path: Path, prefix: str) -> dict[str, Tensor]:
    with safe_open(path, "pt") as file:
        names = [name for name in file.keys() if name.startswith(prefix)]  # noqa: SIM118
        return {name.removeprefix(prefix): file.get_tensor(name).double() for name in names}


def differences(weft: Callable[..., str], model: str, task: str, folder: Path) -> list[float]:
    """The largest in an output, and in a gradient as a share of its tensor's largest."""
    frame = generated_frame(task)
    rows = folder / "rows.csv"
    frame.to_csv(rows, index=False, na_rep="NA")
    unused = {"linear": ["hidden", "embedding-size"], "fm": ["hidden"]}.get(model, [])
    options = {name: value for name, value in OPTIONS.items() if name not in unused}
    options |= {"model": model} | ({"bottom": 8} if model == "dlrm" else {})
    flags = [word for name, value in options.items() for word in (f"--{name}", value)]
    for steps in (1, 2):
        files = ["--out", folder / f"model{steps}", "--checkpoint", folder / f"step{steps}"]
        weft("train", rows, *flags, *target_flags(task), "--max-steps", steps, *files)
    first, second = (tensors_in(folder / f"step{steps}", "first.") for steps in (1, 2))
    predicted = pd.read_csv(io.StringIO(weft("predict", folder / "model1", rows)))

    weights = {k: w.requires_grad_() for k, w in tensors_in(folder / "step1", "live.").items()}
    with safe_open(folder / "model1", "pt") as file:
        schema = json.loads(file.metadata()["schema"])
    scores = MODELS[model](Networks(weights, frame, schema))
    if task in TASKS:
        predictions, loss = predictions_and_loss(scores, frame[task], task)
    else:
        predictions, loss = heads_loss(scores, frame, schema["targets"])
    labelled = [target["target"] for target in schema.get("targets", [schema]) if target["classes"]]
    labels = [f"{name}.prediction" if task == "several" else "prediction" for name in labelled]
    columns = predicted.drop(columns=labels)
    expected = torch.autograd.grad(loss, list(weights.values()))
    errors = [
        ((second[name] - BETA1 * first[name]) / (1 - BETA1) - right).abs().max() / right.abs().max()
        for name, right in zip(weights, expected, strict=True)
    ]
    output_error = (torch.tensor(columns.to_numpy()) - predictions).abs().max()
    return [output_error.item(), torch.stack(errors).max().item()]


def main() -> None:
    parser = peer.parser(__doc__)
    parser.add_argument("--backend", default="cpu", help="Weft's; PyTorch stays on the CPU")
    arguments = parser.parse_args()

    def weft(*words: object) -> str:
        device = ["--backend", arguments.backend, "--threads", arguments.threads]
        command = [str(word) for word in (arguments.weft, *words, *device)]
        result = subprocess.run(command, capture_output=True, text=True, check=False)
        if result.returncode != 0:
            sys.exit(result.stderr)
        return result.stdout

    agree = True
    print("| model | task | outputs | gradients |\n|---|---|---|---|")
    for model in MODELS:
        for task in [*TASKS, *(LOSSES if model == "wide-deep" else []), "several"]:
            with tempfile.TemporaryDirectory() as folder:
                outputs, gradients = differences(weft, model, task, Path(folder))
            print(f"| {model} | {task} | {outputs:.1e} | {gradients:.1e} |", flush=True)
            agree = agree and outputs <= TOLERANCE and gradients <= TOLERANCE
    if not agree:
        sys.exit(f"Weft and PyTorch differ by more than {TOLERANCE}")


if __name__ == "__main__":
    main()
