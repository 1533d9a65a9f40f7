"""Prints Weft's speed at ranking against PyTorch, JAX, implicit and FAISS, measured now.

With --split DIR, it also trains with the defaults on DIR/train.csv and scores on DIR/test.csv.
The peers get their batches and negatives grouped beforehand, and Weft groups them as it goes.
"""

import argparse
import json
import subprocess
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import peer
from race import SPEED

USERS, ITEMS, WIDTH, BATCH, NEGATIVES, TOP = 30_720, 40_000, 64, 1024, 2048, 20
TEMPERATURE, RATE, BETAS = 0.1, 0.02, (0.5, 0.999)
HISTORY_GAIN, DENOMINATOR_WEIGHT = 1.5, 1.5
Array = Any


def weft_output(options: argparse.Namespace, *arguments: object) -> str:
    command = [options.weft, *map(str, arguments)]
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def generated_log(options: argparse.Namespace) -> tuple[Array, Array]:
    """Each user's items, and which of them are not repeats."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "rows.csv")
        weft_output(options, "bench", "--workload", "ranking", "--write-data", path)
        bags = pd.read_csv(path)["id0"].str.split("|", expand=True)
    items = np.sort(bags.to_numpy(np.int64), axis=1)
    return items, np.diff(items, axis=1, prepend=-1) != 0


def planned_steps(items: Array, counts: Array) -> Iterator[tuple[Array, ...]]:
    """The users, the distinct items, the places of choices and negatives there, and weights."""
    draw = np.random.default_rng(0)
    for first in range(0, USERS, BATCH):
        users = np.arange(first, first + BATCH)
        drawn = draw.integers(ITEMS, size=NEGATIVES)
        rows, places = np.unique(np.append(drawn, items[users]), return_inverse=True)
        chosen = places[NEGATIVES:].reshape(BATCH, -1)
        yield users, rows, chosen, places[:NEGATIVES], counts[users].astype(np.float32)


def softmax_loss(xp: Any, users: Array, chosen: Array, negatives: Array, weights: Array) -> Array:
    """Weft's objective, on items at unit length, in `xp`: torch or jax.numpy."""
    shares = HISTORY_GAIN * weights / xp.sqrt(weights.sum(1))[:, None]
    pooled = users + (shares[:, :, None] * chosen).sum(1)
    square = (pooled * pooled).sum(1)[:, None]
    products = (chosen * pooled[:, None, :]).sum(2)
    cosines = (products - shares) / xp.sqrt(square - shares * (2 * products - shares))
    logits = (pooled / (xp.sqrt(square) * TEMPERATURE)) @ negatives.T
    denominators = DENOMINATOR_WEIGHT * xp.log(xp.exp(logits).mean(1))[:, None]
    return (weights * (denominators - cosines / TEMPERATURE)).sum() / weights.sum()


def adam(xp: Any, rows: Array, first: Array, second: Array, slope: Array) -> tuple[Array, ...]:
    first = BETAS[0] * first + (1 - BETAS[0]) * slope
    second = BETAS[1] * second + (1 - BETAS[1]) * slope * slope
    return rows - RATE * first / (xp.sqrt(second) + 1e-8), first, second


def first_state() -> list[list[Array]]:
    """For each tower, its table and Adam's two."""
    draw = np.random.default_rng(1)
    tables = [draw.uniform(-0.1, 0.1, (n, WIDTH)).astype(np.float32) for n in (USERS, ITEMS + 1)]
    return [[table, np.zeros_like(table), np.zeros_like(table)] for table in tables]


def torch_training(steps: list[tuple[Array, ...]], threads: int, compiled: bool) -> peer.Contender:
    import torch

    torch.set_num_threads(threads)
    state = [[torch.from_numpy(part) for part in tower] for tower in first_state()]
    batches = [[torch.from_numpy(part) for part in step] for step in steps]

    def loss(users: Array, items: Array, chosen: Array, drawn: Array, weights: Array) -> Array:
        unit, embed = torch.nn.functional.normalize(items), torch.nn.functional.embedding
        return softmax_loss(torch, users, embed(chosen, unit), embed(drawn, unit), weights)

    def update(*parts: Array) -> tuple[Array, ...]:
        return adam(torch, *parts)

    forward = torch.compile(loss, dynamic=True) if compiled else loss
    rule = torch.compile(update, dynamic=True) if compiled else update

    def step(index: int) -> None:
        *ids, chosen, drawn, weights = batches[index % len(batches)]
        users, items = (state[i][0].index_select(0, ids[i]).requires_grad_() for i in (0, 1))
        forward(users, items, chosen, drawn, weights).backward()
        for tower, rows, old in zip(state, ids, (users, items), strict=True):
            moments = (part.index_select(0, rows) for part in tower[1:])
            for part, new in zip(tower, rule(old.detach(), *moments, old.grad), strict=True):
                part.index_copy_(0, rows, new)

    return peer.Contender("PyTorch", "compiled" if compiled else "eager", BATCH, step)


def jax_training(steps: list[tuple[Array, ...]]) -> peer.Contender:
    import jax
    import jax.numpy as jnp

    most = max(len(step[1]) for step in steps)
    padded = [(u, np.pad(r, (0, most - len(r)), constant_values=ITEMS), *s) for u, r, *s in steps]
    batches, state = jax.device_put(padded), [jax.device_put(first_state())]

    def loss(users: Array, items: Array, chosen: Array, drawn: Array, weights: Array) -> Array:
        unit = items * jax.lax.rsqrt((items * items).sum(1, keepdims=True))
        return softmax_loss(jnp, users, unit[chosen], unit[drawn], weights)

    def learn(towers: Array, batch: tuple[Array, ...]) -> Array:
        old = [[part[batch[i]] for part in towers[i]] for i in (0, 1)]
        slopes = jax.grad(loss, (0, 1))(old[0][0], old[1][0], *batch[2:])
        new = [adam(jnp, old[i][0], old[i][1], old[i][2], slopes[i]) for i in (0, 1)]
        return [[towers[i][j].at[batch[i]].set(new[i][j]) for j in range(3)] for i in (0, 1)]

    jitted = jax.jit(learn, donate_argnums=0)

    def step(index: int) -> None:
        state[0] = jax.block_until_ready(jitted(state[0], batches[index % len(batches)]))

    return peer.Contender("JAX", "jit", BATCH, step)


def searches(items: Array, counts: Array, threads: int) -> Iterator[peer.Contender]:
    import faiss
    from implicit.cpu.als import AlternatingLeastSquares
    from scipy.sparse import csr_matrix
    from threadpoolctl import ThreadpoolController

    (users, _, _), (vectors, _, _) = first_state()
    seen = csr_matrix((np.ones(counts.sum(), np.float32), (np.nonzero(counts)[0], items[counts])))
    als = AlternatingLeastSquares(factors=WIDTH, num_threads=threads)
    als.user_factors, als.item_factors = users, vectors[:ITEMS]
    faiss.omp_set_num_threads(threads)
    index = faiss.IndexFlatIP(WIDTH)
    index.add(vectors[:ITEMS])

    def batch(call: int) -> Array:
        return np.arange(BATCH) + call * BATCH % USERS

    pools = ThreadpoolController()

    def recommend(call: int, blas_threads: int) -> None:
        with pools.limit(limits=blas_threads, user_api="blas"):
            als.recommend(batch(call), seen[batch(call)], TOP)

    yield peer.Contender("implicit", "threaded BLAS", BATCH, lambda i: recommend(i, threads))
    yield peer.Contender("implicit", "serial BLAS", BATCH, lambda i: recommend(i, 1))
    yield peer.Contender(
        "FAISS", "flat, keeping seen items", BATCH, lambda i: index.search(users[batch(i)], TOP)
    )


def compare(options: argparse.Namespace, mode: str, contenders: list[peer.Contender]) -> None:
    """The sides take turns, and each keeps its best round."""
    best: dict[str, float] = {}
    for _ in range(options.rounds):
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "results.json")
            case = ["--workload", "ranking", "--mode", mode, "--threads", options.threads]
            timing = ["--backends", "cpu", "--seconds", options.seconds, "--out", path]
            weft_output(options, "bench", *case, *timing)
            speeds = {"Weft": json.loads(path.read_text())["results"][0][SPEED]}
        speeds |= {f"{c.peer}, {c.setup}": c.round(options.seconds)[SPEED] for c in contenders}
        best = {name: max(speed, best.get(name, 0)) for name, speed in speeds.items()}
    for name, speed in best.items():
        print(f"| {mode} | {name} | {speed:,.0f} | {best['Weft'] / speed:.2f} |", flush=True)


def score_split(options: argparse.Namespace, split: Path) -> None:
    with tempfile.TemporaryDirectory() as folder:
        model, start = Path(folder, "model"), time.perf_counter()
        task = ["--task", "ranking", "--user", "user", "--item", "item", "--backend", "cpu"]
        run = ["--threads", options.threads, "--out", model]
        weft_output(options, "train", split / "train.csv", *task, *run)
        print(f"\n{split.name}: trained in {time.perf_counter() - start:.0f} s")
        print(weft_output(options, "eval", model, split / "test.csv", "--top", TOP))


def main() -> None:
    parser = peer.parser(__doc__)
    parser.add_argument("--rounds", type=int, default=3, help="turns of each side")
    parser.add_argument("--split", type=Path, action="append", default=[])
    parser.add_argument("--only", choices=["train", "predict"])
    options = parser.parse_args()
    peer.keep_freed_memory()
    items, counts = generated_log(options)
    print("| work | by | users/s | Weft's ratio |\n|---|---|---|---|")
    if options.only != "predict":
        steps = list(planned_steps(items, counts))
        forms = [torch_training(steps, options.threads, compiled) for compiled in (False, True)]
        compare(options, "train", [*forms, jax_training(steps)])
    if options.only != "train":
        compare(options, "predict", list(searches(items, counts, options.threads)))
    for split in options.split:
        score_split(options, split)


if __name__ == "__main__":
    main()
