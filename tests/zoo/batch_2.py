"""Batch 2: fifteen small models, among them a YOLO head, a conformer block and a decoder step with a KV cache."""

import keras
import numpy as np
import tensorflow as tf
from keras import layers as L
from keras import ops
from kit import chain, module, signature, weights
from stacks import by_name, lively, matrix, random_stack, rms_norm


def yolo_grid_decode(rng):
    stem, neck, head = matrix(rng, 3, 3, 3, 8), matrix(rng, 3, 3, 8, 16), matrix(rng, 1, 1, 16, 16)
    anchors = np.array([[4, 6], [9, 7]], "f4")

    def call(images):
        y = tf.nn.silu(tf.nn.conv2d(tf.nn.silu(tf.nn.conv2d(images, stem, 2, "SAME")), neck, 2, "SAME"))
        y = tf.sigmoid(tf.reshape(tf.nn.conv2d(y, head, 1, "SAME"), [-1, 4, 4, 2, 8]))
        xy, wh, objectness, classes = tf.split(y, [2, 2, 1, 3], -1)
        grid = tf.cast(tf.stack(tf.meshgrid(tf.range(4), tf.range(4)), -1), tf.float32)[:, :, None]
        boxes = tf.concat([(xy * 2 - 0.5 + grid) * 4, (wh * 2) ** 2 * anchors], -1) / 16
        return {"detections": tf.reshape(tf.concat([boxes, objectness * classes], -1), [-1, 32, 7])}

    return module(signature(call, images=[1, 16, 16, 3]))


def conformer_block(rng):
    def feed_forward(x):
        return x + 0.5 * L.Dense(24)(L.Dense(48, activation="swish")(L.LayerNormalization()(x)))

    features = keras.Input((20, 16), name="features")
    x = feed_forward(L.Conv1D(24, 3, strides=2, padding="same", activation="relu")(features))
    h = L.LayerNormalization()(x)
    x = x + L.MultiHeadAttention(2, 12)(h, h)
    h, gate = ops.split(L.Conv1D(48, 1)(L.LayerNormalization()(x)), 2, -1)
    h = h * ops.sigmoid(gate)
    x = x + L.Conv1D(24, 1)(L.Activation("swish")(L.BatchNormalization()(L.DepthwiseConv1D(5, padding="same")(h))))
    return keras.Model(features, L.Dense(10, activation="log_softmax")(L.LayerNormalization()(feed_forward(x))))


def deep_fm(rng):
    fields = keras.Input((5,), dtype="int64", name="fields")
    vectors = L.Embedding(80, 16, embeddings_initializer="he_normal")(fields + np.arange(5) * 16)
    linear = ops.sum(L.Embedding(12, 1)(fields), 1)
    pairs = 0.5 * ops.sum(ops.square(ops.sum(vectors, 1)) - ops.sum(ops.square(vectors), 1), -1, keepdims=True)
    deep = L.Dense(1)(L.Dense(24, activation="relu")(L.Flatten()(vectors)))
    return keras.Model(fields, L.Activation("sigmoid")(linear + pairs + deep))


def kv_cache_step(rng):
    table, gain = weights(rng, 36, 32), 1 + weights(rng, 32)
    wq, wk, wv, wo = (matrix(rng, 32, 32) for _ in range(4))

    def call(token, past_keys, past_values):
        x = tf.gather(table, token)
        q, k, v = (tf.reshape(rms_norm(x, gain) @ w, [1, 1, 4, 8]) for w in (wq, wk, wv))
        keys, values = tf.concat([past_keys, k], 1), tf.concat([past_values, v], 1)
        attention = tf.nn.softmax(tf.einsum("bqhd,bkhd->bhqk", q, keys) * 8**-0.5)
        x += tf.reshape(tf.einsum("bhqk,bkhd->bqhd", attention, values), [1, 1, 32]) @ wo
        return {"logits": tf.matmul(x[:, -1], table, transpose_b=True), "keys": keys, "values": values}

    return module(signature(call, token=([1, 1], tf.int32), past_keys=[1, None, 4, 8], past_values=[1, None, 4, 8]))


def mobilenet_v2(rng):
    return lively(keras.applications.MobileNetV2((32, 32, 3), alpha=0.35, weights=None, classes=10), rng, 1.2)


def selfie_label_map(rng):
    stem, depthwise, head = matrix(rng, 3, 3, 3, 8), weights(rng, 3, 3, 8, 1), matrix(rng, 1, 1, 8, 3)

    def call(image):
        y = tf.nn.relu(tf.nn.conv2d(tf.image.resize(image, (16, 16)), stem, 2, "SAME"))
        y = tf.nn.conv2d(tf.nn.relu6(tf.nn.depthwise_conv2d(y, depthwise, [1, 1, 1, 1], "SAME")), head, 1, "SAME")
        logits = tf.compat.v1.image.resize_bilinear(y, (12, 20), align_corners=True)
        return {"probabilities": tf.nn.softmax(logits), "labels": tf.argmax(logits, -1)}

    return module(signature(call, image=[1, 12, 20, 3]))


def xception_entry(rng):
    x = keras.Input((17, 17, 3), name="image")
    y = L.Conv2D(8, 3, activation="relu")(L.Rescaling(0.5, offset=-0.1)(x))
    for width in (16, 32):
        shortcut = L.BatchNormalization()(L.Conv2D(width, 1, strides=2, padding="same", use_bias=False)(y))
        for _ in range(2):
            y = L.BatchNormalization()(L.SeparableConv2D(width, 3, padding="same", use_bias=False)(L.ReLU()(y)))
        y = L.MaxPool2D(3, strides=2, padding="same")(y) + shortcut
    return keras.Model(x, L.Dense(4)(L.GlobalAveragePooling2D()(y)))


def greedy_generate(rng):
    table, start, recur, head = weights(rng, 14, 32, scale=1), matrix(rng, 16, 32), matrix(rng, 32, 32), matrix(rng, 32, 14)

    def call(context):
        state, token = tf.tanh(context @ start), tf.zeros([1], tf.int32)
        scores = tf.TensorArray(tf.float32, size=5, element_shape=[1, 14])
        for step in tf.range(5):
            state = tf.tanh(tf.gather(table, token) + state @ recur)
            logits = state @ head
            token = tf.argmax(logits, -1, tf.int32)
            scores = scores.write(step, logits)
        return {"logits": tf.transpose(scores.stack(), [1, 0, 2]), "last_token": token}

    return module(signature(call, context=[1, 16]))


def jax_convnet(rng):
    import jax
    from jax.experimental import jax2tf

    first, second, bias, head = matrix(rng, 3, 3, 1, 8), matrix(rng, 3, 3, 8, 16), weights(rng, 8), matrix(rng, 144, 10)

    def conv(x, kernel):
        return jax.lax.conv_general_dilated(x, kernel, (1, 1), "SAME", dimension_numbers=("NHWC", "HWIO", "NHWC"))

    def predict(x):
        window = (1, 2, 2, 1)
        x = jax.lax.reduce_window(jax.nn.relu(conv(x, first) + bias), -np.inf, jax.lax.max, window, window, "VALID")
        x = jax.lax.reduce_window(jax.nn.relu(conv(x, second)), 0.0, jax.lax.add, window, window, "VALID") / 4
        return {"logits": x.reshape(x.shape[0], -1) @ head}

    converted = jax2tf.convert(predict, with_gradient=False)
    return module(signature(lambda image: converted(image), image=[1, 12, 12, 1]))


def classify_and_embed(rng):
    net = chain((10, 10, 3), L.Conv2D(8, 3, activation="relu"), L.AveragePooling2D(2), L.Flatten(), L.Dense(16))
    head = chain((16,), L.ReLU(), L.Dense(4, activation="softmax"))
    return module(
        signature(lambda image: {"probabilities": head(net(image))}, image=[None, 10, 10, 3]),
        variables=[weight.value for weight in net.weights + head.weights],
        embed=signature(lambda image: {"embedding": net(image)}, image=[None, 10, 10, 3]),
        classify_embedding=signature(lambda embedding: {"probabilities": head(embedding)}, embedding=[None, 16]),
    )


def multi_label_tags(rng):
    x = keras.Input((48,), name="features")
    y = L.Normalization(mean=weights(rng, 48), variance=rng.uniform(0.5, 2, 48))(x)
    scores = L.Dense(9, activation="sigmoid")(L.Dense(32, activation="relu")(y))
    chosen = ops.greater(scores, 0.5)
    return keras.Model(x, {"scores": scores, "chosen": chosen, "count": ops.sum(ops.cast(chosen, "int32"), -1)})


def denoiser_any_size(rng):
    x = keras.Input((None, None, 3), name="image")
    y = L.Conv2D(12, 3, padding="same", activation="relu")(x)
    y = L.ReLU()(L.BatchNormalization()(L.Conv2D(12, 3, padding="same", use_bias=False)(y)))
    return keras.Model(x, ops.clip(x - L.Conv2D(3, 3, padding="same")(y), -2, 2))


MODELS = by_name(
    yolo_grid_decode, conformer_block, deep_fm, kv_cache_step, mobilenet_v2, selfie_label_map, xception_entry,
    greedy_generate, jax_convnet, classify_and_embed, multi_label_tags, denoiser_any_size,
    *map(random_stack, (4, 5, 6)),
)
