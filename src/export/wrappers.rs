//! Writes what an export adds to the module, in the LLVM dialect.

use std::fmt::Write;

use super::c_interface::{CType, Entry, Interface};

/// Lowering calls this from MLIR's runner library, which a user's program does not have.
pub const MEMREF_COPY: &str = "memrefCopy";

pub fn support_module(interface: &Interface) -> String {
    let mut module = String::new();
    for entry in interface.entries.iter().filter(|entry| !entry.exists) {
        let _ = write_wrapper(&mut module, entry);
    }
    if interface.imports.contains(&MEMREF_COPY) {
        module.push_str(include_str!("memref_copy.mlir"));
    }
    module
}

/// Takes each memref as a pointer to its descriptor, and spreads that over the real arguments.
fn write_wrapper(out: &mut String, entry: &Entry) -> std::fmt::Result {
    let function = entry.function;
    let (mut parameters, mut arguments, mut body) = (Vec::new(), Vec::new(), String::new());
    if entry.returns_by_pointer() {
        parameters.push("%result: !llvm.ptr".to_owned());
    }
    for (index, input) in entry.inputs.iter().enumerate() {
        let fields = &function.llvm_inputs[arguments.len()..][..input.width()];
        if let CType::Scalar(_) = input {
            parameters.push(format!("%in{index}: {}", fields[0]));
            arguments.push(format!("%in{index}"));
            continue;
        }
        parameters.push(format!("%in{index}: !llvm.ptr"));
        let descriptor = format!("!llvm.struct<({})>", fields.join(", "));
        writeln!(body, "  %descriptor{index} = llvm.load %in{index} : !llvm.ptr -> {descriptor}")?;
        for field in 0..fields.len() {
            writeln!(
                body,
                "  %in{index}_{field} = llvm.extractvalue %descriptor{index}[{field}] : {descriptor}"
            )?;
            arguments.push(format!("%in{index}_{field}"));
        }
    }

    let callee = quoted(&function.name);
    let (inputs, arguments) = (function.llvm_inputs.join(", "), arguments.join(", "));
    let result = function.llvm_result.as_deref();
    let arrow = result.map(|result| format!(" -> {result}")).unwrap_or_default();
    let call =
        format!("llvm.call @{callee}({arguments}) : ({inputs}) -> ({})", result.unwrap_or(""));
    let (returns, ending) = match result {
        None => (String::new(), format!("{call}\n  llvm.return")),
        Some(result) if entry.returns_by_pointer() => (
            String::new(),
            format!(
                "%out = {call}\n  llvm.store %out, %result : {result}, !llvm.ptr\n  llvm.return"
            ),
        ),
        Some(result) => {
            // C expects the other bits of a `bool` to be clear.
            let extension = if result == "i1" { " {llvm.zeroext}" } else { "" };
            (
                format!(" -> ({result}{extension})"),
                format!("%out = {call}\n  llvm.return %out : {result}"),
            )
        }
    };
    writeln!(out, "llvm.func @{callee}({inputs}){arrow}")?;
    writeln!(
        out,
        "llvm.func @{}({}){returns} {{\n{body}  {ending}\n}}",
        entry.symbol,
        parameters.join(", ")
    )
}

fn quoted(name: &str) -> String {
    let escape = |byte: u8| match byte {
        b'"' | b'\\' | ..b' ' | 0x7f.. => format!("\\{byte:02X}"),
        _ => char::from(byte).to_string(),
    };
    format!("\"{}\"", name.bytes().map(escape).collect::<String>())
}
