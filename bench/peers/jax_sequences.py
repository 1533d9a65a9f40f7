"""Times `attention` or `lstm` in JAX, a whole step under one jit. Prints JSON Lines."""

import argparse
import functools
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import peer
from jax import Array
from jax_peer import learn, set_up_jax
from peer import HEADS, HIDDEN, LENGTH, WIDTH

Weights = dict[str, Array]
SETUPS = {"attention": ["dot_product_attention", "einsum"], "lstm": ["scan", "scan, unrolled"]}


def first_weights(workload: str) -> list[Weights]:
    """Of each layer. The last is the output's."""
    draw = np.random.default_rng(0)

    def layer(**shapes: tuple[int, int]) -> Weights:
        weights = {}
        for name, (rows, columns) in shapes.items():
            weights[name] = jnp.array(draw.uniform(-1, 1, (rows, columns)) / rows**0.5, jnp.float32)
            weights[f"{name} bias"] = jnp.zeros(columns)
        return weights

    if workload == "lstm":
        lstm = layer(input=(WIDTH, 4 * HIDDEN), recurrent=(HIDDEN, 4 * HIDDEN))
        return [lstm, layer(output=(HIDDEN, 1))]
    block = {"norm0": (1, WIDTH), "qkv": (WIDTH, 3 * WIDTH), "mixing": (WIDTH, WIDTH)}
    block |= {"norm1": (1, WIDTH), "hidden": (WIDTH, HIDDEN), "output": (HIDDEN, WIDTH)}
    return [layer(**block), layer(**block), layer(output=(WIDTH, 1))]


def dense(weights: Weights, name: str, x: Array) -> Array:
    return x @ weights[name] + weights[f"{name} bias"]


def block(setup: str, weights: Weights, x: Array) -> Array:
    """As in PyTorch's, it leaves out the bias by distance."""

    def normal(name: str, x: Array) -> Array:
        return jax.nn.standardize(x) * weights[name] + weights[f"{name} bias"]

    qkv = (normal("norm0", x) @ weights["qkv"]).reshape(-1, LENGTH, 3, HEADS, WIDTH // HEADS)
    if setup == "einsum":
        query, key, value = qkv.transpose(2, 0, 3, 1, 4)
        scores = jnp.einsum("bhqd,bhkd->bhqk", query, key) * (HEADS / WIDTH) ** 0.5
        shares = jax.nn.softmax(jnp.where(np.tri(LENGTH, dtype=bool), scores, -1e30))
        mixed = jnp.einsum("bhqk,bhkd->bqhd", shares, value)
    else:
        mixed = jax.nn.dot_product_attention(
            qkv[:, :, 0], qkv[:, :, 1], qkv[:, :, 2], is_causal=True
        )
    x = x + dense(weights, "mixing", mixed.reshape(x.shape))
    return x + dense(weights, "output", jax.nn.relu(dense(weights, "hidden", normal("norm1", x))))


def lstm(setup: str, weights: Weights, x: Array) -> Array:
    """Its rows come position by position."""

    def step(state: tuple[Array, Array], gates: Array) -> tuple[tuple[Array, Array], Array]:
        enter, forget, news, show = jnp.split(gates + state[0] @ weights["recurrent"], 4, -1)
        cell = jax.nn.sigmoid(forget) * state[1] + jax.nn.sigmoid(enter) * jnp.tanh(news)
        output = jax.nn.sigmoid(show) * jnp.tanh(cell)
        return (output, cell), output

    gates = dense(weights, "input", x).reshape(LENGTH, -1, 4 * HIDDEN)
    zeros = jnp.zeros((gates.shape[1], HIDDEN))
    outputs = jax.lax.scan(step, (zeros, zeros), gates, unroll=4 if "unrolled" in setup else 1)[1]
    return outputs.reshape(-1, HIDDEN)


def contender(options: argparse.Namespace, rows: peer.Rows, setup: str) -> peer.Contender:
    recurs = options.workload == "lstm"

    def loss_of(layers: list[Weights], x: Array, _positions: None, labels: Array) -> Array:
        for weights in layers[:-1]:
            x = (lstm if recurs else block)(setup, weights, x)
        logits = dense(layers[-1], "output", x)[:, 0]
        return jnp.mean(jax.nn.softplus(logits) - labels * logits)

    def batches(column: Any) -> list[Array]:
        each = column.reshape(-1, options.batch_size // LENGTH, LENGTH)
        return [jnp.array((batch.T if recurs else batch).ravel()) for batch in each]

    ids, labels = batches(rows.ids.astype(np.int32)), batches(rows.labels)
    run = jax.jit(functools.partial(learn, loss_of), donate_argnums=0)
    shape = (peer.TABLE_ROWS[options.workload][0], WIDTH)
    table = jax.random.uniform(jax.random.key(0), shape, minval=-0.5, maxval=0.5)
    layers = first_weights(options.workload)
    state = table, jnp.zeros(shape), layers, jax.tree.map(jnp.zeros_like, layers)

    def call(index: int) -> None:
        nonlocal state
        state, loss = run(state, (ids[index % len(ids)], None, labels[index % len(ids)]))
        if not np.isfinite(loss):
            raise ArithmeticError(f"JAX diverged in call {index}")

    return peer.Contender(f"JAX {jax.__version__}", setup, options.batch_size, call)


def main() -> None:
    parser = peer.contender_parser(__doc__, 4096)
    parser.add_argument("workload", choices=SETUPS)
    options = parser.parse_args()
    if options.precision != "fp32":
        parser.error("it runs in fp32 alone")
    set_up_jax(options)
    rows = peer.generated_rows(options.weft, options.workload, 16 * options.batch_size)
    peer.compete([contender(options, rows, setup) for setup in SETUPS[options.workload]], options)


if __name__ == "__main__":
    main()
