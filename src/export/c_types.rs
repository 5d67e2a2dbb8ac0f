//! The C types of a lowered function's inputs and results.

use crate::engine::protocol::Function;

pub struct Signature {
    pub inputs: Vec<CType>,
    pub results: Vec<CType>,
    /// The width that the pipeline gave to `index`, and so to the numbers in a descriptor.
    pub index_bits: u32,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum CType {
    Scalar(&'static str),
    MemRef {
        element: &'static str,
        /// The element's type in the LLVM dialect, which gives its size.
        llvm_element: String,
        /// `None` for an unranked memref.
        rank: Option<usize>,
    },
}

impl Signature {
    /// By the types that the user wrote where they fit, as they do not with bare pointers.
    pub fn of(function: &Function) -> Option<Self> {
        let convert = |inputs: &[String], results: &[String], index_bits| {
            let all = |types: &[String]| {
                types.iter().map(|mlir| CType::of(mlir, index_bits)).collect::<Option<_>>()
            };
            Some(Self { inputs: all(inputs)?, results: all(results)?, index_bits })
        };
        let from_source = function.source_types.as_ref().and_then(|(inputs, results)| {
            let candidates = [64, 32, 16].map(|bits| convert(inputs, results, bits));
            candidates.into_iter().flatten().find(|signature| signature.describes(function))
        });
        from_source.or_else(|| convert(&function.llvm_inputs, function.llvm_result.as_slice(), 64))
    }

    /// Anything but a single scalar comes back through a pointer, passed first.
    pub fn returns_by_pointer(&self) -> bool {
        !matches!(self.results[..], [] | [CType::Scalar(_)])
    }

    /// Whether these types, spread over their fields, are the ones that the function was lowered to.
    fn describes(&self, function: &Function) -> bool {
        let expected = |types: &[CType]| -> Vec<String> {
            types.iter().flat_map(|c_type| c_type.fields(self.index_bits)).collect()
        };
        let actual = |types: &[String]| Vec::from_iter(types.iter().flat_map(|ty| fields_of(ty)));
        expected(&self.inputs) == actual(&function.llvm_inputs)
            && expected(&self.results) == actual(function.llvm_result.as_slice())
    }
}

impl CType {
    /// How many arguments it becomes in the LLVM dialect.
    pub fn width(&self) -> usize {
        self.fields(64).len()
    }

    fn fields(&self, index_bits: u32) -> Vec<String> {
        let (pointer, index) = ("ptr".to_owned(), format!("i{index_bits}"));
        match self {
            Self::Scalar(name) => {
                let row = SCALARS.iter().find(|row| row.1 == *name);
                Vec::from_iter(row.map(|row| row.0.replace("ui", "i").replace("!llvm.", "")))
            }
            Self::MemRef { rank: None, .. } => vec![index, pointer],
            Self::MemRef { rank: Some(rank), .. } => {
                [vec![pointer; 2], vec![index; 1 + 2 * rank]].concat()
            }
        }
    }

    fn of(mlir: &str, index_bits: u32) -> Option<Self> {
        let mlir = mlir.replace("index", &format!("i{index_bits}"));
        let Some(rest) = mlir.strip_prefix("memref<") else {
            return scalar(&mlir).map(Self::Scalar);
        };
        let (sizes, rest) = split_sizes(rest);
        let mut depth = 0;
        let end = rest.find(|character| {
            depth += i32::from(character == '<') - i32::from(character == '>');
            depth < 0 || (depth == 0 && character == ',')
        })?;
        let element = match &rest[..end] {
            // As their bits: C compilers do not agree on these types.
            "f16" | "bf16" => "uint16_t",
            element => scalar(element).unwrap_or("void"),
        };
        let rank = (sizes != ["*"]).then_some(sizes.len());
        Some(Self::MemRef { element, llvm_element: llvm_type(&rest[..end], index_bits), rank })
    }
}

/// Whether a C type that is narrower than some registers is signed. `None` for any other type.
pub fn is_signed(c_type: &str) -> Option<bool> {
    match c_type {
        "int8_t" | "int16_t" | "int32_t" => Some(true),
        "bool" | "uint8_t" | "uint16_t" | "uint32_t" => Some(false),
        _ => None,
    }
}

const SCALARS: [(&str, &str); 12] = [
    ("f32", "float"),
    ("f64", "double"),
    ("i1", "bool"),
    ("i8", "int8_t"),
    ("i16", "int16_t"),
    ("i32", "int32_t"),
    ("i64", "int64_t"),
    ("ui8", "uint8_t"),
    ("ui16", "uint16_t"),
    ("ui32", "uint32_t"),
    ("ui64", "uint64_t"),
    ("!llvm.ptr", "void *"),
];

pub fn scalar(mlir: &str) -> Option<&'static str> {
    let mlir = mlir.strip_prefix('s').unwrap_or(mlir);
    SCALARS.iter().find(|row| row.0 == mlir).map(|row| row.1)
}

fn split_sizes(mut text: &str) -> (Vec<&str>, &str) {
    let mut sizes = Vec::new();
    while text.starts_with(|c: char| "?*".contains(c) || c.is_ascii_digit())
        && let Some((size, rest)) = text.split_once('x')
    {
        sizes.push(size);
        text = rest;
    }
    (sizes, text)
}

/// A type of the LLVM dialect that is as large as a memref's element.
fn llvm_type(element: &str, index_bits: u32) -> String {
    let inside = |kind: &str| element.strip_prefix(kind)?.strip_suffix('>').map(split_sizes);
    if let Some((_, part)) = inside("complex<") {
        format!("!llvm.array<2 x {}>", llvm_type(part, index_bits))
    } else if let Some((mut sizes, part)) = inside("vector<") {
        let row = format!("vector<{}x{}>", sizes.pop().unwrap_or("1"), llvm_type(part, index_bits));
        sizes.iter().fold(row, |inner, size| format!("!llvm.array<{size} x {inner}>"))
    } else if let Some((sizes, _)) = inside("memref<") {
        format!("!llvm.struct<(ptr, ptr, array<{} x i{index_bits}>)>", 1 + 2 * sizes.len())
    } else if element.starts_with('f') && element.contains('E') {
        "i8".into()
    } else {
        element.trim_start_matches(['s', 'u']).into()
    }
}

/// The scalars in a type of the LLVM dialect, in order, without the address spaces of pointers.
fn fields_of(llvm: &str) -> Vec<String> {
    let (mut fields, mut count) = (Vec::new(), 1);
    let mut words = llvm.split(|c: char| !c.is_ascii_alphanumeric());
    while let Some(word) = words.next() {
        match word {
            "array" => count = words.next().and_then(|size| size.parse().ok()).unwrap_or(1),
            "" | "llvm" | "struct" | "x" => {}
            _ if word.parse::<u32>().is_ok() => {}
            _ => fields.extend(vec![word.to_owned(); std::mem::replace(&mut count, 1)]),
        }
    }
    fields
}
