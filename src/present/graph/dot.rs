//! Every function's graphs, for Graphviz.

use std::fmt::Write;

use super::{Aspect, Graph, scope_of};
use crate::diff::{Mark, Side};
use crate::text::printable;
use crate::timeline::Comparison;

/// The graphs of the module after a step, with what the step added or changed in colour.
pub fn dot(comparison: &Comparison) -> String {
    if comparison.changes_language() {
        // Only MLIR has graphs, so an export step draws the module that it was given.
        let module = &comparison.snapshots[Side::Before];
        return dot(&Comparison::new(module.clone(), module.clone()));
    }
    let outline = &*comparison.snapshots[Side::After].outline;
    let mut text = "digraph {\n  node [shape=box, style=filled, fontname=monospace]\n".to_owned();
    let mut next = 0;
    while let Some(function) = outline
        .ids()
        .skip(next)
        .take(1)
        .find_map(|id| scope_of(outline, id, Aspect::Data))
        .filter(|&function| function as usize >= next)
    {
        let name = String::from_utf8_lossy(outline.symbol(function));
        for (aspect, prefix, title) in [(Aspect::Data, 'v', ""), (Aspect::Blocks, 'b', ": blocks")]
        {
            let Some(scope) = scope_of(outline, function, aspect) else { continue };
            let graph = Graph::new(outline, Side::After, scope, aspect);
            let _ = writeln!(
                text,
                "  subgraph cluster_{prefix}{scope} {{\n    label=\"@{}{title}\"",
                escaped(&name)
            );
            for node in 0..graph.length() {
                let label = graph.label(comparison, node);
                let fill = match label.mark {
                    Mark::Same => "white",
                    Mark::Added => "palegreen",
                    _ => "khaki",
                };
                let lines =
                    Vec::from_iter(label.lines.iter().map(|line| escaped(line))).join("\\n");
                let _ = writeln!(
                    text,
                    "    {prefix}{scope}_{node} [label=\"{lines}\", fillcolor={fill}]"
                );
            }
            for (from, to) in &graph.edges {
                let _ = writeln!(text, "    {prefix}{scope}_{from} -> {prefix}{scope}_{to}");
            }
            text.push_str("  }\n");
        }
        next = outline.item(function).end as usize;
    }
    text + "}\n"
}

/// Graphviz reads both backslashes and HTML's entities in a label.
fn escaped(text: &str) -> String {
    printable(text).replace('\\', "\\\\").replace('"', "\\\"").replace('&', "&amp;")
}
