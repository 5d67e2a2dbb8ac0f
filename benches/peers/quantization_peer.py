"""Makes TensorFlow's report on the layers of an int8 model, and prints the seconds of the report alone.

    quantization_peer.py FLOAT.tflite X.npy
"""

import io
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf
from tensorflow.lite.python.convert import mlir_quantize
from tensorflow.lite.python.optimize.calibrator import Calibrator


def main(model: str, inputs: str) -> None:
    samples = np.load(inputs)

    def data() -> Iterator[list[Any]]:
        return ([sample[None]] for sample in samples)

    calibrated = Calibrator(Path(model).read_bytes()).calibrate(data)
    started = time.perf_counter()
    # One run gives each layer's error alone, and another its error so far.
    for is_accumulated in False, True:
        verifying = mlir_quantize(calibrated, enable_numeric_verify=True, enable_whole_model_verify=is_accumulated)
        debugger = tf.lite.experimental.QuantizationDebugger(quant_debug_model_content=verifying, debug_dataset=data)
        debugger.run()
        debugger.layer_statistics_dump(io.StringIO())
    print(time.perf_counter() - started)


if __name__ == "__main__":
    main(*sys.argv[1:])
