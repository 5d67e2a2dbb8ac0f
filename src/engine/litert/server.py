"""Calls LiteRT for passwalk's workers. `src/worker/running/litert.rs` is the other end.

A message is the length of a JSON header, the header, and the bytes of the arrays that it lists.
"""

import ctypes
import fcntl
import json
import math
import os
import resource
import signal
import socket
import sys
from typing import Any

LANDLOCK_RESTRICT_SELF = 446

folder, scratch, most_bytes = sys.argv[1:]
control = socket.socket(fileno=0)
for rules in socket.recv_fds(control, 1, 1)[1]:
    if ctypes.CDLL(None).syscall(LANDLOCK_RESTRICT_SELF, rules, 0):
        sys.exit("cannot give up starting programs")
os.chdir(scratch)
sys.path.insert(0, folder)

# These come only now: the rules above bind one thread, and the folder was not on the path.
import numpy as np  # noqa: E402
from ai_edge_litert import _pywrap_tensorflow_lite_calibration_wrapper as calibration  # noqa: E402
from ai_edge_litert.interpreter import Interpreter, OpResolverType  # noqa: E402

Arrays = list[Any]


class Calls:
    """Each method takes the arrays of a message and the fields of its header, and returns arrays."""

    def __init__(self) -> None:
        self.models: dict[int, Any] = {}
        self.calibrator: Any = None
        # A calibrator reads its model in place, and holds no reference to it.
        self.calibrated_model = b""

    def open(self, arrays: Arrays, model: int, xnnpack: bool) -> Arrays:
        kernels = OpResolverType.AUTO if xnnpack else OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES
        self.models[model] = Interpreter(
            model_content=arrays[0].tobytes(), num_threads=1, experimental_op_resolver_type=kernels
        )
        return []

    def allocate(self, _: Arrays, model: int, batch: int, size: int) -> Arrays:
        core = self.models[model]._interpreter
        signatures = core.GetSignatureDefs().items()
        graphs = {core.GetSubgraphIndexFromSignature(key): names["inputs"].values() for key, names in signatures}
        for graph, inputs in (graphs or {0: core.InputIndices()}).items():
            for tensor in inputs:
                sizes = enumerate(core.TensorSizeSignature(tensor, graph))
                shape = [known if known >= 0 else size if axis else batch for axis, known in sizes]
                core.ResizeInputTensor(tensor, np.array(shape, "i4"), False, graph)
            core.AllocateTensors(graph)
        return []

    def run(self, arrays: Arrays, model: int, signature: dict[str, Any] | None) -> Arrays:
        # The public methods describe each tensor at every call, and cannot return an empty one.
        core = self.models[model]._interpreter
        graph, inputs, outputs = 0, core.InputIndices(), core.OutputIndices()
        if signature:
            graph, names = core.GetSubgraphIndexFromSignature(signature["key"]), core.GetSignatureDefs()[signature["key"]]
            inputs = [names["inputs"][name] for name in signature["inputs"]]
            outputs = [names["outputs"][name] for name in signature["results"]]
        for tensor, array in zip(inputs, arrays, strict=True):
            core.ResizeInputTensor(tensor, np.array(array.shape, "i4"), False, graph)
        core.AllocateTensors(graph)
        for tensor, array in zip(inputs, arrays, strict=True):
            core.SetTensor(tensor, array, graph)
        core.Invoke(graph)
        results = [read(core, tensor, graph) for tensor in outputs]
        # These hold the state of fused recurrent layers, which each call starts without.
        core.ResetVariableTensors()
        return results

    def open_calibrator(self, arrays: Arrays) -> Arrays:
        self.calibrated_model = calibration.AddIntermediateTensors(arrays[0].tobytes())
        self.calibrator = calibration.CalibrationWrapper(self.calibrated_model, [], [])
        return []

    def observe(self, arrays: Arrays) -> Arrays:
        self.calibrator.Prepare([list(array.shape) for array in arrays])
        self.calibrator.FeedTensor(arrays)
        return []

    def calibrated(self, _: Arrays) -> Arrays:
        return [np.frombuffer(self.calibrator.Calibrate(), "u1")]

    def quantize(self, arrays: Arrays, activations: str, biases: str, per_channel: bool) -> Arrays:
        ends, activation, bias = (np.dtype(name).num for name in ("f4", activations, biases))
        self.calibrated_model = arrays[0].tobytes()
        self.calibrator = calibration.CalibrationWrapper(self.calibrated_model, [], [])
        model = self.calibrator.QuantizeModel(ends, ends, True, activation, bias, not per_channel, not per_channel)
        return [np.frombuffer(model, "u1")]


def read(core: Any, tensor: int, graph: int) -> Any:
    try:
        return core.GetTensor(tensor, graph)
    except ValueError:
        shape = core.TensorSize(tensor, graph)
        if shape.all():
            raise
        return np.empty(shape, core.TensorType(tensor, graph))


def serve(connection: socket.socket) -> None:
    calls, reader, writer = Calls(), connection.makefile("rb"), connection.makefile("wb")
    while length := int.from_bytes(reader.read(8), "little"):
        header = json.loads(reader.read(length))
        arrays = [
            np.frombuffer(reader.read(math.prod(shape) * np.dtype(code).itemsize), code).reshape(shape)
            for code, shape in header.pop("arrays")
        ]
        try:
            results, error = getattr(calls, header.pop("call"))(arrays, **header), None
        except Exception as cause:
            results, error = [], str(cause) or type(cause).__name__
        answer = json.dumps({"error": error, "arrays": [(array.dtype.str[1:], array.shape) for array in results]})
        writer.write(len(answer).to_bytes(8, "little") + answer.encode())
        for array in results:
            writer.write(array.reshape(-1).data)
        writer.flush()


def main() -> None:
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    while descriptors := socket.recv_fds(control, 1, 2)[1]:
        connection, pipe = descriptors
        if os.fork() == 0:
            control.close()
            # The kernel sends SIGIO when the worker's end closes, which ends even a model that never returns.
            fcntl.fcntl(pipe, fcntl.F_SETOWN, os.getpid())
            fcntl.fcntl(pipe, fcntl.F_SETFL, os.O_ASYNC)
            _, ceiling = resource.getrlimit(resource.RLIMIT_DATA)
            if ceiling == resource.RLIM_INFINITY:
                resource.setrlimit(resource.RLIMIT_DATA, (int(most_bytes), ceiling))
            serve(socket.socket(fileno=connection))
            os._exit(0)
        os.close(connection)
        os.close(pipe)


main()
