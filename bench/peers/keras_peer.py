"""Times `wide` in Keras on TensorFlow, with sparse Adagrad and with XLA. Prints JSON Lines."""

import keras
import peer
import tensorflow as tf

# One call runs up to this many steps, so that Python's share of the time is small.
STEPS_IN_CALL = 16


def wide() -> keras.Model:
    rows, width = peer.TABLE_ROWS["wide"], peer.WIDTHS["wide"]
    ids = keras.Input((len(rows),), dtype="int64")
    x = keras.layers.Concatenate()(
        [keras.layers.Embedding(count, width)(ids[:, i]) for i, count in enumerate(rows)]
    )
    for units in (256, 128):
        x = keras.layers.Dense(units, activation="relu")(x)
    return keras.Model(ids, keras.layers.Dense(1)(x))


def contender(rows: peer.Rows, size: int, xla: bool) -> peer.Contender:
    count = max(1, min(STEPS_IN_CALL, 8192 // size))
    model = wide()
    model.compile(
        keras.optimizers.Adagrad(peer.LEARNING_RATE),
        keras.losses.BinaryCrossentropy(from_logits=True),
    )
    model.optimizer.build(model.trainable_variables)
    ids, labels = tf.constant(rows.ids), tf.constant(rows.labels[:, None])
    step = tf.function(model.train_step, jit_compile=xla)
    calls = len(rows.labels) // (size * count)

    def steps(first: tf.Tensor) -> None:
        for batch in tf.range(first, first + count):
            taken = tf.range(batch * size, (batch + 1) * size)
            step(tuple(tf.gather(part, tf.ensure_shape(taken, [size])) for part in (ids, labels)))

    run = tf.function(steps)
    return peer.Contender(
        f"Keras {keras.__version__}",
        "XLA" if xla else "graph",
        size * count,
        lambda i: run(tf.constant(i % calls * count)),
        model.optimizer.iterations.numpy,
    )


def main() -> None:
    parser = peer.contender_parser(__doc__, 1024)
    options = parser.parse_args()

    if options.device == "cpu":
        tf.config.set_visible_devices([], "GPU")
    tf.config.experimental.enable_tensor_float_32_execution(False)
    tf.config.threading.set_intra_op_parallelism_threads(options.threads)
    if options.precision == "bf16":
        keras.config.set_dtype_policy("mixed_bfloat16")
    peer.keep_freed_memory()
    rows = peer.generated_rows(options.weft, "wide", 262_144, options.ids)
    peer.compete([contender(rows, options.batch_size, xla) for xla in (False, True)], options)


if __name__ == "__main__":
    main()
