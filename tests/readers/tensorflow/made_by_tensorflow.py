"""Run in a Python that has TensorFlow: writes graphs, and models that are not frozen, into the working folder."""

import numpy as np
import tensorflow

tf, raw = tensorflow.compat.v1, tensorflow.raw_ops
random = np.random.default_rng(0)


def w(*shape):
    return random.normal(0, 0.4, shape).astype("float32")


def dilated(x):
    blocks, edges = [2, 3], [[2, 2], [3, 3]]
    pads, crops = tf.required_space_to_batch_paddings(tf.shape(x)[1:3], blocks, edges)
    y = tf.nn.conv2d(tf.space_to_batch_nd(x, blocks, pads), w(3, 3, 3, 4), [1, 1, 1, 1], "VALID")
    return [
        tf.batch_to_space_nd(tf.nn.relu(tf.nn.bias_add(y, w(4))), blocks, crops),
        tf.nn.atrous_conv2d(x, w(2, 2, 3, 2), 3, "SAME"),
        tf.nn.atrous_conv2d(x, w(3, 3, 3, 2), 2, "VALID"),
    ]


def windows(x):
    sizes = [(1, 2), (2, 2), (3, 2), (4, 2), (5, 3), (2, 4)]
    convolutions = [tf.nn.conv2d(x, w(k, k, 3, 2), [1, s, s, 1], "SAME") for k, s in sizes]
    pools = [pool(x - 2, k, s, "SAME") for k, s in sizes for pool in (tf.nn.max_pool2d, tf.nn.avg_pool2d)]
    back = tf.nn.conv2d_transpose(convolutions[2], w(3, 3, 3, 2), tf.shape(x), [1, 2, 2, 1], "SAME")
    return [*convolutions, *pools, back]


def resizes(x):
    modes = [{}, {"align_corners": True}, {"half_pixel_centers": True}]
    sizes = [tf.shape(x)[1:3] * 2, tf.shape(x)[1:3] // 2 + 3, [7, 23]]
    ops = raw.ResizeBilinear, raw.ResizeNearestNeighbor
    return [op(images=x, size=size, **mode) for op in ops for mode in modes for size in sizes]


def arithmetic(x):
    whole = tf.cast(x * 9, tf.int32)
    functions = [tf.ceil, tf.round, tf.sign, lambda y: tf.div_no_nan(y, tf.floor(y)), lambda y: y // 0.3]
    return [
        *(function(x * 3) for function in functions),
        *(whole // -4, whole % -4, whole % 3, tf.reduce_max(whole, 3)),
        tf.cast((x > 0) & (x <= 0.5) | tf.not_equal(whole, -3), tf.float32),
        tf.cast(tf.reduce_any(x > 0.9, 3), tf.float32) + tf.cast(tf.reduce_all(x > -0.5, 3), tf.float32),
        tf.cast(tf.clip_by_value(x * 200, 0, 255), tf.uint8),
        tf.argmax(x, 1, output_type=tf.int32),
        *tf.nn.top_k(x, 2),
    ]


def layouts(x):
    y = tf.nn.conv2d(x, w(1, 1, 3, 4), [1, 1, 1, 1], "SAME")
    row = tf.nn.conv1d(tf.reduce_mean(y, 1), w(3, 4, 5), 1, "SAME", dilations=2)
    return [
        tf.nn.relu(row),
        tf.matmul(y, w(4, 6)),
        tf.stack([y, -y], -2),
        tf.stack(tf.unstack(y, axis=3)[::-1], 3),
        tf.transpose(y, [0, 2, 3, 1]) * w(4, 1),
        tf.gather(y, [[3, 0], [1, 1]], axis=3),
        tf.gather(y, 2, axis=1),
        y[:, None, 1:, ..., None, 2],
        y[..., ::-2],
        tf.pad(y, [[0, 0], [2, 1], [0, 3], [1, 0]], "SYMMETRIC"),
        tf.broadcast_to(tf.reduce_sum(y, 3, keepdims=True), tf.shape(y)),
        tf.nn.softmax(y, 1),
    ]


def quantised(x):
    integers = random.integers(0, 256, (5, 3))
    results = []
    for kind, values in ((tf.quint8, integers), (tf.qint8, integers - 128)):
        for mode in ("MIN_FIRST", "MIN_COMBINED", "SCALED"):
            for low, high in ((-1.0, 1.0), (-0.37, 0.37), (0.2, 0.9), (-3.0, -1.0))[: 2 if mode == "SCALED" else 4]:
                stored = raw.Dequantize(input=tf.constant(values, kind), min_range=low, max_range=high, mode=mode)
                results.append(tf.matmul(tf.reduce_mean(x, 1), stored, transpose_b=True))
    return results


for build in (dilated, windows, resizes, arithmetic, layouts, quantised):
    with tf.Graph().as_default() as graph:
        for index, result in enumerate(build(tf.placeholder(tf.float32, [None, None, None, 3], "x"))):
            tf.identity(result, f"y{index}")
    tf.io.write_graph(graph, ".", f"{build.__name__}.pb", as_text=False)
    tf.io.write_graph(graph, ".", f"{build.__name__}.pbtxt")

with tf.Graph().as_default(), tf.Session() as session:
    image = tf.placeholder(tf.float32, [1, 8, 8, 3], "x")
    tf.nn.conv2d(image, tf.Variable(w(3, 3, 3, 2)), [1, 1, 1, 1], "SAME", name="OUTPUT")
    session.run(tf.global_variables_initializer())
    tf.train.Saver().save(session, "saved/CHECKPOINT")
    tf.io.write_graph(session.graph, ".", "unfrozen.pb", as_text=False)

keras = tensorflow.keras
layers = [
    keras.layers.Conv2D(4, 3),
    keras.layers.BatchNormalization(),
    keras.layers.Flatten(),
    keras.layers.Dropout(0.5),
]
model = keras.Sequential([keras.Input((8, 8, 3)), *layers, keras.layers.Dense(5, "softmax")])
model.save("model.keras")
model.save("model.h5")
model.export("exported")
