//! The passes that passwalk adds to MLIR's. Each name starts with `passwalk-`.

use super::{
    fourier, index_width, initializers, linalg_ext, quant_casts, quantizer_limits,
    stablehlo_bounds, stablehlo_forms, state,
};
use crate::edge::added_passes::AddedPass;

static ADDED: &[AddedPass] = &[
    AddedPass {
        name: "passwalk-lower-quant-casts",
        summary: "Lower quant.qcast and quant.dcast to arithmetic that rounds and clamps",
        run: quant_casts::lower_casts,
    },
    AddedPass {
        name: "passwalk-strip-quant-types",
        summary: "Give each quantized value the integer type that stores it",
        run: quant_casts::strip_types,
    },
    AddedPass {
        name: "passwalk-set-index-width-32",
        summary: "State in the data layout that index is 32 bits wide",
        run: index_width::set_width::<32>,
    },
    AddedPass {
        name: "passwalk-set-index-width-16",
        summary: "State in the data layout that index is 16 bits wide",
        run: index_width::set_width::<16>,
    },
    AddedPass {
        name: "passwalk-resize-index-casts",
        summary: "Convert the values that two passes lowered with different index widths",
        run: index_width::resize_casts,
    },
    AddedPass {
        name: "passwalk-remove-initializers",
        summary: "Remove a SavedModel's initializers, or refuse a model that would lack values",
        run: initializers::remove,
    },
    AddedPass {
        name: "passwalk-note-saved-values",
        summary: "Copy the name and the value of each SavedModel variable to its argument",
        run: state::note_saved_values,
    },
    AddedPass {
        name: "passwalk-drop-unneeded-state",
        summary: "Remove the inputs and results of variables on which no result depends",
        run: state::drop_unneeded,
    },
    AddedPass {
        name: "passwalk-give-scalars-a-dimension",
        summary: "Turn the scalar constants of tf.AddV2 and tf.Mul into vectors of one element",
        run: quantizer_limits::give_scalars_a_dimension,
    },
    AddedPass {
        name: "passwalk-fit-quantization-methods",
        summary: "Give each lifted StableHLO layer a method that the quantizer can apply to it",
        run: quantizer_limits::fit_methods_to_layers,
    },
    AddedPass {
        name: "passwalk-explicit-stablehlo-bounds",
        summary: "Spell out the bounds of gather, scatter and reduce_window, which IREE's lowering omits",
        run: stablehlo_bounds::make_explicit,
    },
    AddedPass {
        name: "passwalk-normalize-stablehlo",
        summary: "Turn MHLO's custom calls into CHLO, drop shardings, and give convolutions their strides",
        run: stablehlo_forms::normalize,
    },
    AddedPass {
        name: "passwalk-expand-fft",
        summary: "Write each stablehlo.fft that IREE cannot lower as products with a matrix",
        run: fourier::expand,
    },
    AddedPass {
        name: "passwalk-stabilize-sorts",
        summary: "Make IREE's sort and top-k keep equal elements in order",
        run: linalg_ext::stabilize_sorts,
    },
    AddedPass {
        name: "passwalk-bufferize-linalg-ext",
        summary: "Put IREE's sort, scan, scatter, top-k and FFT ops on buffers of their own",
        run: linalg_ext::bufferize,
    },
];

pub fn register() {
    ADDED.iter().for_each(AddedPass::register);
}
