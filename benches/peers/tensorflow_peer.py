"""Runs passes through TensorFlow's Python API.

    tensorflow_peer.py each FILE PIPELINE    seconds for a pass, with one call for each
    tensorflow_peer.py once FILE PIPELINE    peak bytes, with one call for all
"""

import resource
import sys
import time
from pathlib import Path

import tensorflow as tf


def main(mode: str, file: str, pipeline: str) -> None:
    text = Path(file).read_text()
    calls = pipeline.split(",") if mode == "each" else [pipeline]
    started = time.perf_counter()
    for passes in calls:
        text = tf.mlir.experimental.run_pass_pipeline(text, passes, show_debug_info=True)
    seconds = (time.perf_counter() - started) / len(calls)
    print(seconds if mode == "each" else resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024)


if __name__ == "__main__":
    main(*sys.argv[1:])
