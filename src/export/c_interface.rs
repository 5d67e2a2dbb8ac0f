//! Works out how C can call each public function, by MLIR's `_mlir_ciface_` convention.

use rustc_hash::FxHashSet;

use crate::engine::protocol::Function;

const PREFIX: &str = "_mlir_ciface_";

pub struct Interface<'a> {
    pub entries: Vec<Entry<'a>>,
    /// Public functions with a type that C does not have.
    pub uncallable: Vec<&'a Function>,
    /// Functions that the module calls and does not define.
    pub imports: Vec<&'a str>,
    /// In order, the functions that the object must keep to itself.
    pub hidden: Vec<String>,
}

pub struct Entry<'a> {
    pub function: &'a Function,
    pub symbol: String,
    pub inputs: Vec<CType>,
    pub results: Vec<CType>,
    /// Whether the pipeline has made the wrapper already.
    pub exists: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum CType {
    Scalar(&'static str),
    MemRef { element: &'static str, rank: usize },
    UnrankedMemRef,
}

impl<'a> Interface<'a> {
    pub fn of(functions: &'a [Function]) -> Self {
        let mut interface =
            Self { entries: vec![], uncallable: vec![], imports: vec![], hidden: vec![] };
        let mut taken: FxHashSet<String> =
            functions.iter().map(|function| function.name.clone()).collect();
        let defined = taken.clone();
        for function in functions {
            let name = function.name.as_str();
            if !function.has_body {
                interface.imports.push(name);
                continue;
            }
            // A model's `main` would clash with that of the program that it is linked into.
            let is_models_main = name == "main" && !is_c_main(function);
            if !name.starts_with(PREFIX) && (!function.is_public || is_models_main) {
                interface.hidden.push(name.into());
            }
            if !function.is_public || name.starts_with(PREFIX) {
                continue;
            }
            let Some((inputs, results)) = c_types(function) else {
                interface.uncallable.push(function);
                continue;
            };
            let mut symbol =
                format!("{PREFIX}{}", name.replace(|c: char| !c.is_ascii_alphanumeric(), "_"));
            let exists = symbol[PREFIX.len()..] == *name && defined.contains(&symbol);
            while !exists && !taken.insert(symbol.clone()) {
                symbol.push('_');
            }
            if exists && function.source_types.is_none() {
                // Its memrefs were flattened before we saw them, so the wrapper's types are unknown.
                interface.uncallable.push(function);
            } else {
                interface.entries.push(Entry { function, symbol, inputs, results, exists });
            }
        }
        interface.hidden.sort();
        interface
    }
}

impl Entry<'_> {
    /// Anything but a single scalar comes back through a pointer, passed first.
    pub fn returns_by_pointer(&self) -> bool {
        !matches!(self.results[..], [] | [CType::Scalar(_)])
    }
}

impl CType {
    /// How many arguments it becomes in the LLVM dialect.
    pub fn width(self) -> usize {
        match self {
            Self::Scalar(_) => 1,
            Self::UnrankedMemRef => 2,
            Self::MemRef { rank, .. } => 3 + 2 * rank,
        }
    }

    fn of(mlir: &str) -> Option<Self> {
        let Some(mut rest) = mlir.strip_prefix("memref<") else {
            return scalar(mlir).map(Self::Scalar);
        };
        if rest.starts_with('*') {
            return Some(Self::UnrankedMemRef);
        }
        let mut rank = 0;
        while rest.starts_with(|c: char| c == '?' || c.is_ascii_digit()) {
            rest = rest.split_once('x')?.1;
            rank += 1;
        }
        let element = match rest.split([',', '>']).next()? {
            // As their bits: C compilers do not agree on these types.
            "f16" | "bf16" => "uint16_t",
            element => scalar(element).unwrap_or("void"),
        };
        Some(Self::MemRef { element, rank })
    }
}

fn is_c_main(function: &Function) -> bool {
    let takes_argv =
        function.llvm_inputs.is_empty() || function.llvm_inputs == ["i32", "!llvm.ptr"];
    takes_argv && function.llvm_result.as_ref().is_none_or(|result| result == "i32")
}

/// By the types that the user wrote where they fit, as they do not with bare pointers.
fn c_types(function: &Function) -> Option<(Vec<CType>, Vec<CType>)> {
    let convert =
        |types: &[String]| types.iter().map(|mlir| CType::of(mlir)).collect::<Option<Vec<_>>>();
    let returns_struct =
        function.llvm_result.as_ref().is_some_and(|result| result.contains("struct"));
    let from_source = function.source_types.as_ref().and_then(|(inputs, results)| {
        let (inputs, results) = (convert(inputs)?, convert(results)?);
        let fits = inputs.iter().map(|input| input.width()).sum::<usize>()
            == function.llvm_inputs.len()
            && returns_struct != matches!(results[..], [] | [CType::Scalar(_)])
            && results.is_empty() == function.llvm_result.is_none();
        // `index-bitwidth` can make an index narrower than the header would say.
        let is_narrow =
            |mlir: &String| mlir == "i32" || mlir.contains("ptr, i32") || mlir.contains("x i32>");
        let mut types = function.llvm_inputs.iter().chain(&function.llvm_result);
        let widened = inputs
            .iter()
            .chain(&results)
            .filter(|c| matches!(c, CType::Scalar("int32_t" | "uint32_t")))
            .count();
        let indexes_fit = types.by_ref().filter(|mlir| is_narrow(mlir)).count() <= widened;
        (fits && indexes_fit).then_some((inputs, results))
    });
    from_source.or_else(|| {
        Some((convert(&function.llvm_inputs)?, convert(function.llvm_result.as_slice())?))
    })
}

fn scalar(mlir: &str) -> Option<&'static str> {
    Some(match mlir {
        "f32" => "float",
        "f64" => "double",
        "i1" => "bool",
        "i8" | "si8" => "int8_t",
        "i16" | "si16" => "int16_t",
        "i32" | "si32" => "int32_t",
        "i64" | "si64" | "index" => "int64_t",
        "ui8" => "uint8_t",
        "ui16" => "uint16_t",
        "ui32" => "uint32_t",
        "ui64" => "uint64_t",
        "!llvm.ptr" => "void *",
        _ => return None,
    })
}
