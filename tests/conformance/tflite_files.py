"""Exports TFLite files, and compares each with its source, field by field and in the interpreter.

    tflite_files.py PASSWALK SHARED
"""

import subprocess
import sys
import zipfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter

PASSWALK, SHARED = sys.argv[1], Path(sys.argv[2])
FAULTS, ZOO, MODELS = SHARED / "faults/numbers", SHARED / "zoo/built", SHARED / "corpus/models"
LSTM = MODELS / "tflite-micro/trained_lstm.tflite"
EXPORT, EDITED = Path("export.tflite"), Path("edited.tflite")


def load(file: Path) -> Any:
    return schema.ModelT.InitFromPackedBuf(file.read_bytes(), 0)


def plain(value: Any) -> Any:
    """An empty list counts as a missing one."""
    if isinstance(value, np.ndarray | list):
        return [plain(item) for item in value] or None
    if hasattr(value, "__dict__"):
        return {name: plain(field) for name, field in vars(value).items()}
    return value


def fields(file: Path) -> dict[tuple[Any, ...], Any]:
    """All that a file says, with each index replaced by what it refers to."""
    model, found = load(file), {}

    def contents(index: int) -> bytes:
        data = model.buffers[index].data
        return b"" if data is None else bytes(data)

    def tensor(graph: Any, index: int) -> Any:
        if index < 0:
            return None
        stored = graph.tensors[index]
        scales = plain(stored.quantization or schema.QuantizationParametersT())
        if scales["details"]:
            scales["details"]["scales"] = tensor(graph, scales["details"]["scales"])
        whole = plain(stored) | {"quantization": scales, "buffer": contents(stored.buffer), "hasRank": None}
        return whole | {"shapeSignature": whole["shapeSignature"] or whole["shape"]}

    def with_tensors(graph: Any, table: Any, names: list[str]) -> dict[str, Any]:
        return {name: [tensor(graph, index) for index in plain(getattr(table, name)) or []] for name in names}

    for number, graph in enumerate(model.subgraphs):
        found["subgraph", number] = with_tensors(graph, graph, ["inputs", "outputs"]) | {"name": graph.name}
        for position, operator in enumerate(graph.operators or []):
            code = model.operatorCodes[operator.opcodeIndex]
            name = (max(code.builtinCode, code.deprecatedBuiltinCode), code.customCode, code.version)
            tensors = with_tensors(graph, operator, ["inputs", "outputs", "intermediates"])
            found["operator", number, position] = plain(operator) | tensors | {"opcodeIndex": name}
    for entry in model.metadata or []:
        if entry.name != b"min_runtime_version":
            found["metadata", entry.name] = contents(entry.buffer)
    for signature in model.signatureDefs or []:
        tensors = model.subgraphs[signature.subgraphIndex].tensors
        ends = signature.inputs + signature.outputs
        found["signature", signature.signatureKey] = sorted((end.name, tensors[end.tensorIndex].name) for end in ends)
    if zipfile.is_zipfile(file):
        with zipfile.ZipFile(file) as archive:
            found.update({("packed", name): archive.read(name) for name in archive.namelist()})
    return found


def results(file: Path) -> list[np.ndarray]:
    """Of two calls, so that state counts."""
    interpreter, outputs = Interpreter(str(file)), []
    interpreter.allocate_tensors()
    for seed in range(2):
        for port in interpreter.get_input_details():
            values = np.random.default_rng(seed).uniform(0, 3, port["shape"])
            interpreter.set_tensor(port["index"], values.astype(port["dtype"]))
        interpreter.invoke()
        outputs += [interpreter.get_tensor(port["index"]) for port in interpreter.get_output_details()]
    return outputs


def export(file: Path, *options: str) -> subprocess.CompletedProcess[str]:
    command = [PASSWALK, "export", str(file), *options, "--to", "tflite", "-o", str(EXPORT)]
    return subprocess.run(command, capture_output=True, text=True, check=False)


def expect_kept(file: Path, recipe: str | None = None, *, runs: bool = True) -> None:
    done = export(file, *(["--recipe", recipe] if recipe else []))
    assert done.returncode == 0, done.stderr
    before, after = fields(file), fields(EXPORT)
    for key in before | after:
        if not recipe or key[0] in ("metadata", "signature", "packed"):
            assert before.get(key) == after.get(key), f"{file}: {key}: {before.get(key)} became {after.get(key)}"
    for old, new in zip(results(file), results(EXPORT), strict=True) if runs else []:
        np.testing.assert_allclose(new, old, rtol=0, atol=0.05 * np.abs(old).max() if recipe else 0)


def edited(file: Path, edit: Callable[[Any], None]) -> Path:
    model, builder = load(file), flatbuffers.Builder()
    edit(model)
    builder.Finish(model.Pack(builder), b"TFL3")
    EDITED.write_bytes(builder.Output())
    return EDITED


def expect_refused(file: Path, edit: Callable[[Any], None], field: str) -> None:
    done = export(edited(file, edit))
    assert done.returncode == 1 and field in done.stderr, done.stderr


def blockwise_details(model: Any) -> Any:
    parameters = [tensor.quantization for tensor in model.subgraphs[0].tensors]
    return next(each.details for each in parameters if each and each.details)


def add_what_tensorflow_drops(model: Any) -> None:
    graph = model.subgraphs[0]
    graph.name = b"classifier"
    first = graph.tensors[graph.inputs[0]]
    first.name, first.shape = b"x, scaled@0", [3, 1]
    first.quantization.min, first.quantization.max = [0.0], [6.25]
    model.signatureDefs = None
    for operator in graph.operators:
        operator.builtinOptions.quantizedBiasType = schema.TensorType.INT32


def raise_custom_versions(model: Any) -> None:
    for code in model.operatorCodes:
        code.version += bool(code.customCode)


def main() -> None:
    blockwise, meta = FAULTS / "blockwise_int4.tflite", FAULTS / "meta.tflite"
    state, small = ZOO / "running_state/float.tflite", MODELS / "tflite-micro/hello_world_int8.tflite"
    converted = [ZOO / name / "float.tflite" for name in ("encode_decode", "loop", "top_k")]
    for file in [blockwise, meta, LSTM, state, MODELS / "tflite-micro/dtln_noise_suppression.tflite", *converted]:
        expect_kept(file)
    for file in (blockwise, meta, LSTM, state):
        for recipe in ("tflite-dynamic", "tflite-float16", "tflite-qat"):
            expect_kept(file, recipe)
    expect_kept(edited(small, add_what_tensorflow_drops))
    expect_kept(edited(MODELS / "tflite-micro/audio_preprocessor_int8.tflite", raise_custom_versions), runs=False)

    def set_in(find: Callable[[Any], Any], field: str, value: Any) -> Callable[[Any], None]:
        return lambda model: setattr(find(model), field, value)

    def first_operator(model: Any) -> Any:
        return model.subgraphs[0].operators[0]

    expect_refused(blockwise, set_in(blockwise_details, "zeroPoints", 1), "BlockwiseQuantization.zero_points")
    expect_refused(blockwise, set_in(blockwise_details, "blockShape", [1, 32]), "field 3 of BlockwiseQuantization")
    expect_refused(small, set_in(lambda model: model, "metadataBuffer", [1]), "Model.metadata_buffer")
    expect_refused(small, set_in(first_operator, "mutatingVariableInputs", [True]), "mutating_variable_inputs")
    expect_refused(small, set_in(first_operator, "intermediates", [1]), "Operator.intermediates")


main()
