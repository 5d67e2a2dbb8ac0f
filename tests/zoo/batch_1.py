"""Batch 1: fifteen small models, among them an SSD with NMS, a log-mel keyword spotter and a rotary decoder."""

import keras
import numpy as np
import tensorflow as tf
from keras import layers as L
from kit import chain, module, signature, uncalibrated, weights
from stacks import by_name, lively, matrix, random_stack, rms_norm


def ssd_nms(rng):
    stem, box_head, score_head = matrix(rng, 3, 3, 3, 16), matrix(rng, 3, 3, 16, 4), matrix(rng, 3, 3, 16, 1)
    centres = (np.mgrid[:4, :4].reshape(2, -1).T.astype("f4") + 0.5) / 4

    def call(image):
        features = tf.nn.relu6(tf.nn.conv2d(image, stem, 4, "SAME"))
        deltas = tf.reshape(tf.nn.conv2d(features, box_head, 1, "SAME"), [16, 4])
        scores = tf.sigmoid(tf.reshape(tf.nn.conv2d(features, score_head, 1, "SAME"), [16]))
        middle, size = centres + deltas[:, :2] * 0.04, 0.4 * tf.exp(deltas[:, 2:] * 0.2)
        boxes = tf.concat([middle - size / 2, middle + size / 2], -1)
        kept = tf.image.non_max_suppression(boxes, scores, 5, iou_threshold=0.3, score_threshold=0.1)
        return {"boxes": tf.gather(boxes, kept), "scores": tf.gather(scores, kept)}

    return module(signature(call, image=[1, 16, 16, 3]), is_dynamic=True)


def keyword_log_mel(rng):
    kernel, head = matrix(rng, 3, 3, 1, 8), matrix(rng, 8, 6)

    def call(audio):
        spectrum = tf.abs(tf.signal.stft(audio, frame_length=64, frame_step=32))
        mel = tf.tensordot(spectrum, tf.signal.linear_to_mel_weight_matrix(10, 33, 8000, 100, 3800), 1)
        features = tf.nn.relu(tf.nn.conv2d(tf.math.log(mel + 1e-6)[..., None], kernel, 1, "VALID"))
        return {"keywords": tf.nn.softmax(tf.reduce_mean(features, [1, 2]) @ head)}

    return module(signature(call, audio=[1, 400]))


def deep_and_cross(rng):
    inputs = {name: keras.Input((1,), dtype="int32", name=name) for name in ("user_id", "item_id")}
    embedded = [L.Flatten()(L.Embedding(100, 12, embeddings_initializer="he_normal")(ids)) for ids in inputs.values()]
    inputs["numeric"] = keras.Input((8,), name="numeric")
    first = crossed = L.Concatenate()([*embedded, inputs["numeric"]])
    for _ in range(2):
        crossed = first * L.Dense(32)(crossed) + crossed
    deep = L.Dense(16, activation="relu")(L.Dense(48, activation="relu")(first))
    return keras.Model(inputs, {"click": L.Dense(1, activation="sigmoid")(L.Concatenate()([crossed, deep]))})


def rotary_decoder(rng):
    table, qkv, out = weights(rng, 40, 32), matrix(rng, 32, 96), matrix(rng, 32, 32)
    gate, up, down, gain = matrix(rng, 32, 48), matrix(rng, 32, 48), matrix(rng, 48, 32), 1 + weights(rng, 32)
    angles = np.tile(np.arange(8)[:, None] * 10000.0 ** (-np.arange(4) / 4), 2).astype("f4")

    def rotate(x):
        low, high = tf.split(x, 2, -1)
        return x * np.cos(angles) + tf.concat([-high, low], -1) * np.sin(angles)

    def call(tokens):
        x = tf.gather(table, tokens)
        q, k, v = tf.unstack(tf.transpose(tf.reshape(rms_norm(x, gain) @ qkv, [1, 8, 3, 4, 8]), [2, 0, 3, 1, 4]))
        scores = tf.matmul(rotate(q), rotate(k), transpose_b=True) * 8**-0.5
        scores += (1 - tf.linalg.band_part(tf.ones((8, 8)), -1, 0)) * -1e9
        x += tf.reshape(tf.transpose(tf.nn.softmax(scores) @ v, [0, 2, 1, 3]), [1, 8, 32]) @ out
        h = rms_norm(x, gain)
        x += (tf.nn.silu(h @ gate) * (h @ up)) @ down
        return {"logits": tf.matmul(rms_norm(x, gain), table, transpose_b=True)}

    return module(signature(call, tokens=([1, 8], tf.int32)))


def mobilenet_v1(rng):
    return lively(keras.applications.MobileNet((32, 32, 3), alpha=0.25, weights=None, classes=10), rng, 1.4)


def deeplab_aspp(rng):
    x = keras.Input((24, 24, 3), name="image")
    y = L.ReLU()(L.BatchNormalization()(L.Conv2D(8, 3, strides=2, padding="same", use_bias=False)(x)))
    rates = [L.Conv2D(8, 3, padding="same", dilation_rate=rate, activation="relu")(y) for rate in (1, 2, 4)]
    whole = L.Conv2D(8, 1, activation="relu")(L.GlobalAveragePooling2D(keepdims=True)(y))
    y = L.Concatenate()([*rates, L.UpSampling2D(12, interpolation="bilinear")(whole)])
    return keras.Model(x, L.Resizing(24, 24)(L.Conv2D(5, 1)(y)))


def video_conv3d(rng):
    return chain(
        (6, 10, 10, 3), L.Conv3D(8, 3, padding="same"), L.BatchNormalization(), L.ReLU(),
        L.Conv3D(12, 3, strides=(1, 2, 2), activation="relu"), L.GlobalAveragePooling3D(), L.Dense(5, "softmax"),
    )


def early_exit(rng):
    stem, quick, deep, slow = matrix(rng, 32, 40), matrix(rng, 40, 4), matrix(rng, 40, 40), matrix(rng, 40, 4)

    def call(x):
        h = tf.nn.relu(x @ stem)
        guess = tf.nn.softmax(h @ quick)

        def rest():
            return tf.nn.softmax(tf.nn.relu(h @ deep) @ slow)

        return {"probabilities": tf.cond(tf.reduce_max(guess) > 0.45, lambda: guess, rest)}

    return module(signature(call, x=[1, 32]))


def jax_residual_mlp(rng):
    import jax
    from jax.experimental import jax2tf

    shapes = {"up": (24, 64), "down": (64, 24), "head": (24, 5)}
    params = {name: tf.Variable(matrix(rng, *shape)) for name, shape in shapes.items()}

    def predict(p, x):
        h = (x - x.mean(-1, keepdims=True)) * jax.lax.rsqrt(x.var(-1, keepdims=True) + 1e-6)
        return jax.nn.log_softmax((x + jax.nn.gelu(h @ p["up"]) @ p["down"]) @ p["head"])

    converted = jax2tf.convert(predict, with_gradient=False)
    return module(signature(lambda x: {"log_probs": converted(params, x)}, x=[1, 24]), variables=params)


def dual_encoder(rng):
    kernel, table, project = (tf.Variable(matrix(rng, *shape)) for shape in ((3, 3, 3, 32), (20, 32), (32, 32)))

    def unit(x):
        return {"embedding": tf.nn.l2_normalize(x @ project, -1)}

    def see(image):
        return unit(tf.reduce_mean(tf.nn.relu(tf.nn.conv2d(image, kernel, 2, "SAME")), [1, 2]))

    text = signature(lambda tokens: unit(tf.reduce_mean(tf.gather(table, tokens), 1)), tokens=([None, 6], tf.int32))
    return module(signature(see, image=[None, 8, 8, 3]), variables=[kernel, table, project], encode_text=text)


def anomaly_flag(rng):
    encode, decode = matrix(rng, 64, 16), matrix(rng, 16, 64)

    def call(readings):
        error = tf.reduce_mean(tf.math.squared_difference(tf.nn.relu(readings @ encode) @ decode, readings), -1)
        return {"error": error, "is_anomaly": error > 1.5}

    return module(signature(call, readings=[None, 64]))


def gru_ctc_any_length(rng):
    return uncalibrated(chain(
        (None, 13), L.Conv1D(16, 3, padding="same", activation="relu"), L.GRU(20, return_sequences=True),
        L.Dense(12, activation="log_softmax"), batch=1,
    ))


MODELS = by_name(
    ssd_nms, keyword_log_mel, deep_and_cross, rotary_decoder, mobilenet_v1, deeplab_aspp, video_conv3d, early_exit,
    jax_residual_mlp, dual_encoder, anomaly_flag, gru_ctc_any_length, *map(random_stack, (1, 2, 3)),
)
