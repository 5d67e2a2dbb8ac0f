use passwalk::ir::layer_names::LayerNames;
use passwalk::ir::{ItemKind, Outline, locations};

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

#[test]
fn a_fused_op_is_named_after_the_layer_that_does_its_work() {
    for (op, names, layer) in [
        (
            "tfl.conv_2d",
            "m/act/Relu;m/bn/FusedBatchNormV3;m/c1/BiasAdd;m/c1/Conv2D;m/c9/Conv2D",
            "m/c1/Conv2D",
        ),
        (
            "tfl.conv_2d",
            "m/act/Relu6;m/bn/FusedBatchNormV3;m/c9/Conv2D;m/c1/Conv2D1",
            "m/c1/Conv2D1",
        ),
        ("tfl.depthwise_conv_2d", "m/act/Relu;m/dw/depthwise;m/c9/Conv2D", "m/dw/depthwise"),
        ("tfl.conv_2d", "m/re_lu/Relu m/bn/batchnorm/add_1 m/c/convolution", "m/c/convolution"),
        ("tfl.fully_connected", "m/act/Relu;m/dense/BiasAdd", "m/dense/BiasAdd"),
        ("tfl.add", "left;right", "left;right"),
        ("tfl.add", "m/act/Relu;m/sum/add", "m/sum/add"),
        ("tfl.relu", "m/act/Relu;m/flat/Reshape", "m/act/Relu"),
        (
            "tfl.pseudo_const",
            "m/c/BiasAdd;m/c/BiasAdd/ReadVariableOp",
            "m/c/BiasAdd/ReadVariableOp",
        ),
        ("llvm.fmul", "Relu: gate BiasAdd: shift Conv2D: stem", "stem"),
        ("tfl.conv_2d", "jit(f)/max jit(f)/conv_general_dilated", "jit(f)/conv_general_dilated"),
        ("tf.MatMul", "MatMul: m/d/MatMul@__inference_call_12", "m/d/MatMul"),
        ("tf.AddV2", "AddV2: while/add@while_body_7", "while/add"),
        ("stablehlo.dot_general", "jit(f)/q@k/dot_general", "jit(f)/q@k/dot_general"),
    ] {
        assert_eq!(LayerNames::new(op, names.split(' ')).unwrap().name(), layer, "{names}");
    }
    assert!(LayerNames::new("tf.Const", ["Const:"]).is_none());
}

#[test]
fn a_layer_answers_to_what_was_fused_into_it_and_not_to_a_shared_constant() {
    let recorded = "m/act/Relu;m/c1/BiasAdd;m/c9/Conv2D;m/c1/Conv2D";
    let names = LayerNames::new("tfl.conv_2d", [recorded]).unwrap();
    assert!(names.is(recorded) && names.is("m/c1/Conv2D") && !names.is("m/c1"));
    assert!(names.contains("act") && names.contains("Relu;m/c1") && !names.contains("c9"));
}

#[test]
fn a_printed_location_gives_the_layer_and_its_own_line() {
    let read = |location: &str| {
        let place = locations::read("tfl.conv_2d", location.as_bytes());
        (place.name.unwrap_or_default(), place.position.map_or(0, |at| at.1))
    };
    let fused = r#"loc(fused<"cse">[callsite("a/Relu@__inference_f_1"("m.py":9:1) at "outer/MatMul"),
        fused["Conv2D:", "stem@__inference_f_1"(callsite("call"("m.py":7:1) at "m.py":20:1))]])"#;
    assert_eq!(read(fused), ("stem".into(), 7));
    assert_eq!(
        read(r#"loc(callsite("a.mlir":3:1 at "caller"("a.mlir":8:1)))"#),
        (String::new(), 3)
    );
}

#[test]
fn an_op_has_the_shape_of_what_its_aliases_mean() {
    let shape = |text: &str| Outline::parse(text.into()).items.last().unwrap().shape;
    let spelled_out = shape("a.op : tensor<4xf32, #a.slice<{of = #a.tile<2>}>>");
    assert_eq!(
        shape("#t = #a.tile<2>\n#s7 = #a.slice<{of = #t}>\na.op : tensor<4xf32, #s7>"),
        spelled_out
    );
    assert_ne!(
        shape("#t = #a.tile<3>\n#s7 = #a.slice<{of = #t}>\na.op : tensor<4xf32, #s7>"),
        spelled_out
    );
    let long =
        |last: u32| format!("#l = [{}{last}]\n#m = [#l]\na.op {{x = #m}}", "1, ".repeat(3000));
    assert_ne!(shape(&long(1)), shape(&long(2)));
}
