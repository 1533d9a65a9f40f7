"""Times `wide` and `dlrm` in JAX, with many steps under one jit. Prints JSON Lines."""

import argparse
import functools
import itertools
import os
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import peer
from jax import Array

Layers = list[tuple[Array, Array]]
Dense = dict[str, Layers]
# The table, its sums of squares, the dense layers and theirs.
State = tuple[Array, Array, Dense, Dense]
Batch = tuple[Array, Array, Array]

ROWS = {"wide": 262_144, "dlrm": 65_536}
SAMPLES_IN_CALL = {"wide": 4096, "dlrm": 2048}
# The type of a product's factors, and that of its result.
SETUPS: dict[str, dict[str, tuple[Any, Any]]] = {
    "fp32": {"scan": (jnp.float32, jnp.float32)},
    "bf16": {
        "scan, FP32 activations": (jnp.bfloat16, jnp.float32),
        "scan, bf16 activations": (jnp.bfloat16, jnp.bfloat16),
    },
}


def first_state(workload: str, rows: list[int], width: int) -> State:
    draw = np.random.default_rng(0)

    def uniform(shape: tuple[int, int], limit: float) -> Array:
        values = draw.random(shape, np.float32)
        values -= 0.5
        values *= 2 * limit
        return jnp.array(values)

    def mlp(*sizes: int) -> Layers:
        pairs = itertools.pairwise(sizes)
        return [(uniform((a, b), (6 / a) ** 0.5), jnp.zeros(b)) for a, b in pairs]

    if workload == "wide":
        dense = {"top": mlp(len(rows) * width, 256, 128, 1)}
    else:
        dots = len(rows) * (len(rows) + 1) // 2
        dense = {"bottom": mlp(13, 512, 256, width), "top": mlp(width + dots, 512, 256, 1)}
    squares = jnp.zeros((sum(rows), width if workload == "wide" else 1))
    return uniform((sum(rows), width), 0.05), squares, dense, jax.tree.map(jnp.zeros_like, dense)


def loss_of(
    types: tuple[Any, Any], dense: Dense, vectors: Array, numbers: Array, labels: Array
) -> Array:
    factor, result = types

    def product(a: Array, b: Array) -> Array:
        return jnp.matmul(a.astype(factor), b.astype(factor), preferred_element_type=result)

    def mlp(x: Array, layers: Layers) -> Array:
        for index, (weight, bias) in enumerate(layers):
            x = product(jax.nn.relu(x) if index else x, weight) + bias.astype(result)
        return x

    if "bottom" in dense:
        bottom = jax.nn.relu(mlp(numbers, dense["bottom"]))
        stack = jnp.concatenate([bottom[:, None], vectors.astype(result)], 1)
        left, right = np.tril_indices(stack.shape[1], -1)
        vectors = jnp.concatenate([bottom, product(stack, stack.mT)[:, left, right]], 1)
    logits = mlp(vectors.reshape(len(labels), -1), dense["top"])[:, 0].astype(jnp.float32)
    return jnp.mean(jax.nn.softplus(logits) - labels * logits)


def adagrad_change(gradient: Array, squares: Array) -> Array:
    return -peer.LEARNING_RATE * gradient / (jnp.sqrt(squares) + 1e-8)


def learn(loss_of: Callable[..., Array], state: State, batch: Batch) -> tuple[State, Array]:
    """One step. The loss takes the dense weights, the ids' vectors, the numbers and the labels."""
    table, table_squares, dense, dense_squares = state
    ids, numbers, labels = batch
    unchecked: dict[str, Any] = {"mode": "promise_in_bounds"}
    loss, (slopes, row_slopes) = jax.value_and_grad(loss_of, (0, 1))(
        dense, table.at[ids].get(**unchecked), numbers, labels
    )
    dense_squares = jax.tree.map(lambda s, g: s + g * g, dense_squares, slopes)
    dense = jax.tree.map(lambda w, g, s: w + adagrad_change(g, s), dense, slopes, dense_squares)
    # Each use of a row is squared by itself, which saves JAX the grouping that the others do.
    squares = row_slopes * row_slopes
    if table_squares.shape[1] == 1:
        squares = squares.mean(-1, keepdims=True)
    table_squares = table_squares.at[ids].add(squares, **unchecked)
    change = adagrad_change(row_slopes, table_squares.at[ids].get(**unchecked))
    return (table.at[ids].add(change, **unchecked), table_squares, dense, dense_squares), loss


def contender(options: argparse.Namespace, rows: peer.Rows, setup: str) -> peer.Contender:
    size = options.batch_size
    steps = max(1, SAMPLES_IN_CALL[options.workload] // size)
    table_rows = peer.table_rows(options.workload, options.tables)
    starts = np.cumsum([0, *table_rows[:-1]])
    arrays = ((rows.ids + starts).astype(np.int32), rows.numbers, rows.labels)
    calls = [
        tuple(
            jnp.array(a[first : first + steps * size].reshape(steps, size, *a.shape[1:]))
            for a in arrays
        )
        for first in range(0, len(rows.labels) - steps * size + 1, steps * size)
    ]
    step = functools.partial(learn, functools.partial(loss_of, SETUPS[options.precision][setup]))
    run = jax.jit(lambda state, batches: jax.lax.scan(step, state, batches), donate_argnums=0)
    width = options.embedding_size or peer.WIDTHS[options.workload]
    state = first_state(options.workload, table_rows, width)

    def call(index: int) -> None:
        nonlocal state
        state, losses = run(state, calls[index % len(calls)])
        if not np.isfinite(losses).all():
            raise ArithmeticError(f"JAX diverged in call {index}")

    return peer.Contender(f"JAX {jax.__version__}", setup, steps * size, call)


def set_up_jax(options: argparse.Namespace) -> None:
    # XLA takes a thread for each core that the process may use.
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[: options.threads])
    jax.config.update("jax_platforms", options.device)
    if options.precision == "fp32":
        jax.config.update("jax_default_matmul_precision", "float32")
    peer.keep_freed_memory()


def main() -> None:
    parser = peer.contender_parser(__doc__, 1024)
    parser.add_argument("workload", choices=ROWS)
    options = parser.parse_args()

    set_up_jax(options)
    rows = peer.generated_rows(
        options.weft, options.workload, ROWS[options.workload], options.ids, options.tables
    )
    peer.compete([contender(options, rows, setup) for setup in SETUPS[options.precision]], options)


if __name__ == "__main__":
    main()
