"""Calls LiteRT for passwalk's workers. `src/worker/running/litert.rs` is the other end.

A message is one line of JSON. The arrays that it lists lie in a file in memory that both ends
have, where each answer replaces its question.
"""

import ctypes
import fcntl
import functools
import gc
import json
import math
import mmap
import os
import resource
import signal
import socket
import sys
from typing import Any

LANDLOCK_RESTRICT_SELF = 446
ALIGNMENT = 64

folder, scratch, most_bytes = sys.argv[1:]
control = socket.socket(fileno=0)
for rules in socket.recv_fds(control, 1, 1)[1]:
    if ctypes.CDLL(None).syscall(LANDLOCK_RESTRICT_SELF, rules, 0):
        sys.exit("cannot give up starting programs")
os.chdir(scratch)
sys.path.insert(0, folder)

# These come only now: the rules above bind one thread, and the folder was not on the path.
import numpy as np
from ai_edge_litert import _pywrap_tensorflow_lite_calibration_wrapper as calibration
from ai_edge_litert.interpreter import Interpreter, OpResolverType

Arrays = list[Any]
# The element type and the shape of each array of a message.
Layouts = tuple[tuple[Any, tuple[int, ...]], ...]


class Calls:
    """Each method takes the arrays of a message and the fields of its header, and returns arrays."""

    def __init__(self) -> None:
        self.models: dict[int, Any] = {}
        # The subgraph and the input shapes of each model's last run, if that succeeded.
        self.allocated: dict[int, object] = {}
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
        graph, inputs, outputs = 0, core.InputIndices().tolist(), core.OutputIndices().tolist()
        if signature:
            graph, names = core.GetSubgraphIndexFromSignature(signature["key"]), core.GetSignatureDefs()[signature["key"]]
            inputs = [names["inputs"][name] for name in signature["inputs"]]
            outputs = [names["outputs"][name] for name in signature["results"]]
        sizes = graph, [array.shape for array in arrays]
        if self.allocated.pop(model, None) != sizes:
            for tensor, array in zip(inputs, arrays, strict=True):
                core.ResizeInputTensor(tensor, np.array(array.shape, "i4"), False, graph)
            core.AllocateTensors(graph)
        # These hold the state of fused recurrent layers, which each call starts without.
        core.ResetVariableTensors()
        for tensor, array in zip(inputs, arrays, strict=True):
            core.SetTensor(tensor, array, graph)
        core.Invoke(graph)
        self.allocated[model] = sizes
        return [view_of(core, tensor, graph) for tensor in outputs]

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


class SharedFile:
    def __init__(self, descriptor: int) -> None:
        self.descriptor = descriptor
        self.memory: bytes | mmap.mmap = b""
        # Most samples have the shapes of the one before.
        self.arrays = functools.lru_cache(maxsize=32)(self.make_arrays)

    def make_arrays(self, layouts: Layouts) -> Arrays:
        """Returns a view of the file for each type and shape. The file grows to hold them."""
        offsets = [0]
        for element, shape in layouts:
            size = math.prod(shape) * np.dtype(element).itemsize
            offsets.append(offsets[-1] + math.ceil(size / ALIGNMENT) * ALIGNMENT)
        if offsets[-1] >= len(self.memory):
            os.ftruncate(self.descriptor, offsets[-1] + ALIGNMENT)
            self.memory = mmap.mmap(self.descriptor, 0)
        return [np.ndarray(shape, element, self.memory, at) for (element, shape), at in zip(layouts, offsets, strict=False)]


def view_of(core: Any, tensor: int, graph: int) -> Any:
    """The view holds only until the interpreter is next called."""
    try:
        return core.tensor(core, tensor, graph)
    except ValueError:
        shape = core.TensorSize(tensor, graph)
        if shape.all():
            raise
        return np.empty(shape, core.TensorType(tensor, graph))


@functools.lru_cache(maxsize=32)
def read_question(line: bytes) -> tuple[str, Layouts, dict[str, Any]]:
    fields = json.loads(line)
    return fields.pop("call"), tuple((code, tuple(shape)) for code, shape in fields.pop("arrays")), fields


@functools.lru_cache(maxsize=32)
def write_answer(layouts: Layouts, error: str | None) -> bytes:
    arrays = [(element.str[1:], shape) for element, shape in layouts]
    return json.dumps({"error": error, "arrays": arrays}).encode() + b"\n"


def serve(connection: socket.socket) -> None:
    calls, shared = Calls(), SharedFile(socket.recv_fds(connection, 1, 1)[1][0])
    for line in connection.makefile("rb"):
        call, layouts, fields = read_question(line)
        try:
            results = getattr(calls, call)(shared.arrays(layouts), **fields)
            layouts, error = tuple([(array.dtype, array.shape) for array in results]), None
            for view, array in zip(shared.arrays(layouts), results, strict=True):
                view[...] = array
        except Exception as cause:  # noqa: BLE001
            layouts, error = (), str(cause) or type(cause).__name__
        connection.sendall(write_answer(layouts, error))


def main() -> None:
    # Otherwise each copy's collector would write to, and so copy, every page of the imports.
    gc.freeze()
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
