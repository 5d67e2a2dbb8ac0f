//! Writes the C header of an object or a shared library.

use std::collections::BTreeSet;
use std::fmt::Write;

use xxhash_rust::xxh3::xxh3_64;

use super::c_interface::{Entry, Interface};
use super::c_types::CType;
use super::identifiers::Scope;
use crate::engine::protocol::{EntryPoint, Function, Parameter};

pub const FIRST_LINE: &str = "/* Written by passwalk. A new export replaces it.";

const RULES: &str = "
 *
 * Element [i][j] of a memref is aligned[offset + i * strides[0] + j * strides[1]]. A memref whose
 * type shows no layout must be dense and row-major, with offset 0. A function may write into its
 * arguments. Each memref that it returns is a buffer of the caller's own, who calls
 * free(result.allocated) once. For an unranked one, free that in its descriptor, then the descriptor.
 */";

/// `model` names the inputs and results of one function. `calls` are the code's undefined symbols.
pub fn header(interface: &Interface, model: Option<&EntryPoint>, calls: &[String]) -> String {
    let mut body = String::new();
    let _ = write_body(&mut body, interface, model, calls);
    let guard = format!("PASSWALK_{:016X}_H", xxh3_64(body.as_bytes()));
    format!(
        "{FIRST_LINE}{RULES}\n#ifndef {guard}\n#define {guard}\n\n#include <stdbool.h>\n#include <stdint.h>\n\n\
         #ifdef __cplusplus\nextern \"C\" {{\n#endif\n{body}\n#ifdef __cplusplus\n}}\n#endif\n#endif\n"
    )
}

fn write_body(
    out: &mut String,
    interface: &Interface,
    model: Option<&EntryPoint>,
    calls: &[String],
) -> std::fmt::Result {
    let mut declared = BTreeSet::new();
    for entry in &interface.entries {
        let signature = &entry.signature;
        for c_type in signature.inputs.iter().chain(&signature.results) {
            if declared.insert((type_name(c_type), signature.index_bits)) {
                write_descriptor(out, c_type, signature.index_bits)?;
            }
        }
    }
    let named = model.and_then(|model| interface.position_of(model));
    for (at, entry) in interface.entries.iter().enumerate() {
        write_entry(out, entry, model.filter(|_| named == Some(at)))?;
    }
    for function in &interface.uncallable {
        writeln!(
            out,
            "\n/* Not declared, since its types have no known form in C: {} */",
            describe(function)
        )?;
    }
    if !calls.is_empty() {
        writeln!(out, "\n/* The code calls: {} */", comment(&calls.join(", ")))?;
    }
    Ok(())
}

fn write_descriptor(out: &mut String, c_type: &CType, index_bits: u32) -> std::fmt::Result {
    let index = format!("int{index_bits}_t");
    let fields = match c_type {
        CType::Scalar(_) => return Ok(()),
        CType::MemRef { rank: None, .. } => format!("  {index} rank;\n  void *descriptor;\n"),
        CType::MemRef { element, rank: Some(rank), .. } => {
            let shape = format!("  {index} sizes[{rank}];\n  {index} strides[{rank}];\n");
            let shape = if *rank == 0 { "" } else { &shape };
            format!("  {element} *allocated;\n  {element} *aligned;\n  {index} offset;\n{shape}")
        }
    };
    // Each has a guard of its own, so that a program can include several headers. Two with
    // different index widths must clash rather than share a type.
    let name = type_name(c_type);
    let width = if index_bits == 64 { String::new() } else { format!("_index{index_bits}") };
    let guard = format!("PASSWALK_{name}{width}");
    writeln!(
        out,
        "\n#ifndef {guard}\n#define {guard}\ntypedef struct {{\n{fields}}} {name};\n#endif"
    )
}

/// A parameter or a field.
struct Declaration {
    c_type: String,
    identifier: String,
    /// A comment with the model's name, if C cannot have that, and with the type in MLIR.
    note: String,
}

impl Declaration {
    fn new(
        scope: &mut Scope,
        c_type: String,
        by_position: &str,
        parameter: Option<&Parameter>,
        source_type: Option<&String>,
    ) -> Self {
        let name = parameter.filter(|parameter| parameter.is_named).map(|named| &*named.name);
        let identifier = scope.add(name.unwrap_or(by_position), by_position);
        let element = parameter.and_then(|parameter| Some(&parameter.tensor.as_ref()?.element));
        let notes = [
            name.filter(|&name| name != identifier).map(|name| format!("\"{name}\"")),
            source_type.cloned(),
            element.filter(|element| element.starts_with("!quant.")).cloned(),
        ];
        let notes = Vec::from_iter(notes.into_iter().flatten()).join(", ");
        let note = if notes.is_empty() { notes } else { format!(" /* {} */", comment(&notes)) };
        Self { c_type, identifier, note }
    }
}

fn write_entry(out: &mut String, entry: &Entry, model: Option<&EntryPoint>) -> std::fmt::Result {
    let (signature, source) = (&entry.signature, entry.function.source_types.as_ref());
    let source = source.filter(|(inputs, results)| {
        (inputs.len(), results.len()) == (signature.inputs.len(), signature.results.len())
    });
    let result = |scope: &mut Scope, at: usize, star: &str, by_position: &str| {
        let c_type = format!("{} {star}", type_name(&signature.results[at]));
        let (parameter, mlir) =
            (model.and_then(|model| model.results.get(at)), source.map(|all| &all.1[at]));
        Declaration::new(scope, c_type, by_position, parameter, mlir)
    };
    let (mut scope, mut parameters, mut returns) =
        (Scope::default(), Vec::new(), "void".to_owned());
    for (at, input) in signature.inputs.iter().enumerate() {
        let star = if let CType::Scalar(_) = input { "" } else { "*" };
        let c_type = format!("{} {star}", type_name(input));
        let (parameter, mlir) =
            (model.and_then(|model| model.inputs.get(at)), source.map(|all| &all.0[at]));
        parameters.push(Declaration::new(&mut scope, c_type, &format!("arg{at}"), parameter, mlir));
    }
    match &signature.results[..] {
        [] => {}
        [_] if signature.returns_by_pointer() => {
            parameters.insert(0, result(&mut scope, 0, "*", "result"))
        }
        [only] => returns = type_name(only),
        all => {
            // A named result can still be read by its position.
            let mut fields = Scope::default();
            let positions = (0..all.len()).map(|at| fields.add(&format!("result{at}"), ""));
            writeln!(out, "\ntypedef struct {{")?;
            for (at, position) in Vec::from_iter(positions).iter().enumerate() {
                let parameter = model.and_then(|model| model.results.get(at));
                if parameter.is_some_and(|named| named.is_named && named.name != *position) {
                    let Declaration { c_type, identifier, note } =
                        result(&mut fields, at, "", position);
                    writeln!(out, "  union {{ {c_type}{identifier}, {position}; }};{note}")?;
                } else {
                    let Declaration { c_type, note, .. } =
                        result(&mut Scope::default(), at, "", position);
                    writeln!(out, "  {c_type}{position};{note}")?;
                }
            }
            let name = format!("{}_results", entry.symbol.trim_start_matches('_'));
            writeln!(out, "}} {name};")?;
            let results = Declaration::new(&mut scope, format!("{name} *"), "results", None, None);
            parameters.insert(0, results);
        }
    }
    let lines = parameters.iter().map(|Declaration { c_type, identifier, note }| {
        format!("\n    {c_type}{identifier}{note}")
    });
    let parameters =
        if parameters.is_empty() { "void".into() } else { Vec::from_iter(lines).join(",") };
    writeln!(out, "\n/* {} */\n{returns} {}({parameters});", describe(entry.function), entry.symbol)
}

fn type_name(c_type: &CType) -> String {
    match c_type {
        CType::Scalar(name) => (*name).into(),
        CType::MemRef { rank: None, .. } => "memref_unranked".into(),
        CType::MemRef { element, rank: Some(rank), .. } => {
            format!("memref_{rank}d_{}", element.trim_end_matches("_t").replace(" *", "_pointer"))
        }
    }
}

fn describe(function: &Function) -> String {
    let (inputs, results) = match &function.source_types {
        Some((inputs, results)) => (&inputs[..], &results[..]),
        None => (&function.llvm_inputs[..], function.llvm_result.as_slice()),
    };
    comment(&format!("@{}({}) -> ({})", function.name, inputs.join(", "), results.join(", ")))
}

/// The user's names must not end the comment, or its line.
fn comment(text: &str) -> String {
    crate::text::printable(&text.replace(char::is_control, " "))
        .replace("*/", "* /")
        .replace("/*", "/ *")
        .replace("??", "? ?")
}
