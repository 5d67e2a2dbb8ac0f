//! The parts of TFLite's schema that passwalk reads itself, as TensorFlow 2.21 has them.

use super::flatbuffer::Table;

/// A module of field numbers for a table. `KNOWN` counts its fields, those left out here too.
macro_rules! tables {
    ($($table:ident[$known:literal] { $($field:ident = $number:literal),* })*) => {
        $(pub mod $table {
            pub const KNOWN: usize = $known;
            $(pub const $field: usize = $number;)*
        })*
    };
}

tables! {
    model[10] { OPERATOR_CODES = 1, SUBGRAPHS = 2, BUFFERS = 4, METADATA_BUFFER = 5, METADATA = 6, SIGNATURES = 7 }
    operator_code[4] { OLD_BUILTIN = 0, CUSTOM = 1, VERSION = 2, BUILTIN = 3 }
    subgraph[6] { TENSORS = 0, INPUTS = 1, OUTPUTS = 2, OPERATORS = 3, NAME = 4 }
    tensor[11] { SHAPE = 0, TYPE = 1, BUFFER = 2, NAME = 3, QUANTIZATION = 4, IS_VARIABLE = 5, SHAPE_SIGNATURE = 7 }
    quantization[7] { MIN = 0, MAX = 1, SCALE = 2, ZERO_POINT = 3, DETAILS_TYPE = 4, DETAILS = 5, DIMENSION = 6 }
    blockwise[3] { SCALES = 0, ZERO_POINTS = 1, BLOCK_SIZE = 2 }
    operator[14] {
        INPUTS = 1, OUTPUTS = 2, OPTIONS_TYPE = 3, OPTIONS = 4, CUSTOM_OPTIONS = 5,
        MUTATING_INPUTS = 7, INTERMEDIATES = 8, CUSTOM_OPTIONS_OFFSET = 9, OPTIONS_2_TYPE = 11
    }
    buffer[3] { DATA = 0, OFFSET = 1, SIZE = 2 }
    metadata[2] { NAME = 0, BUFFER = 1 }
    signature[5] { KEY = 2, SUBGRAPH = 4 }
}

pub const FLOAT16: u8 = 1;
pub const INT32: u8 = 2;
pub const INT64: u8 = 4;
pub const BLOCKWISE_DETAILS: u8 = 2;

/// How many fields each table of the union `BuiltinOptions` has, from its first member on.
pub const OPTION_COUNTS: [u8; 126] = [
    7, 7, 3, 1, 6, 3, 2, 5, 1, 2, 2, 1, 4, 5, 4, 1, 1, 3, 1, 1, 1, 0, 2, 0, 0, 0, 1, 2, 1, 1, 3, 6,
    0, 0, 1, 0, 2, 0, 0, 1, 0, 0, 0, 0, 0, 0, 0, 0, 5, 1, 0, 0, 0, 0, 1, 0, 1, 4, 2, 0, 1, 0, 0, 2,
    0, 0, 0, 0, 6, 4, 6, 0, 0, 2, 1, 0, 1, 0, 1, 1, 0, 0, 0, 0, 0, 0, 2, 0, 0, 0, 0, 2, 2, 1, 0, 0,
    0, 0, 0, 0, 3, 2, 1, 0, 0, 8, 3, 0, 0, 0, 2, 0, 0, 2, 1, 1, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0,
];
/// How many members the union `BuiltinOptions2` has.
pub const OPTIONS_2_KINDS: u8 = 23;

/// An offset of 0 or 1 stands for data that is inside the flatbuffer.
pub fn outside_offset(table: Table, field: usize) -> Option<usize> {
    Some(table.number::<u64>(field) as usize).filter(|&offset| offset > 1)
}

/// The contents of a buffer, inside the flatbuffer or past it.
pub fn contents(buffer: Table<'_>) -> &[u8] {
    let Some(start) = outside_offset(buffer, buffer::OFFSET) else {
        return buffer.bytes(buffer::DATA);
    };
    let size = buffer.number::<u64>(buffer::SIZE) as usize;
    buffer.file.get(start..).and_then(|rest| rest.get(..size)).unwrap_or_default()
}

/// Old files have only the one-byte field.
pub fn builtin_code(code: Table) -> i32 {
    code.number::<i32>(operator_code::BUILTIN)
        .max(code.number::<i8>(operator_code::OLD_BUILTIN).into())
}
