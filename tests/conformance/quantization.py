"""Quantizes and measures with TensorFlow and NumPy themselves, in the current folder.

    quantization.py convert FLOAT [X.npy]   x.npy, held.npy, calibrated.tflite, theirs.tflite, and debugger.json
    quantization.py weights FLOAT QUANTIZED each constant's figures, in weights.json
    quantization.py layers FLOAT QUANTIZED  each tensor's range, and its error so far, in layers.json
    quantization.py outputs FLOAT MODEL...  each model's error on held.npy, in outputs.json
"""

import csv
import io
import json
import sys
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf
from tensorflow.lite.python.convert import mlir_quantize
from tensorflow.lite.python.optimize.calibrator import Calibrator


def opened(model: str) -> Any:
    interpreter = tf.lite.Interpreter(model_path=model, experimental_preserve_all_tensors=True)
    interpreter.allocate_tensors()
    return interpreter


def real(interpreter: Any, tensor: dict[str, Any]) -> Any:
    values = interpreter.get_tensor(tensor["index"]).astype(np.float64)
    scheme = tensor["quantization_parameters"]
    if not scheme["scales"].size:
        return values
    shape = [1] * values.ndim
    shape[min(scheme["quantized_dimension"], values.ndim - 1)] = -1
    return (values - scheme["zero_points"].reshape(shape)) * scheme["scales"].astype(np.float64).reshape(shape)


def run(interpreter: Any, sample: Any) -> Any:
    interpreter.set_tensor(interpreter.get_input_details()[0]["index"], sample[None])
    interpreter.invoke()
    return real(interpreter, interpreter.get_output_details()[0])


def sqnr(true: Any, other: Any) -> float:
    return float(10 * np.log10(np.sum(true**2) / max(np.sum((true - other) ** 2), 1e-300)))


def convert(model: str, example: str = "") -> None:
    random = np.random.default_rng(7)
    base = np.load(example)[0] if example else np.zeros(opened(model).get_input_details()[0]["shape"][1:])
    shifted = [np.roll(base, random.integers(0, 8, base.ndim), range(base.ndim)) for _ in range(200)]
    noise = random.normal(0, 0.3 * (base.std() or 30), (200, *base.shape))
    samples = (np.array(shifted) * random.uniform(0.5, 1, (200, *[1] * base.ndim)) + noise).astype(np.float32)
    np.save("x.npy", samples[:100])
    np.save("held.npy", samples[100:])

    def data() -> Any:
        return ([sample[None]] for sample in samples[:100])

    # What TFLiteConverter does with a float model and a representative dataset.
    calibrated = Calibrator(Path(model).read_bytes()).calibrate(data)
    Path("calibrated.tflite").write_bytes(calibrated)
    Path("theirs.tflite").write_bytes(mlir_quantize(calibrated))
    verifying = mlir_quantize(calibrated, enable_numeric_verify=True)
    debugger = tf.lite.experimental.QuantizationDebugger(quant_debug_model_content=verifying, debug_dataset=data)
    debugger.run()
    table = io.StringIO()
    debugger.layer_statistics_dump(table)
    rows = [
        {
            "name": row["tensor_name"],
            "op": row["op_name"],
            "rmse_over_scale": float(row["mean_squared_error"]) ** 0.5 / float(row["scale"]),
        }
        for row in csv.DictReader(table.getvalue().splitlines())
    ]
    Path("debugger.json").write_text(json.dumps(rows))


def twins(floats: Any, other: Any) -> list[tuple[dict[str, Any], dict[str, Any]]]:
    """The operands and results of the layers that the two have in the same order."""

    def tensors(interpreter: Any) -> list[Any]:
        details = {tensor["index"]: tensor for tensor in interpreter.get_tensor_details()}
        ops = [op for op in interpreter._get_ops_details() if "QUANTIZE" not in op["op_name"] and op["op_name"] != "DELEGATE"]
        return [details.get(index) for op in ops for index in [*op["inputs"][1:3], *op["outputs"]]]

    pairs = zip(tensors(floats), tensors(other), strict=True)
    return [(a, b) for a, b in pairs if b and b["quantization_parameters"]["scales"].size]


def results(interpreter: Any) -> set[int]:
    return {index for op in interpreter._get_ops_details() for index in op["outputs"]}


def weights(float_model: str, quantized: str) -> None:
    floats, other = opened(float_model), opened(quantized)
    rows = []
    for a, b in twins(floats, other):
        if b["index"] in results(other):
            continue
        true, stored = real(floats, a), real(other, b)
        axis = 3 if "depthwise" in a["name"] and true.ndim == 4 and true.shape[0] == 1 else 0
        channels = [sqnr(true.take(at, axis), stored.take(at, axis)) for at in range(true.shape[axis])]
        rows.append(
            {
                "name": b["name"],
                "kind": "weights" if true.ndim > 1 else "bias",
                "sqnr_db": sqnr(true, stored),
                "max_error": float(np.abs(true - stored).max()),
                "levels_used": len(np.unique(other.get_tensor(b["index"]))),
                "worst_channel_sqnr_db": min(channels) if true.ndim > 1 else None,
            }
        )
    Path("weights.json").write_text(json.dumps(rows))


def layers(float_model: str, quantized: str) -> None:
    floats, other = opened(float_model), opened(quantized)
    pairs = {b["name"]: (a, b) for a, b in twins(floats, other) if b["index"] in results(other)}
    seen: dict[str, list[Any]] = {name: [] for name in pairs}
    for sample in np.load("x.npy"):
        run(floats, sample)
        run(other, sample)
        for name, (a, b) in pairs.items():
            seen[name].append([real(floats, a).ravel(), real(other, b).ravel()])
    rows = []
    for name, values in seen.items():
        true, stored = np.concatenate(values, axis=1)
        cosine = true @ stored / np.linalg.norm(true) / np.linalg.norm(stored)
        width = max(true.max(), 0) - min(true.min(), 0)
        rows.append({"name": name, "accumulated_sqnr_db": sqnr(true, stored), "accumulated_cosine": cosine, "scale": width / 255})
    Path("layers.json").write_text(json.dumps(rows))


def outputs(*models: str) -> None:
    def answers(model: str) -> Any:
        interpreter = opened(model)
        return np.concatenate([run(interpreter, x) for x in np.load("held.npy")])

    true, *others = map(answers, models)
    rows = [{"sqnr_db": sqnr(true, got), "top1": float(np.mean(true.argmax(-1) == got.argmax(-1)))} for got in others]
    Path("outputs.json").write_text(json.dumps(rows))


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
