"""Batch 3: fifteen small models, among them CenterNet, a bidirectional LSTM, DLRM and a small GPT."""

import keras
import numpy as np
import tensorflow as tf
from keras import layers as L
from keras import ops
from kit import chain, module, signature, uncalibrated, weights
from stacks import by_name, lively, matrix, random_stack


def centernet_peaks(rng):
    stem, heat_head, size_head = matrix(rng, 3, 3, 3, 16), matrix(rng, 3, 3, 16, 3), matrix(rng, 1, 1, 16, 2)

    def call(image):
        y = tf.nn.relu(tf.nn.conv2d(image, stem, 2, "SAME"))
        heat = tf.sigmoid(tf.nn.conv2d(y, heat_head, 1, "SAME"))
        peaks = heat * tf.cast(tf.abs(heat - tf.nn.max_pool2d(heat, 3, 1, "SAME")) < 1e-6, tf.float32)
        scores, best = tf.math.top_k(tf.reshape(peaks, [1, -1]), 4)
        cells = best // 3
        sizes = tf.gather(tf.reshape(tf.nn.softplus(tf.nn.conv2d(y, size_head, 1, "SAME")), [1, -1, 2]), cells, batch_dims=1)
        centres = tf.cast(tf.stack([cells // 8, cells % 8], -1), tf.float32)
        return {"boxes": tf.concat([centres - sizes, centres + sizes], -1) / 8, "scores": scores, "classes": best % 3}

    return module(signature(call, image=[1, 16, 16, 3]))


def deep_speech_bilstm(rng):
    return uncalibrated(chain(
        (12, 16, 1), L.Conv2D(4, (3, 5), strides=2, padding="same", use_bias=False), L.BatchNormalization(), L.ReLU(),
        L.Reshape((6, 32)), L.Bidirectional(L.LSTM(12, return_sequences=True)), L.Dense(9, "softmax"), batch=1,
    ))


def dlrm_interactions(rng):
    tables = [weights(rng, 70, 16) for _ in range(3)]
    bottom, top, head = matrix(rng, 13, 16), matrix(rng, 22, 48), matrix(rng, 48, 1)
    below = np.flatnonzero(np.tri(4, k=-1))

    def call(dense, sparse):
        x = tf.nn.relu(dense @ bottom)
        rows = tf.stack([x, *(tf.nn.embedding_lookup(table, sparse[:, i]) for i, table in enumerate(tables))], 1)
        pairs = tf.gather(tf.reshape(tf.matmul(rows, rows, transpose_b=True), [-1, 16]), below, axis=1)
        return {"ctr": tf.sigmoid(tf.nn.relu(tf.concat([x, pairs], -1) @ top) @ head)[:, 0]}

    return module(signature(call, dense=[None, 13], sparse=([None, 3], tf.int64)))


class TokenAndPosition(L.Layer):
    def __init__(self, vocabulary, length, width):
        super().__init__()
        self.tokens = L.Embedding(vocabulary, width, embeddings_initializer="he_normal")
        self.positions = L.Embedding(length, width)

    def call(self, ids):
        return self.tokens(ids) + self.positions(ops.arange(ops.shape(ids)[1]))


def mini_gpt_any_length(rng):
    ids = keras.Input((None,), dtype="int32", name="ids")
    x = TokenAndPosition(48, 32, 24)(ids)
    for _ in range(2):
        h = L.LayerNormalization(epsilon=1e-5)(x)
        x = x + L.MultiHeadAttention(3, 8)(h, h, use_causal_mask=True)
        x = x + L.Dense(24)(ops.gelu(L.Dense(48)(L.LayerNormalization(epsilon=1e-5)(x)), approximate=True))
    return keras.Model(ids, L.Dense(48, use_bias=False)(L.LayerNormalization()(x)))


def mobilenet_v3_small(rng):
    net = keras.applications.MobileNetV3Small((32, 32, 3), alpha=0.75, weights=None, classes=10, include_preprocessing=False)
    return lively(net, rng, 1.3)


def super_resolution(rng):
    first, second, last = matrix(rng, 5, 5, 3, 16), matrix(rng, 3, 3, 16, 8), matrix(rng, 3, 3, 8, 12)

    def call(low):
        y = tf.tanh(tf.nn.conv2d(tf.pad(low, [[0, 0], [2, 2], [2, 2], [0, 0]], "REFLECT"), first, 1, "VALID"))
        y = tf.nn.conv2d(tf.nn.leaky_relu(tf.nn.conv2d(y, second, 1, "SAME")), last, 1, "SAME")
        return {"high": tf.nn.depth_to_space(y, 2) + tf.image.resize(low, (16, 16), "nearest")}

    return module(signature(call, low=[1, 8, 8, 3]))


def volume_unet(rng):
    x = keras.Input((8, 8, 8, 1), batch_size=1, name="x")
    skip = L.Conv3D(4, 3, padding="same", activation="relu")(x)
    low = L.Conv3D(10, 3, strides=2, padding="same", activation="relu")(skip)
    up = L.Conv3DTranspose(4, 2, strides=2, activation="relu")(low)
    return keras.Model(x, L.Conv3D(1, 1, activation="sigmoid")(L.Concatenate()([skip, up])))


def equilibrium_solver(rng):
    inject, recur, head = matrix(rng, 12, 32), matrix(rng, 32, 32) * 0.4, matrix(rng, 32, 3)

    def call(x):
        drive = x @ inject

        def refine(z, _):
            following = tf.tanh(z @ recur + drive)
            return following, tf.reduce_max(tf.abs(following - z))

        z, _ = tf.while_loop(lambda _, change: change > 1e-2, refine, (tf.zeros_like(drive), 1.0), maximum_iterations=20)
        return {"y": z @ head}

    return uncalibrated(module(signature(call, x=[1, 12])))


def jax_causal_attention(rng):
    import jax
    import jax.numpy as jnp
    from jax.experimental import jax2tf

    table, qkv, out = weights(rng, 40, 32), matrix(rng, 3, 32, 2, 16), matrix(rng, 2, 16, 32)

    def predict(tokens):
        x = jnp.take(table, tokens, axis=0)
        h = x * jax.lax.rsqrt(jnp.mean(x**2, -1, keepdims=True) + 1e-6)
        q, k, v = (jnp.einsum("btd,dhk->bthk", h, w) for w in qkv)
        scores = jnp.where(jnp.tril(jnp.ones((6, 6), bool)), jnp.einsum("bqhd,bkhd->bhqk", q, k) / 4, -1e9)
        mixed = jnp.einsum("bhqk,bkhd->bqhd", jax.nn.softmax(scores), v)
        return {"logits": (x + jnp.einsum("bthk,hkd->btd", mixed, out)) @ table.T}

    converted = jax2tf.convert(predict, with_gradient=False)
    return module(signature(lambda tokens: converted(tokens), tokens=([1, 6], tf.int32)))


def streaming_with_reset(rng):
    history, kernel, head = tf.Variable(tf.zeros((1, 4, 16))), matrix(rng, 5, 16, 16), matrix(rng, 16, 3)

    def step(frame):
        window = tf.concat([history, frame], 1)
        history.assign(window[:, 1:])
        return {"scores": tf.nn.softmax(tf.nn.relu(tf.nn.conv1d(window, kernel, 1, "VALID"))[:, 0] @ head)}

    reset = signature(lambda frames: {"history": history.assign(frames)}, frames=[1, 4, 16])
    return module(signature(step, frame=[1, 1, 16]), is_dynamic=True, variables=history, reset=reset)


def vector_quantizer(rng):
    encode, codebook, decode = matrix(rng, 24, 16), weights(rng, 64, 16, scale=1), matrix(rng, 16, 24)

    def call(frames):
        z = frames @ encode
        distances = tf.reduce_sum(z**2, -1, keepdims=True) - 2 * z @ codebook.T + np.sum(codebook**2, -1)
        codes = tf.argmin(distances, -1, tf.int32)
        return {"codes": codes, "decoded": tf.one_hot(codes, 64) @ codebook @ decode}

    return module(signature(call, frames=[None, 5, 24]))


def text_cnn_any_length(rng):
    ids = keras.Input((None,), dtype="int32", name="ids")
    x = L.SpatialDropout1D(0.2)(L.Embedding(100, 16, embeddings_initializer="he_normal")(ids))
    pooled = [L.GlobalMaxPooling1D()(L.Conv1D(16, size, activation="relu")(x)) for size in (2, 3, 5)]
    return keras.Model(ids, L.Dense(2, activation="softmax")(L.Concatenate()(pooled)))


MODELS = by_name(
    centernet_peaks, deep_speech_bilstm, dlrm_interactions, mini_gpt_any_length, mobilenet_v3_small, super_resolution,
    volume_unet, equilibrium_solver, jax_causal_attention, streaming_with_reset, vector_quantizer, text_cnn_any_length,
    *map(random_stack, (7, 8, 9)),
)
