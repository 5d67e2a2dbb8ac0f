"""Batch 5: fifteen small models, among them an anchor-free detector, a streaming GRU and a fixed-size KV cache."""

import keras
import numpy as np
import tensorflow as tf
from keras import layers as L
from keras import ops
from kit import chain, module, signature, uncalibrated, weights
from stacks import by_name, lively, matrix, random_stack, rms_norm


def anchor_free_soft_nms(rng):
    stem, side_head, class_head = matrix(rng, 4, 4, 3, 24), matrix(rng, 24, 16), matrix(rng, 24, 3)
    points = np.mgrid[:5, :5].reshape(2, -1).T.astype("f4") + 0.5

    def call(image):
        cells = tf.reshape(tf.nn.silu(tf.nn.conv2d(image, stem, 4, "VALID")), [25, 24])
        sides = tf.reduce_sum(tf.nn.softmax(tf.reshape(cells @ side_head, [25, 4, 4])) * tf.range(4.0), -1)
        boxes = tf.clip_by_value(tf.concat([points - sides[:, :2], points + sides[:, 2:]], -1) / 5, 0, 1)
        classes = tf.sigmoid(cells @ class_head)
        kept, scores = tf.image.non_max_suppression_with_scores(boxes, tf.reduce_max(classes, -1), 6, 0.5, 0.2, 0.5)
        labels = tf.gather(tf.argmax(classes, -1, tf.int32), kept)
        return {"boxes": tf.gather(boxes, kept), "scores": scores, "classes": labels, "count": tf.shape(kept)}

    return module(signature(call, image=[1, 20, 20, 3]), is_dynamic=True)


def noise_suppressor_gru(rng):
    net_inputs = [keras.Input((4, 33), batch_size=1), keras.Input((24,), batch_size=1)]
    y, last = L.GRU(24, return_sequences=True, return_state=True)(net_inputs[0], initial_state=net_inputs[1])
    net = keras.Model(net_inputs, [L.Dense(33, activation="sigmoid")(y), last])

    def call(samples, state):
        magnitude = tf.abs(tf.signal.stft(samples, 64, 32))
        mask, following = net([tf.math.log1p(magnitude), state])
        return {"magnitude": magnitude * mask, "next_state": following}

    serving = signature(call, samples=[1, 160], state=[1, 24])
    return uncalibrated(module(serving, variables=[weight.value for weight in net.variables]))


def interest_retrieval(rng):
    items, attend, project = weights(rng, 80, 16, scale=0.6), matrix(rng, 48, 1), matrix(rng, 32, 16)

    def call(history, history_length, last_item):
        seen, last = tf.gather(items, history), tf.gather(items, last_item)
        tiled = tf.tile(last[:, None], [1, 8, 1])
        scores = tf.squeeze(tf.concat([seen, tiled, seen * tiled], -1) @ attend, -1)
        shares = tf.nn.softmax(tf.where(tf.sequence_mask(history_length, 8), scores, -1e4))
        user = tf.concat([tf.einsum("bt,btd->bd", shares, seen), last], -1) @ project
        best = tf.math.top_k(tf.matmul(user, items, transpose_b=True), 5)
        return {"scores": best.values, "item_ids": best.indices}

    one = ([None], tf.int32)
    return module(signature(call, history=([None, 8], tf.int32), history_length=one, last_item=one))


def fixed_cache_decoder(rng):
    table, gain = weights(rng, 40, 32), 1 + weights(rng, 32)
    wq, wk, wv, wo = matrix(rng, 32, 32), matrix(rng, 32, 8), matrix(rng, 32, 8), matrix(rng, 32, 32)
    rates = (10000.0 ** (-np.arange(4) / 4)).astype("f4")

    def rotate(x, position):
        angles = tf.cast(position, tf.float32)[:, None, None] * rates
        even, odd, cos, sin = x[..., 0::2], x[..., 1::2], tf.cos(angles), tf.sin(angles)
        return tf.reshape(tf.stack([even * cos - odd * sin, even * sin + odd * cos], -1), tf.shape(x))

    def call(token, position, key_cache, value_cache):
        x = tf.gather(table, token)
        h, slot = rms_norm(x, gain), tf.one_hot(position, 12)[..., None]
        keys = key_cache * (1 - slot) + rotate((h @ wk)[:, None], position) * slot
        values = value_cache * (1 - slot) + (h @ wv)[:, None] * slot
        scores = tf.matmul(rotate(tf.reshape(h @ wq, [1, 4, 8]), position), keys, transpose_b=True) * 8**-0.5
        scores = tf.where(tf.range(12) <= position[:, None, None], scores, tf.float32.min)
        x += tf.reshape(tf.nn.softmax(scores) @ values, [1, 32]) @ wo
        return {"logits": rms_norm(x, gain) @ table.T, "keys": keys, "values": values}

    one = ([1], tf.int32)
    return module(signature(call, token=one, position=one, key_cache=[1, 12, 8], value_cache=[1, 12, 8]))


def densenet_trunk(rng):
    net = keras.applications.DenseNet121(include_top=False, weights=None, input_shape=(32, 32, 3))
    y = L.Dense(5, activation="softmax")(L.GlobalAveragePooling2D()(net.get_layer("pool2_pool").output))
    return lively(keras.Model(net.input, y), rng, 1.3)


def matting_any_size(rng):
    stem, middle, head = matrix(rng, 3, 3, 4, 12), matrix(rng, 3, 3, 12, 12), matrix(rng, 1, 1, 12, 1)
    gain, bias = 1 + weights(rng, 12), weights(rng, 12)

    def call(image, hint):
        y = tf.nn.conv2d(tf.concat([image, hint], -1), stem, 2, "SAME")
        mean, variance = tf.nn.moments(y, [1, 2], keepdims=True)
        y = tf.nn.relu(tf.nn.batch_normalization(y, mean, variance, bias, gain, 1e-5))
        y = tf.nn.conv2d(tf.nn.relu(tf.nn.conv2d(y, middle, 1, "SAME")), head, 1, "SAME")
        alpha = tf.sigmoid(tf.image.resize(y, tf.shape(image)[1:3]))
        return {"alpha": alpha, "foreground": image * alpha}

    return module(signature(call, image=[1, None, None, 3], hint=[1, None, None, 1]))


def factored_video_net(rng):
    return chain(
        (4, 12, 12, 3), L.TimeDistributed(L.SeparableConv2D(8, 3, padding="same", activation="relu")),
        L.Conv3D(16, (1, 3, 3), padding="same"), L.ReLU(), L.Conv3D(16, (3, 1, 1), padding="same"),
        L.LayerNormalization(), L.ReLU(), L.MaxPooling3D((1, 2, 2)), L.GlobalAveragePooling3D(), L.Dense(4), batch=1,
    )


def guided_diffusion_sampler(rng):
    first, second, times, labels = matrix(rng, 16, 64), matrix(rng, 64, 16), weights(rng, 4, 64), weights(rng, 12, 64)
    sigmas = tf.constant([1.0, 0.7, 0.4, 0.2, 0.0])

    def predict(x, condition):
        return tf.nn.silu(x @ first + condition) @ second

    def call(noise, label):
        x = noise
        for step in tf.range(4):
            time = tf.gather(times, step)
            direction = predict(x, time + tf.gather(labels, label))
            if step < 2:
                direction = 2 * direction - predict(x, time)
            x += (sigmas[step + 1] - sigmas[step]) * direction
        return {"sample": x}

    return module(signature(call, noise=[1, 16], label=([1], tf.int32)))


def jax_scan_forecaster(rng):
    import jax
    import jax.numpy as jnp
    from jax.experimental import jax2tf

    inject, recur, bias, head = matrix(rng, 4, 32), matrix(rng, 32, 32), weights(rng, 32), matrix(rng, 32, 2)

    def step(state, frame):
        state = jnp.tanh(frame @ inject + state @ recur + bias)
        return state, state @ head

    def forecast(series):
        _, outputs = jax.lax.scan(step, jnp.zeros((1, 32)), series.swapaxes(0, 1))
        mean, spread = jnp.split(outputs.swapaxes(0, 1), 2, -1)
        return {"mean": mean, "scale": jax.nn.softplus(spread)}

    converted = jax2tf.convert(forecast, with_gradient=False)
    return uncalibrated(module(signature(lambda series: converted(series), series=[1, 8, 4])))


def on_device_training(rng):
    base, kernel, bias = matrix(rng, 40, 32), tf.Variable(matrix(rng, 32, 4)), tf.Variable(weights(rng, 4))

    def logits(x):
        return tf.nn.relu(x @ base) @ kernel + bias

    def train(x, y):
        with tf.GradientTape() as tape:
            loss = tf.reduce_mean(tf.square(logits(x) - y))
        for variable, gradient in zip((kernel, bias), tape.gradient(loss, (kernel, bias)), strict=True):
            variable.assign(variable - 0.01 * gradient)
        return {"loss": loss}

    infer = signature(lambda x: {"probabilities": tf.nn.softmax(logits(x))}, x=[1, 40])
    return module(infer, is_dynamic=True, variables=[kernel, bias], train=signature(train, x=[1, 40], y=[1, 4]))


def ctc_best_path(rng):
    stem, head = matrix(rng, 8, 3, 1, 48), matrix(rng, 48, 7)

    def call(line):
        columns = tf.squeeze(tf.nn.relu(tf.nn.conv2d(line, stem, [1, 2], "VALID")), 1)
        log_probs = tf.nn.log_softmax(columns @ head)
        path = tf.argmax(log_probs, -1, tf.int32)
        is_emitted = tf.not_equal(path, 0) & tf.not_equal(path, tf.pad(path[:, :-1], [[0, 0], [1, 0]]))
        return {
            "characters": tf.where(is_emitted, path, -1), "is_emitted": is_emitted,
            "places": tf.cumsum(tf.cast(is_emitted, tf.int32), 1, exclusive=True),
            "confidence": tf.exp(tf.reduce_mean(tf.reduce_max(log_probs, -1), -1)),
        }

    return module(signature(call, line=[None, 8, 25, 1]))


def point_net_any_count(rng):
    points = keras.Input((None, 3), name="points")
    turn = L.Reshape((3, 3))(L.Dense(9)(L.GlobalMaxPooling1D()(L.Conv1D(16, 1, activation="relu")(points))))
    local = L.ReLU()(L.BatchNormalization()(L.Conv1D(32, 1)(L.Dot((2, 1))([points, turn]))))
    whole = ops.max(L.Conv1D(48, 1, activation="relu")(local), 1, keepdims=True)
    parts = L.Dense(4)(L.ReLU()(L.Dense(24)(local) + L.Dense(24)(whole)))
    return keras.Model(points, [L.Dense(6, activation="softmax")(L.Flatten()(whole)), parts])


MODELS = by_name(
    anchor_free_soft_nms, noise_suppressor_gru, interest_retrieval, fixed_cache_decoder, densenet_trunk,
    matting_any_size, factored_video_net, guided_diffusion_sampler, jax_scan_forecaster, on_device_training,
    ctc_best_path, point_net_any_count, *map(random_stack, (13, 14, 15)),
)
