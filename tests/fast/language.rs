//! What holds for every language in the table, and for the plain outliner.

use std::sync::Arc;

use clap::ValueEnum;
use passwalk::diff::{Counts, Mark, Side};
use passwalk::export::Format;
use passwalk::language::{LANGUAGES, Language, MLIR};
use passwalk::present::line::ShownLine;
use passwalk::timeline::{Comparison, Snapshot};
use syntect::parsing::{ParseState, ScopeStackOp, SyntaxDefinition, SyntaxSetBuilder};

use crate::seeded::mutants;

const ASSEMBLY: &str = "dense:\n\tmov\tx0, #1 // =0x1\n\n\tadd\tx0, x0, x1\n\tret\n";

fn language(format: &str) -> &'static Language {
    Language::of_format(format).unwrap()
}

fn snapshot(format: &str, text: impl AsRef<[u8]>) -> Arc<Snapshot> {
    Arc::new(Snapshot::in_language(language(format), text.as_ref().into()).unwrap())
}

/// Lists each scope that the grammar gives to a part of the line, with the offset of that part.
fn scopes(language: &Language, line: &str) -> Vec<(usize, String)> {
    let mut syntaxes = SyntaxSetBuilder::new();
    syntaxes.add(SyntaxDefinition::load_from_str(language.grammar, false, None).unwrap());
    let syntaxes = syntaxes.build();
    let changes = ParseState::new(&syntaxes.syntaxes()[0]).parse_line(line, &syntaxes).unwrap();
    let opened = |(at, change)| match change {
        ScopeStackOp::Push(scope) => Some((at, scope.build_string())),
        _ => None,
    };
    changes.into_iter().filter_map(opened).collect()
}

#[test]
fn each_language_has_a_text_format_and_a_grammar_that_loads() {
    assert_eq!(MLIR.format, "mlir");
    for language in LANGUAGES {
        assert!(Format::from_str(language.format, false).unwrap().is_text(), "{language:?}");
        assert!(!scopes(language, "x").is_empty(), "{language:?}");
    }
}

#[test]
fn grammars_tell_the_parts_of_a_line_apart() {
    let llvm = "  %7 = fadd float %5, 1.5 ; sum";
    let hlo = "  ROOT add.3 = f32[2]{0} add(x.1, y.2), metadata={op_name=\"sum\"}";
    for (format, line, part, scope) in [
        ("llvm-ir", llvm, "%7", "variable"),
        ("llvm-ir", llvm, "fadd", "keyword.control"),
        ("llvm-ir", llvm, "float", "storage.type"),
        ("llvm-ir", llvm, "; sum", "comment"),
        ("llvm-ir", "define void @dense(ptr %0) {", "@dense", "entity.name.function"),
        ("asm", "    mov    x0, #1 // =0x1", "mov", "keyword.control"),
        ("asm", "    mov    x0, #1 // =0x1", "#1", "constant.numeric"),
        ("asm", "    movq    $8, %rax # spill", "# spill", "comment"),
        ("asm", ".LBB0_1:", ".LBB0_1", "entity.name.label"),
        ("hlo-text", hlo, "add.3", "variable"),
        ("hlo-text", hlo, "f32", "storage.type"),
        ("hlo-text", hlo, "add(", "keyword.control"),
        ("hlo-text", hlo, "metadata", "entity.other.attribute-name"),
    ] {
        let (start, found) = (line.find(part).unwrap(), scopes(language(format), line));
        let is_given = found.iter().any(|(at, given)| *at == start && given.starts_with(scope));
        assert!(is_given, "{part} in {line}: {found:?}");
    }
}

#[test]
fn a_diff_of_lines_is_empty_only_for_equal_texts() {
    let before = snapshot("asm", ASSEMBLY);
    assert!(Comparison::new(before.clone(), snapshot("asm", ASSEMBLY)).diff.is_empty());
    mutants(&[ASSEMBLY], |text| {
        let diff = Comparison::new(before.clone(), snapshot("asm", text)).diff;
        let is_equal = text == ASSEMBLY.as_bytes();
        assert_eq!(diff.is_empty(), is_equal);
        assert_eq!(diff.rows.iter().any(|row| row.is_change()), !is_equal);
    });
}

#[test]
fn a_change_is_marked_in_what_mlir_would_take_for_a_comment() {
    let after = snapshot("asm", ASSEMBLY.replace("0x1", "0x2"));
    let diff = Comparison::new(snapshot("asm", ASSEMBLY), after).diff;
    assert_eq!(diff.counts, Counts { changed: 1, ..Counts::default() });
    let line = ShownLine::new(&diff, Side::After, diff.rows[1][Side::After].unwrap());
    assert_eq!(Vec::from_iter(line.changes.iter().map(|run| &line.text[run.clone()])), ["0x2"]);
}

#[test]
fn nothing_is_paired_across_languages() {
    let comparison = Comparison::new(snapshot("llvm-ir", ASSEMBLY), snapshot("asm", ASSEMBLY));
    assert!(comparison.changes_language());
    assert_eq!(comparison.diff.counts, Counts { added: 5, removed: 5, ..Counts::default() });
    let marks = comparison.diff.rows.iter().map(|row| row[Side::After].unwrap().mark);
    assert_eq!(Vec::from_iter(marks), [Mark::Added; 5]);
}
