//! What each well-known dialect is for.

const DIALECTS: [(&str, &str); 47] = [
    (
        "affine",
        "Loops and memory accesses whose bounds and indices are linear in the loop counters. That restriction lets passes prove which iterations are independent.",
    ),
    (
        "arith",
        "Arithmetic and comparisons on integers and floats. On a tensor or a vector, each works on every element.",
    ),
    ("async", "Work that may run at the same time as other work, and the tokens that wait for it."),
    (
        "bufferization",
        "The bridge from tensors, which are values, to memrefs, which are memory. Its ops stand where the two meet.",
    ),
    (
        "builtin",
        "What every program has: the module, and the casts that hold a half-finished type conversion together.",
    ),
    (
        "cf",
        "Branches between blocks. It is what loops and conditions become just before machine code.",
    ),
    (
        "chlo",
        "Conveniences on top of StableHLO, such as implicit broadcasting. They are expanded before XLA sees them.",
    ),
    ("complex", "Arithmetic on complex numbers."),
    ("emitc", "C and C++ constructs, for a program that leaves MLIR as source code."),
    (
        "flow",
        "IREE's view of a program as dispatches: pieces of tensor work, and the data between them.",
    ),
    ("func", "Functions, calls and returns."),
    ("gpu", "Kernels, their launches and their thread indices, for no GPU in particular."),
    ("hal", "IREE's hardware layer: devices, buffers and command buffers."),
    ("index", "Arithmetic on sizes and positions, whose width depends on the target."),
    (
        "linalg",
        "Whole loop nests as single ops, such as a matrix product. Since the loops are implicit, they are easy to tile and to fuse.",
    ),
    (
        "llvm",
        "LLVM's instructions, spelled as MLIR. It is the last dialect: from here LLVM makes machine code.",
    ),
    (
        "math",
        "Functions such as exp, tanh and sqrt. They become instructions, library calls or polynomials.",
    ),
    ("memref", "Memory: allocating it, loading, storing, and taking views of it."),
    ("mhlo", "XLA's ops as TensorFlow's compiler works on them. StableHLO is its stable twin."),
    ("nvvm", "The instructions of NVIDIA's GPUs."),
    ("omp", "OpenMP's parallel regions and loops."),
    ("quant", "Casts between real values and the integers that stand for them."),
    (
        "quantfork",
        "TFLite's own quantization casts, and the stats ops that hold calibrated ranges.",
    ),
    (
        "quantization",
        "The casts of TensorFlow's quantizers, and the stats ops that hold calibrated ranges.",
    ),
    ("rocdl", "The instructions of AMD's GPUs."),
    ("scf", "Structured control flow: for, while and if, each with its body nested inside it."),
    ("sdy", "Shardy: how tensors are divided among devices."),
    ("shape", "Computing with the shapes of tensors while they are not yet known."),
    ("sparse_tensor", "Tensors that store only the elements that are not zero."),
    ("spirv", "SPIR-V, which Vulkan and OpenCL drivers take."),
    (
        "stablehlo",
        "A small, versioned set of tensor ops between frameworks and compilers. XLA compiles it for TPUs, GPUs and CPUs.",
    ),
    ("stream", "IREE's schedule: which work and which memory belong to which moment and device."),
    (
        "tensor",
        "Making, slicing and reshaping tensors. No op here changes a tensor; each gives a new one.",
    ),
    ("tf", "TensorFlow's ops, one for one as in a graph or in Python."),
    ("tf_device", "Which TensorFlow ops run together, and on which device."),
    (
        "tf_executor",
        "A TensorFlow graph as its runtime sees it: islands of ops that run once their inputs and control edges are ready.",
    ),
    ("tf_saved_model", "A SavedModel's variables, assets and exported names."),
    ("tfg", "A TensorFlow graph exactly as a GraphDef has it."),
    (
        "tfl",
        "TFLite's ops. Each is one kernel of the interpreter, often with its bias and its activation fused in.",
    ),
    (
        "torch",
        "PyTorch's ops. An imported ONNX model has its ops here too, each as a torch.operator.",
    ),
    (
        "tosa",
        "A small standard set of tensor ops with exact integer behaviour, meant for accelerators.",
    ),
    ("transform", "A script of transformations, itself written as IR."),
    ("ub", "Values that are undefined on purpose."),
    ("util", "IREE's functions, globals and lists."),
    ("vector", "Work on several elements at once, as SIMD registers do it."),
    ("vhlo", "StableHLO with a version on every op, as a portable artifact stores it."),
    ("vm", "The bytecode of IREE's virtual machine."),
];

pub fn explain(dialect: &str) -> Option<&'static str> {
    DIALECTS.iter().find(|(name, _)| *name == dialect).map(|(_, words)| *words)
}
