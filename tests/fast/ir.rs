use passwalk::ir::{ItemKind, Outline};

/// Writes each op as `name<operand,operand`, naming an operand by the op or label that defines it.
fn ops(text: &str) -> Vec<String> {
    let outline = Outline::parse(text.into());
    let name = |id| match outline.item(id).kind {
        ItemKind::Op => String::from_utf8_lossy(outline.name(id)).into_owned(),
        _ => format!("^{}", outline.item(id).line + 1),
    };
    let describe = |id| {
        let operands: Vec<String> = outline.uses_of(id).map(|target| name(target.item)).collect();
        format!(
            "{}{}<{}",
            " ".repeat(outline.ancestry(id).count() - 1),
            name(id),
            operands.join(",")
        )
    };
    outline.ids().filter(|&id| outline.item(id).kind == ItemKind::Op).map(describe).collect()
}

#[test]
fn custom_syntax_defines_arguments_in_its_header() {
    let text = "func.func @f(%n: index) attributes {some.flag} {
      %c = a.constant 0
      %r:2 = a.for %i = %c to %n iter_args(%x = %c) {
        a.yield %i, %x
      } {unit}
      return %r#1
    }";
    assert_eq!(
        ops(text),
        [
            "func.func<",
            " a.constant<",
            " a.for<a.constant,func.func,a.constant",
            "  a.yield<a.for,a.for",
            " return<a.for"
        ]
    );
}

#[test]
fn an_op_can_go_on_over_lines_and_regions() {
    let text = "%a = x.source\n%b = x.matmul\n    ins(%a,\n%a)\n    outs(%a)\nx.switch %b\ncase 1 {\n  x.yield\n}\ndefault {\n  x.yield\n}\n";
    assert_eq!(
        ops(text),
        [
            "x.source<",
            "x.matmul<x.source,x.source,x.source",
            "x.switch<x.matmul",
            " x.yield<",
            " x.yield<"
        ]
    );
}

#[test]
fn names_can_be_used_before_they_are_defined() {
    let text = "f.func {\n  f.br ^late\n^early:\n  f.if %v {\n    f.use %v\n  } -> ^early\n^late:\n  %v = f.make\n  f.br ^early\n}";
    assert_eq!(
        ops(text),
        ["f.func<", " f.br<^7", " f.if<f.make,^3", "  f.use<f.make", " f.make<", " f.br<^3"]
    );
}

#[test]
fn a_branch_stays_in_its_region() {
    let text = "\"f.outer\"() ({\n^bb1:\n  \"f.inner\"() ({\n    \"f.br\"()[^bb1] : () -> ()\n  ^bb1:\n    \"f.end\"() : () -> ()\n  }) : () -> ()\n}) : () -> ()";
    assert_eq!(ops(text)[2], "  f.br<^5");
}

#[test]
fn depth_needs_no_stack() {
    let depth = 200_000;
    let outline = Outline::parse(("a.b {\n".repeat(depth) + &"}\n".repeat(depth)).into());
    assert_eq!((outline.items.len(), outline.item(0).last_line as usize), (depth, 2 * depth - 1));
}
