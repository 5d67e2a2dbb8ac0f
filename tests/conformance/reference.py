"""Runs passwalk's exports in TensorFlow and JAX themselves, in the current folder.

    reference.py tflite SAVED_MODEL X.npy    ours.tflite beside the converter's own result
    reference.py jax X.npy                   the files stablehlo, hlo and hlo-text
    reference.py dumps                       the converter's ir_dump_dir, and its result
    reference.py folders                     the dumps of the quantizer, the bridge and JAX
"""

import os
import sys
from pathlib import Path

import numpy as np


def tflite(saved_model: str, x: str) -> None:
    import tensorflow as tf
    from tensorflow.lite.python.convert import convert_saved_model

    # What TFLiteConverter calls. It would first load the Keras objects, and these are too old.
    theirs = convert_saved_model(
        saved_model_dir=saved_model,
        saved_model_version=1,
        saved_model_tags={"serve"},
        saved_model_exported_names=["serving_default"],
    )
    for name, model in ("theirs", theirs), ("ours", Path("ours.tflite").read_bytes()):
        interpreter = tf.lite.Interpreter(model_content=model)
        ops = [op["op_name"] for op in interpreter._get_ops_details()]
        Path(f"{name}.ops").write_text("\n".join(ops))
        interpreter.allocate_tensors()
        interpreter.set_tensor(interpreter.get_input_details()[0]["index"], np.load(x))
        interpreter.invoke()
        np.save(name, interpreter.get_tensor(interpreter.get_output_details()[0]["index"]))


def in_jax(x: str) -> None:
    import jax
    from jax.extend import backend
    from jaxlib import _hlo, _jax

    cpu = backend.get_backend("cpu")
    from_text = _hlo.hlo_module_from_text(Path("hlo-text").read_text())
    programs = {
        "stablehlo": Path("stablehlo").read_bytes(),
        "hlo": _jax.mlir.hlo_to_stablehlo(Path("hlo").read_bytes()),
        "hlo-text": _jax.mlir.hlo_to_stablehlo(from_text.as_serialized_hlo_module_proto()),
    }
    for name, program in programs.items():
        executable = cpu.compile_and_load(program, cpu.devices()[:1])
        np.save(name, np.asarray(executable.execute([jax.device_put(np.load(x))])[0]))


def dumps() -> None:
    import tensorflow as tf

    weights = np.arange(4, dtype=np.float32).reshape(2, 2)
    layer = tf.function(lambda x: tf.nn.relu(tf.matmul(x, weights) + 1))
    function = layer.get_concrete_function(tf.TensorSpec([1, 2]))
    converter = tf.lite.TFLiteConverter.from_concrete_functions([function], tf.Module())
    converter.ir_dump_dir = "dumps"
    Path("converted.tflite").write_bytes(converter.convert())


def folders() -> None:
    loggers = ["mlir_dump", "bridge_logger", "compile_mlir_util", "legalize_tf", "legalize_tf_mlir"]
    os.environ.update(
        TF_QUANT_MLIR_DUMP_PREFIX="quantizer",
        TF_DUMP_GRAPH_PREFIX="bridge",
        TF_CPP_VMODULE=",".join(f"{name}=5" for name in loggers),
        JAX_DUMP_IR_TO="jax",
    )
    import jax
    import tensorflow as tf

    def square(x: jax.Array) -> jax.Array:
        return x @ x

    ones = np.ones((8, 8), np.float32)
    jax.jit(lambda x: x + 1)(ones)
    jax.jit(square)(ones)

    model = tf.Module()
    model.weights = tf.Variable(np.arange(32, dtype=np.float32).reshape(8, 4))
    layer = tf.function(lambda x: tf.nn.relu(x @ model.weights))
    signature = layer.get_concrete_function(tf.TensorSpec([8, 8], name="x"))
    tf.saved_model.save(model, "model", signatures=signature)
    quantization = tf.quantization.experimental
    preset = quantization.QuantizationMethod.METHOD_STATIC_RANGE_INT8
    options = quantization.QuantizationOptions(
        quantization_method=quantization.QuantizationMethod(preset_method=preset),
        tags=["serve"],
        signature_keys=["serving_default"],
    )
    quantization.quantize_saved_model(
        "model", "quantized", options, representative_dataset=[{"x": ones}]
    )

    tf.config.experimental.enable_mlir_bridge()
    tf.function(lambda x: tf.nn.relu(x @ model.weights) + 1, jit_compile=True)(ones)


if __name__ == "__main__":
    if sys.argv[1] == "tflite":
        tflite(*sys.argv[2:])
    elif sys.argv[1] == "dumps":
        dumps()
    elif sys.argv[1] == "folders":
        folders()
    else:
        in_jax(*sys.argv[2:])
