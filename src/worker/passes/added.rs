//! The passes that passwalk adds to MLIR's. Each name starts with `passwalk-`.

use super::{index_width, quant_casts};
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
];

pub fn register() {
    ADDED.iter().for_each(AddedPass::register);
}
