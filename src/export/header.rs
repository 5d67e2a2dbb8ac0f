//! Writes the C header of an object or a shared library.

use std::collections::BTreeSet;
use std::fmt::Write;

use xxhash_rust::xxh3::xxh3_64;

use super::c_interface::{CType, Entry, Interface};
use super::wrappers::MEMREF_COPY;
use crate::engine::protocol::Function;

pub const FIRST_LINE: &str = "/* Written by passwalk. A new export replaces it.";

const RULES: &str = "
 *
 * Element [i][j] of a memref is aligned[offset + i * strides[0] + j * strides[1]]. A memref whose
 * type shows no layout must be dense and row-major, with offset 0. A function may write into its
 * arguments. A result that was a tensor belongs to the caller, who calls free(result.allocated).
 */";

pub fn header(interface: &Interface) -> String {
    let mut body = String::new();
    let _ = write_body(&mut body, interface);
    let guard = format!("PASSWALK_{:016X}_H", xxh3_64(body.as_bytes()));
    format!(
        "{FIRST_LINE}{RULES}\n#ifndef {guard}\n#define {guard}\n\n#include <stdbool.h>\n#include <stdint.h>\n\n\
         #ifdef __cplusplus\nextern \"C\" {{\n#endif\n{body}\n#ifdef __cplusplus\n}}\n#endif\n#endif\n"
    )
}

fn write_body(out: &mut String, interface: &Interface) -> std::fmt::Result {
    let entries = interface.entries.iter();
    let types: BTreeSet<CType> =
        entries.flat_map(|entry| entry.inputs.iter().chain(&entry.results)).copied().collect();
    for c_type in types {
        let fields = match c_type {
            CType::Scalar(_) => continue,
            CType::UnrankedMemRef => "  int64_t rank;\n  void *descriptor;\n".to_owned(),
            CType::MemRef { element, rank } => {
                let shape = format!("  int64_t sizes[{rank}];\n  int64_t strides[{rank}];\n");
                let shape = if rank == 0 { "" } else { &shape };
                format!(
                    "  {element} *allocated;\n  {element} *aligned;\n  int64_t offset;\n{shape}"
                )
            }
        };
        // Each has a guard of its own, so that a program can include several headers.
        let name = type_name(c_type);
        writeln!(
            out,
            "\n#ifndef PASSWALK_{name}\n#define PASSWALK_{name}\ntypedef struct {{\n{fields}}} {name};\n#endif"
        )?;
    }
    for entry in &interface.entries {
        write_entry(out, entry)?;
    }
    for function in &interface.uncallable {
        writeln!(
            out,
            "\n/* Not declared, since its types have no known form in C: {} */",
            describe(function)
        )?;
    }
    let imports: Vec<&str> =
        interface.imports.iter().copied().filter(|&name| name != MEMREF_COPY).collect();
    if !imports.is_empty() {
        writeln!(out, "\n/* The code calls: {} */", comment(&imports.join(", ")))?;
    }
    Ok(())
}

fn write_entry(out: &mut String, entry: &Entry) -> std::fmt::Result {
    let mut parameters = Vec::new();
    let mut returns = "void".to_owned();
    match entry.results[..] {
        [] => {}
        [only] if entry.returns_by_pointer() => {
            parameters.push(format!("{} *result", type_name(only)))
        }
        [only] => returns = type_name(only),
        _ => {
            let name = format!("{}_results", entry.symbol.trim_start_matches('_'));
            writeln!(out, "\ntypedef struct {{")?;
            for (index, &result) in entry.results.iter().enumerate() {
                writeln!(out, "  {} result{index};", type_name(result))?;
            }
            writeln!(out, "}} {name};")?;
            parameters.push(format!("{name} *results"));
        }
    }
    for (index, &input) in entry.inputs.iter().enumerate() {
        let star = if let CType::Scalar(_) = input { "" } else { "*" };
        parameters.push(format!("{} {star}arg{index}", type_name(input)));
    }
    let parameters = if parameters.is_empty() { "void".into() } else { parameters.join(", ") };
    writeln!(out, "\n/* {} */\n{returns} {}({parameters});", describe(entry.function), entry.symbol)
}

fn type_name(c_type: CType) -> String {
    match c_type {
        CType::Scalar(name) => name.into(),
        CType::UnrankedMemRef => "memref_unranked".into(),
        CType::MemRef { element, rank } => {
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
    text.replace(char::is_control, " ")
        .replace("*/", "* /")
        .replace("/*", "/ *")
        .replace("??", "? ?")
}
