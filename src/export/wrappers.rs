//! Writes what an export adds to the module, in the LLVM dialect.

use std::collections::BTreeSet;
use std::fmt::Write;

use super::c_interface::{Entry, Interface};
use super::c_types::CType;

/// Lowering calls this from MLIR's runner library, which a user's program does not have.
pub const MEMREF_COPY: &str = "memrefCopy";

/// What lowering gives a global in place of an allocation.
const GLOBAL: u32 = 0xdead_beef;

/// One module for each part, since two parts may declare `malloc` with different index types.
pub fn support_modules(interface: &Interface) -> Vec<String> {
    let widths: BTreeSet<u32> =
        interface.entries.iter().map(|entry| entry.signature.index_bits).collect();
    let wrappers = widths.into_iter().map(|bits| {
        let entries =
            || interface.entries.iter().filter(|entry| entry.signature.index_bits == bits);
        let mut module = String::new();
        let _ = entries().try_for_each(|entry| write_wrapper(&mut module, entry));
        if entries().any(|entry| entry.signature.results.iter().any(is_memref)) {
            let _ = writeln!(module, "llvm.func @malloc(i{bits}) -> !llvm.ptr");
            module += &include_str!("separate_result.mlir").replace("INDEX", &format!("i{bits}"));
        }
        module
    });
    let copy = interface.imports.iter().find(|function| function.name == MEMREF_COPY);
    let index = copy.and_then(|function| function.llvm_inputs.first());
    wrappers
        .chain(index.map(|index| include_str!("memref_copy.mlir").replace("i64", index)))
        .collect()
}

fn is_memref(c_type: &CType) -> bool {
    matches!(c_type, CType::MemRef { .. })
}

/// Takes each memref as a pointer to its descriptor, and spreads that over the real arguments.
fn write_wrapper(out: &mut String, entry: &Entry) -> std::fmt::Result {
    let Entry { function, signature, .. } = entry;
    let (mut parameters, mut arguments, mut body) = (Vec::new(), Vec::new(), String::new());
    if signature.returns_by_pointer() {
        parameters.push("%result: !llvm.ptr".to_owned());
    }
    for (index, input) in signature.inputs.iter().enumerate() {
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
    let mut returns = "";
    match result {
        None => writeln!(body, "{call}\nllvm.return")?,
        Some(result) if signature.returns_by_pointer() => {
            let has_memrefs = signature.results.iter().any(is_memref);
            // The caller may pass one descriptor as both an input and the result.
            let known = if has_memrefs { write_known(&mut body, entry)? } else { 0 };
            writeln!(body, "%out = {call}\nllvm.store %out, %result : {result}, !llvm.ptr")?;
            write_separation(&mut body, entry, result, known)?;
            writeln!(body, "llvm.return")?;
        }
        Some(result) => {
            returns = &arrow;
            writeln!(body, "%out = {call}\nllvm.return %out : {result}")?;
        }
    }
    writeln!(out, "llvm.func @{callee}({inputs}){arrow}")?;
    writeln!(out, "llvm.func @{}({}){returns} {{\n{body}}}", entry.symbol, parameters.join(", "))
}

/// Lists in `%known` the allocations that no result may have, and returns how many there are.
fn write_known(
    out: &mut String,
    Entry { signature, .. }: &Entry,
) -> Result<usize, std::fmt::Error> {
    let room = 1 + signature.inputs.len() + signature.results.len();
    writeln!(
        out,
        "%room = llvm.mlir.constant({room} : i32) : i32
         %known = llvm.alloca %room x !llvm.ptr : (i32) -> !llvm.ptr
         %marker = llvm.mlir.constant({GLOBAL} : i64) : i64
         %global = llvm.inttoptr %marker : i64 to !llvm.ptr
         llvm.store %global, %known : !llvm.ptr, !llvm.ptr"
    )?;
    let mut count = 1;
    for (index, input) in signature.inputs.iter().enumerate() {
        let descriptor = match input {
            CType::Scalar(_) => continue,
            CType::MemRef { rank: Some(_), .. } => format!("%in{index}"),
            CType::MemRef { rank: None, .. } => format!("%in{index}_1"),
        };
        writeln!(
            out,
            "%allocated{index} = llvm.load {descriptor} : !llvm.ptr -> !llvm.ptr
             %slot{index} = llvm.getelementptr %known[{count}] : (!llvm.ptr) -> !llvm.ptr, !llvm.ptr
             llvm.store %allocated{index}, %slot{index} : !llvm.ptr, !llvm.ptr"
        )?;
        count += 1;
    }
    Ok(count)
}

/// Which results share a buffer can depend on the data, so the wrapper finds out at run time.
fn write_separation(
    out: &mut String,
    Entry { signature, .. }: &Entry,
    results: &str,
    mut known: usize,
) -> std::fmt::Result {
    let index = format!("i{}", signature.index_bits);
    for (at, result) in signature.results.iter().enumerate() {
        let CType::MemRef { llvm_element, rank, .. } = result else { continue };
        let field = if signature.results.len() > 1 { format!("0, {at}") } else { "0".into() };
        let locate =
            format!("llvm.getelementptr %result[{field}] : (!llvm.ptr) -> !llvm.ptr, {results}");
        let unranked = format!("!llvm.struct<({index}, ptr)>");
        match rank {
            Some(rank) => writeln!(
                out,
                "%memref{at} = {locate}\n%rank{at} = llvm.mlir.constant({rank} : {index}) : {index}"
            ),
            None => writeln!(
                out,
                "%field{at} = {locate}
                 %unranked{at} = llvm.load %field{at} : !llvm.ptr -> {unranked}
                 %rank{at} = llvm.extractvalue %unranked{at}[0] : {unranked}
                 %memref{at} = llvm.extractvalue %unranked{at}[1] : {unranked}"
            ),
        }?;
        writeln!(
            out,
            "%null{at} = llvm.mlir.zero : !llvm.ptr
             %second{at} = llvm.getelementptr %null{at}[1] : (!llvm.ptr) -> !llvm.ptr, {llvm_element}
             %width{at} = llvm.ptrtoint %second{at} : !llvm.ptr to {index}
             %count{at} = llvm.mlir.constant({known} : {index}) : {index}
             llvm.call @passwalk.separate_result.{index}(%memref{at}, %rank{at}, %width{at}, %known, %count{at})
                 : (!llvm.ptr, {index}, {index}, !llvm.ptr, {index}) -> ()"
        )?;
        known += 1;
    }
    Ok(())
}

fn quoted(name: &str) -> String {
    let escape = |byte: u8| match byte {
        b'"' | b'\\' | ..b' ' | 0x7f.. => format!("\\{byte:02X}"),
        _ => char::from(byte).to_string(),
    };
    format!("\"{}\"", name.bytes().map(escape).collect::<String>())
}
