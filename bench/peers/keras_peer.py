"""Times `wide` in Keras on TensorFlow, with sparse Adagrad and with XLA. Prints JSON Lines."""

import argparse

import keras
import peer
import tensorflow as tf

# One call runs this many steps, so that Python's share of the time is small.
STEPS_IN_CALL = 16


def wide() -> keras.Model:
    rows = peer.TABLE_ROWS["wide"]
    ids = keras.Input((len(rows),), dtype="int64")
    x = keras.layers.Concatenate()(
        [keras.layers.Embedding(count, 50)(ids[:, i]) for i, count in enumerate(rows)]
    )
    for units in (256, 128):
        x = keras.layers.Dense(units, activation="relu")(x)
    return keras.Model(ids, keras.layers.Dense(1)(x))


def measure(options: argparse.Namespace, rows: peer.Rows, size: int, xla: bool) -> None:
    model = wide()
    model.compile(
        keras.optimizers.Adagrad(peer.LEARNING_RATE),
        keras.losses.BinaryCrossentropy(from_logits=True),
    )
    model.optimizer.build(model.trainable_variables)
    ids, labels = tf.constant(rows.ids), tf.constant(rows.labels[:, None])
    step = tf.function(model.train_step, jit_compile=xla)
    calls = len(rows.labels) // (size * STEPS_IN_CALL)

    def steps(first: tf.Tensor) -> None:
        for batch in tf.range(first, first + STEPS_IN_CALL):
            taken = tf.range(batch * size, (batch + 1) * size)
            step(tuple(tf.gather(part, tf.ensure_shape(taken, [size])) for part in (ids, labels)))

    run = tf.function(steps)
    rate = peer.steps_per_second(
        lambda i: run(tf.constant(i % calls * STEPS_IN_CALL)),
        options.seconds,
        model.optimizer.iterations.numpy,
    )
    peer.report(f"Keras {keras.__version__}", "XLA" if xla else "graph", size, rate * STEPS_IN_CALL)


def main() -> None:
    parser = peer.parser(__doc__)
    parser.add_argument("--batch-size", type=peer.whole_numbers, default=[1024])
    options = parser.parse_args()

    if options.device == "cpu":
        tf.config.set_visible_devices([], "GPU")
    tf.config.experimental.enable_tensor_float_32_execution(False)
    tf.config.threading.set_intra_op_parallelism_threads(options.threads)
    rows = peer.generated_rows(options.weft, "wide", 262_144)
    for size in options.batch_size:
        for xla in (False, True):
            measure(options, rows, size, xla)


if __name__ == "__main__":
    main()
