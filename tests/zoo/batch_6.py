"""Batch 6: fifteen small models, among them a graph network, a tree ensemble, a Kalman filter and a flow warp."""

import keras
import numpy as np
import tensorflow as tf
from keras import layers as L
from kit import chain, module, signature, uncalibrated, weights
from stacks import by_name, matrix, random_stack, rms_norm


def graph_message_passing(rng):
    embed, message, head = matrix(rng, 6, 32), matrix(rng, 64, 32), matrix(rng, 32, 3)

    def call(nodes, senders, receivers):
        states = tf.nn.relu(nodes[0] @ embed)
        ends = tf.concat([tf.gather(states, senders[0]), tf.gather(states, receivers[0])], -1)
        states += tf.math.unsorted_segment_sum(tf.tanh(ends @ message), receivers[0], 12)
        return {"node_logits": states @ head, "graph_vector": tf.reduce_mean(states, 0, keepdims=True)}

    edges = ([1, 20], tf.int32)
    return module(signature(call, nodes=[1, 12, 6], senders=edges, receivers=edges))


def oblivious_tree_ensemble(rng):
    features, thresholds = rng.integers(0, 10, (16, 4)).astype("i4"), weights(rng, 16, 4)
    leaves = weights(rng, 16 * 16, 5)

    def call(row):
        turns = tf.cast(tf.gather(row, features, axis=1) > thresholds, tf.int32)
        reached = tf.reduce_sum(turns * [1, 2, 4, 8], -1) + tf.range(16) * 16
        return {"scores": tf.reduce_sum(tf.gather(leaves, reached), 1), "leaves": reached}

    return module(signature(call, row=[None, 10]))


def gated_wavenet(rng):
    audio = keras.Input((40, 1), name="audio")
    y, skips = L.Conv1D(16, 2, padding="causal")(audio), []
    for rate in (1, 2, 4):
        halves = [L.Conv1D(16, 2, padding="causal", dilation_rate=rate, activation=a)(y) for a in ("tanh", "sigmoid")]
        skips.append(L.Conv1D(16, 1)(L.Multiply()(halves)))
        y = L.Add()([y, skips[-1]])
    return keras.Model(audio, L.Conv1D(8, 1)(L.ReLU()(L.Add()(skips))))


def shifted_window_attention(rng):
    patch, qkv, head, bias = matrix(rng, 2, 2, 3, 24), matrix(rng, 24, 72), matrix(rng, 24, 4), weights(rng, 9, 9)

    def call(image):
        cells = tf.nn.conv2d(image, patch, 2, "VALID")
        rolled = tf.concat([cells[:, 1:], cells[:, :1]], 1)
        windows = tf.reshape(tf.transpose(tf.reshape(rolled, [2, 3, 2, 3, 24]), [0, 2, 1, 3, 4]), [4, 9, 24])
        query, key, value = tf.split(windows @ qkv, 3, -1)
        mixed = tf.nn.softmax(tf.einsum("wqd,wkd->wqk", query, key) * 24**-0.5 + bias) @ value
        return {"logits": tf.reshape(tf.reduce_mean(windows + mixed, [0, 1]), [1, 24]) @ head}

    return module(signature(call, image=[1, 12, 12, 3]))


def token_mixer_classifier(rng):
    image = keras.Input((12, 12, 3), name="image")
    y = L.Reshape((9, 32))(L.Conv2D(32, 4, 4)(image))
    y += L.Permute((2, 1))(L.Dense(9)(L.Dense(16, activation="gelu")(L.Permute((2, 1))(L.LayerNormalization()(y)))))
    y += L.EinsumDense("btf,fd->btd", (9, 32), bias_axes="d")(L.Dense(48, activation="gelu")(L.RMSNormalization()(y)))
    return keras.Model(image, L.UnitNormalization()(L.Dense(6)(L.GlobalAveragePooling1D()(y))))


def adaptive_style_transfer(rng):
    encode, decode = matrix(rng, 3, 3, 3, 16), matrix(rng, 3, 3, 16, 3)

    def convolve(x, kernel):
        return tf.nn.conv2d(tf.pad(x, [[0, 0], [1, 1], [1, 1], [0, 0]], "REFLECT"), kernel, 1, "VALID")

    def call(content, style):
        content, style = (tf.nn.relu(convolve(image, encode)) for image in (content, style))
        (mean, variance), (new_mean, new_variance) = (tf.nn.moments(y, [1, 2], keepdims=True) for y in (content, style))
        styled = (content - mean) * tf.sqrt((new_variance + 1e-3) / (variance + 1e-3)) + new_mean
        return {"image": tf.tanh(convolve(styled, decode))}

    return module(signature(call, content=[1, 10, 10, 3], style=[1, 10, 10, 3]))


def optical_flow_warp(rng):
    stem, head = matrix(rng, 3, 3, 4, 32), matrix(rng, 3, 3, 32, 2)
    grid = np.mgrid[:8, :8].transpose(1, 2, 0).astype("f4")

    def call(first, second):
        hidden = tf.nn.leaky_relu(tf.nn.conv2d(tf.concat([first, second], -1), stem, 1, "SAME"))
        flow = tf.nn.conv2d(hidden, head, 1, "SAME")
        points = tf.clip_by_value(grid + flow[0], 0.0, 6.5)
        corner = tf.floor(points)
        down, right = tf.split(points - corner, 2, -1)
        near = [tf.gather_nd(second[0], tf.cast(corner, tf.int32) + step) for step in ([0, 0], [0, 1], [1, 0], [1, 1])]
        top, bottom = near[0] + right * (near[1] - near[0]), near[2] + right * (near[3] - near[2])
        return {"flow": flow, "warped": (top + down * (bottom - top))[None]}

    return module(signature(call, first=[1, 8, 8, 2], second=[1, 8, 8, 2]))


def kalman_tracker(rng):
    motion, observe = np.eye(4, dtype="f4") + weights(rng, 4, 4, scale=0.1), weights(rng, 1, 4, scale=1.0)

    def call(readings, start):
        state, covariance = tf.transpose(start), tf.eye(4)
        for step in tf.range(6):
            state, covariance = motion @ state, motion @ covariance @ motion.T + 0.05 * tf.eye(4)
            gain = covariance @ observe.T / (observe @ covariance @ observe.T + 0.5)
            state += gain * (readings[0, step] - observe @ state)
            covariance -= gain @ (observe @ covariance)
        return {"state": tf.transpose(state), "covariance": covariance}

    return uncalibrated(module(signature(call, readings=[1, 6], start=[1, 4])))


def coupling_flow_both_ways(rng):
    couplings = [(matrix(rng, 4, 32), matrix(rng, 32, 8)) for _ in range(3)]

    def predict(half, first, second):
        log_scale, shift = tf.split(tf.nn.relu(half @ first) @ second, 2, -1)
        return tf.tanh(log_scale), shift

    def encode(x):
        log_determinant = 0.0
        for coupling in couplings:
            log_scale, shift = predict(x[:, :4], *coupling)
            x = tf.reverse(tf.concat([x[:, :4], x[:, 4:] * tf.exp(log_scale) + shift], -1), [1])
            log_determinant += tf.reduce_sum(log_scale, -1)
        return {"latent": x, "log_determinant": log_determinant}

    def decode(x):
        for coupling in reversed(couplings):
            x = tf.reverse(x, [1])
            log_scale, shift = predict(x[:, :4], *coupling)
            x = tf.concat([x[:, :4], (x[:, 4:] - shift) * tf.exp(-log_scale)], -1)
        return {"sample": x}

    return module(signature(encode, x=[None, 8]), decode=signature(decode, x=[None, 8]))


def selective_state_space(rng):
    project, local, out = matrix(rng, 16, 72), matrix(rng, 1, 3, 24, 1), matrix(rng, 24, 16)
    gain = 1 + weights(rng, 16)

    def call(tokens):
        value, gate, rate = tf.split(rms_norm(tokens, gain) @ project, 3, -1)
        padded = tf.pad(value, [[0, 0], [2, 0], [0, 0]])[:, None]
        value = tf.nn.silu(tf.nn.depthwise_conv2d(padded, local * 4, [1, 1, 1, 1], "VALID")[:, 0])
        decay = tf.cumsum(0.1 * tf.nn.softplus(rate), 1)
        state = tf.exp(-decay) * tf.cumsum(value * tf.exp(decay), 1)
        return {"tokens": tokens + (state * tf.nn.silu(gate)) @ out}

    return module(signature(call, tokens=[1, None, 16]))


def radiance_field_rays(rng):
    first, second = matrix(rng, 18, 64), matrix(rng, 64, 4)
    depths, octaves = np.linspace(0.1, 1, 8, dtype="f4")[:, None], np.array([0.5, 1, 2], "f4")

    def call(origin, direction):
        points = origin[:, None] + tf.nn.l2_normalize(direction, -1)[:, None] * depths
        angles = tf.reshape(points[..., None] * octaves, [-1, 8, 9])
        field = tf.nn.relu(tf.concat([tf.sin(angles), tf.cos(angles)], -1) @ first) @ second
        density = tf.nn.softplus(field[..., 3:]) * 0.3
        shares = tf.exp(-tf.cumsum(density, 1, exclusive=True)) * (1 - tf.exp(-density))
        colour = tf.reduce_sum(shares * tf.sigmoid(field[..., :3]), 1)
        return {"colour": colour, "depth": tf.reduce_sum(shares * depths, [1, 2])}

    return module(signature(call, origin=[None, 3], direction=[None, 3]))


def radar_conv_lstm(rng):
    layers = L.ConvLSTM2D(6, 3, padding="same"), L.Conv2D(1, 3, padding="same", activation="softplus")
    return uncalibrated(chain((3, 8, 8, 2), *layers, batch=1))


def jax_capsule_routing(rng):
    import jax
    import jax.numpy as jnp
    from jax.experimental import jax2tf

    primary, poses = matrix(rng, 20, 64), weights(rng, 8, 3, 8, 6)

    def squash(x):
        size = jnp.sum(x * x, -1, keepdims=True)
        return x * size / (1 + size) * jax.lax.rsqrt(size + 1e-2)

    def route(x):
        votes = jnp.einsum("bid,ijde->bije", squash((x @ primary).reshape(1, 8, 8)), poses)
        agreement = jnp.zeros((1, 8, 3))
        for _ in range(2):
            capsules = squash(jnp.sum(jax.nn.softmax(agreement)[..., None] * votes, 1))
            agreement += jnp.sum(votes * capsules[:, None], -1)
        return {"capsules": capsules, "lengths": jnp.linalg.norm(capsules, axis=-1)}

    converted = jax2tf.convert(route, with_gradient=False)
    return module(signature(lambda x: converted(x), x=[1, 20]))


MODELS = by_name(
    graph_message_passing, oblivious_tree_ensemble, gated_wavenet, shifted_window_attention, token_mixer_classifier,
    adaptive_style_transfer, optical_flow_warp, kalman_tracker, coupling_flow_both_ways, selective_state_space,
    radiance_field_rays, radar_conv_lstm, jax_capsule_routing, *map(random_stack, (16, 17)),
)
