"""What the batches share: a seeded generator of Keras layer stacks, and a few small helpers."""

import keras
import numpy as np
import tensorflow as tf
from keras import layers as L
from kit import weights

ACTIVATIONS = ("relu", "relu", "relu6", "swish", "gelu", "tanh", "sigmoid", "elu", "selu", "leaky_relu", "hard_swish",
               "softplus", "mish", None)


def random_stack(seed):
    """An image, sequence or table model. The seed alone chooses its layers."""

    def make(rng):
        dice = np.random.default_rng(seed)

        def pick(*options):
            return options[dice.integers(len(options))]

        rank = (2, 1, 2, 0, 2, 1)[seed % 6]
        shape = (*(pick(9, 12, 15, 16) for _ in range(rank)), pick(1, 3, 4) if rank else pick(13, 24, 50))
        x = y = keras.Input(shape, batch_size=pick(None, None, 1), name="x")
        y = _linear(y, pick(8, 12, 16), pick, pick(*ACTIVATIONS))
        for _ in range(pick(4, 5, 6, 7)):
            y = pick(*_STEPS[rank])(y, pick)
        if rank:
            y = pick(_layer("GlobalAveragePooling", y), _layer("GlobalMaxPooling", y), L.Flatten, L.Identity)()(y)
        return keras.Model(x, L.Dense(pick(3, 5, 10), activation=pick(None, None, "softmax", "sigmoid"))(y))

    make.__name__ = f"stack_{seed}"
    return make


def _layer(name, x):
    return getattr(L, f"{name}{len(x.shape) - 2}D")


def _is_roomy(x):
    return min(x.shape[1:-1]) >= 6


def _linear(x, width, pick, activation=None):
    if len(x.shape) == 2:
        return L.Dense(width, activation=activation, use_bias=pick(True, True, False))(x)
    return _layer("Conv", x)(width, pick(1, 3, 3), padding="same", activation=activation)(x)


def _plain(x, pick):
    return _linear(x, pick(8, 12, 16, 32), pick, pick(*ACTIVATIONS))


def _normed(x, pick):
    norm = pick(L.BatchNormalization, L.BatchNormalization, L.LayerNormalization, lambda: L.GroupNormalization(2))
    return pick(L.ReLU, L.PReLU, L.LeakyReLU, L.ELU)()(norm()(_linear(x, pick(8, 16, 24), pick)))


def _residual(x, pick):
    y = L.Dropout(0.1)(_plain(x, pick))
    return pick(L.Add, L.Add, L.Average, L.Maximum)()([x, _linear(y, x.shape[-1], pick)])


def _branches(x, pick):
    return L.Concatenate()([_linear(x, pick(4, 8), pick, pick(*ACTIVATIONS)) for _ in range(pick(2, 3))])


def _gate(x, pick):
    y = _layer("GlobalAveragePooling", x)(keepdims=True)(x) if len(x.shape) > 2 else x
    return x * L.Dense(x.shape[-1], activation=pick("sigmoid", "hard_sigmoid"))(L.Dense(4, activation="relu")(y))


def _strided(x, pick):
    padding = pick("same", "valid") if _is_roomy(x) else "same"
    options = pick({"strides": 2}, {"dilation_rate": 2}, {"groups": 2}) if _is_roomy(x) else {}
    return _layer("Conv", x)(pick(8, 16), 3, padding=padding, activation=pick(*ACTIVATIONS), **options)(x)


def _separable(x, pick):
    options = {"padding": "same", "depth_multiplier": pick(1, 2), "activation": pick(*ACTIVATIONS)}
    if pick(True, False):
        return _layer("DepthwiseConv", x)(pick(3, 5), **options)(x)
    return _layer("SeparableConv", x)(pick(8, 16), 3, **options)(x)


def _rescale(x, pick):
    if _is_roomy(x):
        pool = _layer(pick("MaxPooling", "AveragePooling"), x)
        return pool(pick(2, 3), strides=2, padding=pick("same", "valid"))(x)
    if pick(True, False):
        return _layer("UpSampling", x)(2)(x)
    return getattr(L, f"Conv{len(x.shape) - 2}DTranspose")(8, pick(2, 3), strides=2, padding="same")(x)


def _border(x, pick):
    return _layer(pick("ZeroPadding", "Cropping") if _is_roomy(x) else "ZeroPadding", x)(1)(x)


def _attention(x, pick):
    return L.LayerNormalization()(x + L.MultiHeadAttention(2, 4)(x, x, use_causal_mask=pick(True, False)))


_TABLE = (_plain, _normed, _residual, _branches, _gate)
_IMAGE = (*_TABLE, _strided, _strided, _separable, _separable, _rescale, _rescale, _border)
_STEPS = (_TABLE, (*_IMAGE, _attention), _IMAGE)


def lively(model, rng, gain=1.0):
    """Redraws the kernels by fan-in, as the input fades to nothing in a deep untrained net."""
    for layer in model.layers:
        if isinstance(layer, (L.Conv2D, L.DepthwiseConv2D)):
            shape = tuple(layer.kernel.shape)
            fan_in = np.prod(shape[:2] if isinstance(layer, L.DepthwiseConv2D) else shape[:3])
            layer.kernel.assign(weights(rng, *shape, scale=gain / np.sqrt(fan_in)))
    return model


def matrix(rng, *shape):
    """A kernel that keeps the scale of its input."""
    return weights(rng, *shape, scale=float(np.prod(shape[:-1])) ** -0.5)


def rms_norm(x, gain):
    return x * tf.math.rsqrt(tf.reduce_mean(tf.square(x), -1, keepdims=True) + 1e-6) * gain


def by_name(*makers):
    return {make.__name__: make for make in makers}
