"""Batch 4: fifteen small models, among them a RetinaNet pyramid, an MFCC front end and grouped-query attention."""

import keras
import tensorflow as tf
from keras import layers as L
from keras import ops
from kit import chain, module, signature, uncalibrated, weights
from stacks import by_name, lively, matrix, random_stack


def retina_pyramid(rng):
    x = keras.Input((16, 16, 3), name="image")
    c3 = L.Conv2D(8, 3, strides=2, padding="same", activation="relu")(x)
    c4 = L.Conv2D(16, 3, strides=2, padding="same", activation="relu")(c3)
    p4 = L.Conv2D(12, 1)(c4)
    levels = [L.Conv2D(12, 1)(c3) + L.UpSampling2D()(p4), p4, L.Conv2D(12, 3, strides=2, padding="same")(c4)]
    tower = L.Conv2D(12, 3, padding="same", activation="relu")
    towers = [tower(level) for level in levels]

    def head(width):
        shared = L.Conv2D(2 * width, 3, padding="same")
        return L.Concatenate(1)([L.Reshape((-1, width))(shared(one)) for one in towers])

    return keras.Model(x, {"boxes": head(4), "scores": ops.sigmoid(head(3))})


def mfcc_speaker_vector(rng):
    kernel, project = matrix(rng, 3, 8, 24), matrix(rng, 48, 24)

    def call(waveform):
        emphasized = waveform[:, 1:] - 0.97 * waveform[:, :-1]
        power = tf.abs(tf.signal.stft(emphasized, 100, 40, 128, window_fn=tf.signal.hamming_window)) ** 2
        mel = power @ tf.signal.linear_to_mel_weight_matrix(16, 65, 8000, 80, 3800)
        mfcc = tf.signal.mfccs_from_log_mel_spectrograms(tf.math.log(mel + 1e-3))[..., :8]
        mean, variance = tf.nn.moments(tf.nn.relu(tf.nn.conv1d(mfcc, kernel, 1, "VALID")), 1)
        return {"speaker": tf.nn.l2_normalize(tf.concat([mean, tf.sqrt(variance + 1e-5)], -1) @ project, -1)}

    return module(signature(call, waveform=[1, 512]))


def mixture_of_experts_ranker(rng):
    inputs = {"history": keras.Input((6,), dtype="int32", name="history"), "context": keras.Input((20,), name="context")}
    seen = L.Embedding(64, 16, mask_zero=True, embeddings_initializer="he_normal")(inputs["history"])
    x = L.Concatenate()([L.GlobalAveragePooling1D()(seen), inputs["context"]])
    experts = ops.stack([L.Dense(32, activation="relu")(x) for _ in range(3)], 1)
    click, watch = (L.Dot(1)([L.Dense(3, activation="softmax")(x), experts]) for _ in range(2))
    return keras.Model(inputs, {"click": L.Dense(1, "sigmoid")(click), "watch_time": L.Dense(1, "softplus")(watch)})


def grouped_query_decoder(rng):
    inputs = {name: keras.Input((8,), dtype="int32", name=name) for name in ("token_ids", "padding_mask")}
    x = L.Embedding(40, 32, embeddings_initializer="he_normal")(inputs["token_ids"])
    mask = ops.repeat(ops.expand_dims(inputs["padding_mask"] > 0, 1), 8, axis=1)
    h = L.RMSNormalization()(x)
    x = x + L.GroupQueryAttention(8, 4, 2, use_bias=False)(h, h, attention_mask=mask, use_causal_mask=True)
    h = L.RMSNormalization()(x)
    x = x + L.Dense(32, use_bias=False)(L.Dense(48, "gelu", use_bias=False)(h) * L.Dense(48, use_bias=False)(h))
    return keras.Model(inputs, 30 * ops.tanh(L.Dense(40, use_bias=False)(L.RMSNormalization()(x)) / 30))


def efficientnet_b0_trunk(rng):
    net = keras.applications.EfficientNetB0(include_top=False, weights=None, input_shape=(32, 32, 3))
    y = L.Dense(5)(L.GlobalAveragePooling2D()(net.get_layer("block3b_add").output))
    model = lively(keras.Model(net.input, y), rng, 1.5)
    stem = model.get_layer("stem_conv").kernel
    stem.assign(stem * 255)  # The net divides by 255, and its inputs here are about 1.
    return model


def pyramid_pooling_depth(rng):
    x = keras.Input((24, 24, 3), name="image")
    skip = L.PReLU(shared_axes=[1, 2])(L.Conv2D(8, 3, padding="same")(x))
    y = L.Conv2D(16, 3, strides=2, activation="elu")(L.ZeroPadding2D(((0, 1), (0, 1)))(skip))
    bins = [L.Resizing(12, 12)(L.Conv2D(4, 1, activation="relu")(L.AveragePooling2D(size)(y))) for size in (12, 6, 4)]
    y = L.Conv2DTranspose(8, 4, strides=2, padding="same")(L.Concatenate()([y, *bins]))
    disparity = L.Conv2D(1, 3, padding="same", activation="sigmoid")(L.ReLU()(L.BatchNormalization()(y) + skip))
    return keras.Model(x, 1 / (0.1 + 2 * disparity))


def shuffle_unit(rng):
    x = keras.Input((12, 12, 3), name="image")
    y = L.Conv2D(24, 3, strides=2, padding="same", activation="relu")(x)
    for _ in range(2):
        kept, y = ops.split(y, 2, -1)
        y = L.BatchNormalization()(L.DepthwiseConv2D(3, padding="same")(L.Conv2D(12, 1, activation="relu")(y)))
        y = L.Concatenate()([kept, L.Conv2D(12, 1, activation="relu")(y)])
        y = L.Reshape((6, 6, 24))(L.Permute((1, 2, 4, 3))(L.Reshape((6, 6, 2, 12))(y)))
    return keras.Model(x, L.Dense(6)(L.GlobalAveragePooling2D()(y)))


def gated_recurrent_scan(rng):
    gates, candidate, head = matrix(rng, 40, 32), matrix(rng, 40, 32), matrix(rng, 32, 2)

    def step(state, frame):
        both = tf.concat([frame, state], -1)
        gate = tf.sigmoid(both @ gates)
        following = gate * state + (1 - gate) * tf.tanh(both @ candidate)
        return tf.cond(tf.reduce_mean(tf.square(frame)) > 0.6, lambda: following, lambda: state)

    def call(frames, state):
        states = tf.scan(step, tf.transpose(frames, [1, 0, 2]), state)
        return {"speech": tf.nn.softmax(tf.transpose(states, [1, 0, 2]) @ head), "next_state": states[-1]}

    return uncalibrated(module(signature(call, frames=[1, 6, 8], state=[1, 32])))


def jax_policy_any_batch(rng):
    import jax
    import jax.numpy as jnp
    from jax.experimental import jax2tf

    layers = [(matrix(rng, *shape), weights(rng, shape[1])) for shape in ((17, 64), (64, 32))]
    actor, critic = matrix(rng, 32, 6), matrix(rng, 32, 1)

    def act(observation):
        h = jnp.clip(observation, -2.5, 2.5)
        for kernel, bias in layers:
            h = jax.nn.silu(h @ kernel + bias)
        return {"policy": jax.nn.softmax(h @ actor), "action": jnp.argmax(h @ actor, -1), "value": (h @ critic)[:, 0]}

    converted = jax2tf.convert(act, with_gradient=False, polymorphic_shapes=["b, 17"])
    return module(signature(lambda observation: converted(observation), observation=[None, 17]))


def translate_two_signatures(rng):
    table = tf.Variable(weights(rng, 36, 32, scale=1))
    mix, query, head = matrix(rng, 3, 32, 32), matrix(rng, 32, 32), matrix(rng, 64, 36)

    def encode(source):
        return {"memory": tf.tanh(tf.nn.conv1d(tf.gather(table, source), mix, 1, "SAME"))}

    def decode(target, memory):
        x = tf.gather(table, target)
        alignment = tf.nn.softmax(tf.matmul(x @ query, memory, transpose_b=True) * 32**-0.5)
        return {"logits": tf.concat([x, alignment @ memory], -1) @ head, "alignment": alignment}

    serving = signature(decode, target=([1, 4], tf.int32), memory=[1, 9, 32])
    return module(serving, variables=table, encode=signature(encode, source=([1, 9], tf.int32)))


def pose_keypoints(rng):
    stem, heat_head, offset_head = matrix(rng, 3, 3, 3, 16), matrix(rng, 3, 3, 16, 5), matrix(rng, 1, 1, 16, 10)

    def call(image):
        y = tf.nn.relu6(tf.nn.conv2d(tf.cast(image, tf.float32) / 6 - 1, stem, 2, "SAME"))
        heat = tf.reshape(tf.nn.conv2d(y, heat_head, 1, "SAME"), [36, 5])
        best = tf.argmax(heat, 0, tf.int32)
        cells = tf.stack([best // 6, best % 6], -1)
        offsets = tf.reshape(tf.nn.conv2d(y, offset_head, 1, "SAME"), [6, 6, 5, 2])
        points = tf.cast(cells, tf.float32) + tf.gather_nd(offsets, tf.concat([cells, tf.range(5)[:, None]], -1))
        scores = tf.sigmoid(tf.reduce_max(heat, 0))
        return {"keypoints": points[None] / 6, "scores": scores[None], "cells": cells[None], "visible": scores[None] > 0.65}

    return module(signature(call, image=([1, 12, 12, 3], tf.uint8)))


def bigru_tagger_any_batch(rng):
    return uncalibrated(chain(
        (6,), L.Embedding(64, 16, embeddings_initializer="he_normal"),
        L.Bidirectional(L.GRU(10, return_sequences=True, unroll=True)), L.TimeDistributed(L.Dense(5, "softmax")),
        dtype="int32",
    ))


MODELS = by_name(
    retina_pyramid, mfcc_speaker_vector, mixture_of_experts_ranker, grouped_query_decoder, efficientnet_b0_trunk,
    pyramid_pooling_depth, shuffle_unit, gated_recurrent_scan, jax_policy_any_batch, translate_two_signatures,
    pose_keypoints, bigru_tagger_any_batch, *map(random_stack, (10, 11, 12)),
)
