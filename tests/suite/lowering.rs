//! A lowering can be read: each op stands beside what it became, and a step is said by its rules.

use passwalk::diff::Side;

use crate::logs::logged;
use crate::support::Desk;
use crate::support::screen::Screen;
use crate::{desk_with, sample};

pub const CONSTANTS: &str = "func.func @f(%x: i32) -> (i32, i32) {
  %c0 = arith.constant 0 : i32
  %c2 = arith.constant 2 : i32
  %c3 = arith.constant 3 : i32
  %a = arith.muli %c2, %c3 : i32
  %b = arith.addi %x, %c0 : i32
  return %a, %b : i32, i32
}";

const LOOP: &str = "func.func @f(%m: memref<8xf32>, %from: index, %to: index, %by: index) {
  scf.for %i = %from to %to step %by {
    %v = memref.load %m[%i] : memref<8xf32>
    %w = arith.addf %v, %v : f32
    memref.store %w, %m[%i] : memref<8xf32>
  }
  return
}";

/// A TensorFlow function of so many layers, each with a constant and a convolution.
pub fn convolutions(count: usize) -> String {
    let tensor = "tensor<1x8x8x2xf32>";
    let weights = (0..count).map(|at| {
        format!("%w{at} = \"tf.Const\"() {{value = dense<{at}.5> : tensor<1x1x2x2xf32>}} : () -> tensor<1x1x2x2xf32> loc(\"net/conv_{at}/kernel\")\n")
    });
    let layers = (0..count).map(|at| {
        format!(
            "%c{at} = \"tf.Conv2D\"(%r{at}, %w{at}) {{padding = \"SAME\", strides = [1, 1, 1, 1]}} : ({tensor}, tensor<1x1x2x2xf32>) -> {tensor} loc(\"net/conv_{at}/Conv2D\")\n\
             %r{} = \"tf.Relu\"(%c{at}) : ({tensor}) -> {tensor} loc(\"net/relu_{at}/Relu\")\n",
            at + 1
        )
    });
    let body: String = weights.chain(layers).collect();
    format!(
        "func.func @main(%r0: {tensor}) -> {tensor} {{\n{body}return %r{count} : {tensor}\n}}\n"
    )
}

/// The runs of lines that blank lines or unchanged ones set apart.
fn groups(diff: &str) -> Vec<String> {
    let lines: Vec<&str> = diff.lines().filter(|line| !line.starts_with(['#', 's', '@'])).collect();
    let is_change = |line: &&str| !line.is_empty() && !line.starts_with(' ');
    let runs = lines.chunk_by(|a, b| is_change(a) == is_change(b));
    runs.filter(|run| is_change(&run[0])).map(|run| run.join("\n")).collect()
}

fn group_with(diff: &str, text: &str) -> String {
    groups(diff)
        .into_iter()
        .find(|group| group.contains(text))
        .unwrap_or_else(|| panic!("no {text} in:\n{diff}"))
}

#[test]
fn a_dead_constant_does_not_change_into_a_folded_one() {
    let desk = Desk::new();
    desk.write("in.mlir", CONSTANTS);
    let diff = desk.passwalk("diff in.mlir -p canonicalize").exits(0).out;
    assert_eq!(group_with(&diff, "constant 0"), "-     %c0_i32 = arith.constant 0 : i32");
    let folded = group_with(&diff, "constant 6");
    assert!(folded.contains("arith.muli") && folded.contains("-?    %c2_i32"), "{diff}");

    let mut screen = Screen::open(&desk.path("in.mlir"), "canonicalize", (200, 50));
    let text = screen.shows("1× arith.muli → arith.constant").text();
    let row_of = |wanted: &str| text.lines().find(|row| row.contains(wanted)).unwrap();
    assert!(
        row_of("constant 6").contains("arith.muli") && !row_of("constant 0").contains("constant 6"),
        "{text}"
    );
}

#[test]
fn one_op_stands_beside_many_and_only_the_words_that_differ_are_marked() {
    let desk = Desk::new();
    desk.write("in.mlir", LOOP);
    let diff =
        desk.passwalk("diff in.mlir -p finalize-memref-to-llvm,convert-arith-to-llvm").exits(0).out;
    let load = group_with(&diff, "memref.load-]");
    assert!(
        load.contains("llvm.getelementptr")
            && load.contains("{+llvm.load+}")
            && !load.contains("store"),
        "{diff}"
    );
    let sum = group_with(&diff, "llvm.fadd+}");
    assert_eq!((sum.matches("[-").count(), sum.matches("{+").count()), (1, 1), "{sum}");
}

#[test]
fn a_region_that_became_blocks_keeps_its_body_in_place() {
    let desk = Desk::new();
    desk.write("in.mlir", LOOP);
    let found = desk.passwalk("diff in.mlir -p convert-scf-to-cf --json").exits(0).json();
    let (step, rule) = (&found["diffs"][0], &found["diffs"][0]["rules"][0]);
    assert_eq!(
        (&step["removed"], &step["added"], &step["moved"]),
        (&1.into(), &5.into(), &0.into())
    );
    assert_eq!(
        (&rule["from"], &rule["to"], &rule["count"]),
        (&"scf.for".into(), &"cf.cond_br".into(), &1.into())
    );
    assert_eq!(rule["also_made"][0], serde_json::json!({"op": "cf.br", "count": 2}));
    assert!(step["untouched"].as_array().unwrap().iter().any(|ops| ops["op"] == "arith.addf"));
}

#[test]
fn an_op_that_another_was_merged_into_is_repeated_beside_it() {
    let desk = Desk::new();
    desk.write(
        "in.mlir",
        "func.func @f(%a: i32) -> i32 {
      %0 = arith.addi %a, %a : i32
      %1 = arith.muli %0, %a : i32
      %2 = arith.addi %a, %a : i32
      %3 = arith.subi %1, %2 : i32
      return %3 : i32
    }",
    );
    let diff = desk.passwalk("diff in.mlir -p cse").exits(0).out;
    assert!(diff.contains("# 1× arith.addi → an existing arith.addi"), "{diff}");
    assert!(
        diff.contains("-     %2 = arith.addi %arg0, %arg0 : i32\n=     %0 = arith.addi"),
        "{diff}"
    );
}

#[test]
fn counts_alone_claim_no_cause_and_rules_say_what_changed() {
    let desk = desk_with("bare_matmul.mlir");
    let passes = "-p 'one-shot-bufferize{bufferize-function-boundaries},convert-linalg-to-loops'";
    assert!(!desk.passwalk(&format!("steps in.mlir {passes}")).exits(0).out.contains("became"));
    let rules = desk.passwalk(&format!("diff in.mlir {passes} --rules")).exits(0).out;
    for rule in [
        "1× tensor.empty → memref.alloc",
        "1× func.func changed its types\n",
        "1× linalg.matmul → scf.for; also made",
    ] {
        assert!(rules.contains(rule), "no {rule} in:\n{rules}");
    }
    assert!(!rules.contains('%'), "{rules}");
}

#[test]
fn the_cursor_keeps_its_place_when_the_layout_arrives() {
    let mut screen =
        Screen::start(&sample("bare_matmul.mlir"), "linalg-generalize-named-ops", (200, 50));
    screen.wait_for(|app| {
        app.doc.code.comparison.as_ref().is_some_and(|shown| !shown.diff.is_empty())
    });
    assert!(screen.app.doc.code.rules().is_none(), "the first frame waited for tracing");
    // A key also takes in what has arrived, so the cursor is moved directly.
    let code = &mut screen.app.doc.code;
    code.move_to_entry(code.cursor_entry() + 4, Side::After);
    let place = (code.cursor.side, code.cursor_line());
    screen.settle();
    screen.shows("1× linalg.matmul → linalg.generic");
    assert_eq!((screen.app.doc.code.cursor.side, screen.app.doc.code.cursor_line()), place);
}

#[test]
fn brackets_move_by_group_and_rules_step_through_their_examples() {
    let desk = Desk::new();
    let path = desk.write("in.mlir", convolutions(30));
    let mut screen = Screen::open(&path, "xla-legalize-tf", (200, 50));
    screen
        .shows("30 constants replaced")
        .is_on("convolution")
        .press("]")
        .is_on("maximum")
        .press("]")
        .is_on("convolution");
    let text = screen.text();
    assert!(
        text.lines()
            .filter(|row| row.contains("tf.Conv2D") && row.contains("mhlo.convolution("))
            .count()
            >= 5,
        "{text}"
    );
    assert!(text.matches(" = \"tf.").count() + text.matches(" = mhlo.").count() >= 30, "{text}");

    screen
        .press(";")
        .shows("30× tf.Conv2D → mhlo.convolution")
        .shows("example 1/30")
        .shows("untouched: 1 func.func");
    screen
        .press("] ]")
        .shows("example 3/30")
        .shows("net/conv_2/Conv2D")
        .press("[ [ [")
        .shows("example 30/30");
    screen.press("right").is_on("tf.Relu").shows("also made").press("right").is_on("tf.Const");
    screen.press("esc").shows("Steps");
}

#[test]
fn a_pinned_step_is_laid_out_through_all_the_steps_between() {
    let passes = "linalg-generalize-named-ops,one-shot-bufferize{bufferize-function-boundaries},convert-linalg-to-loops";
    let mut screen = Screen::open(&sample("bare_matmul.mlir"), passes, (200, 50));
    screen.press("0 c $ ;").shows("1× linalg.fill → scf.for").shows("1× linalg.matmul → scf.for");
}

#[test]
fn a_changed_word_at_the_end_of_a_long_line_is_on_screen() {
    let desk = Desk::new();
    let filler: String = (0..30).map(|at| format!("a{at} = \"unchanged\", ")).collect();
    let dump = |pass: &str, last: &str| {
        let ops: String = (0..3)
            .map(|at| format!("  %{at} = \"x.op{at}\"() {{{filler}z = {last}}} : () -> i32\n"))
            .collect();
        format!("// -----// IR Dump After {pass} ({pass}) //----- //\nmodule {{\n{ops}}}\n\n")
    };
    let path = desk.write("in.log", dump("one", "1111") + &dump("two", "2222"));
    for size in [(80, 24), (200, 50)] {
        let text = Screen::open(&path, "", size).press("$ g").text();
        assert_eq!(
            (text.matches("z = 1111").count(), text.matches("z = 2222").count()),
            (3, 3),
            "{text}"
        );
    }
}

#[test]
fn a_call_that_leaves_a_loop_is_the_same_op_without_its_prefix() {
    let desk = Desk::new();
    let call = "func.call @f(%m, %to, %to, %by) : (memref<8xf32>, index, index, index) -> ()\n    memref.store";
    desk.write("in.mlir", LOOP.replace("memref.store", call));
    let rules = desk.passwalk("diff in.mlir -p convert-scf-to-cf --rules").exits(0).out;
    assert!(
        rules.contains("5 added, 1 removed") && rules.contains("1× func.call changed its spelling"),
        "{rules}"
    );
}

#[test]
fn the_body_of_a_loop_that_loses_its_condition_has_not_moved() {
    let desk = Desk::new();
    desk.write(
        "in.mlir",
        "func.func @f(%x: tensor<f32>) -> tensor<f32> {
      %zero = stablehlo.constant dense<0> : tensor<i32>
      %one = stablehlo.constant dense<1> : tensor<i32>
      %five = stablehlo.constant dense<5> : tensor<i32>
      %r:2 = stablehlo.while(%i = %zero, %v = %x) : tensor<i32>, tensor<f32> cond {
        %go = stablehlo.compare LT, %i, %five : (tensor<i32>, tensor<i32>) -> tensor<i1>
        stablehlo.return %go : tensor<i1>
      } do {
        %w = stablehlo.multiply %v, %v : tensor<f32>
        %j = stablehlo.add %i, %one : tensor<i32>
        stablehlo.return %j, %w : tensor<i32>, tensor<f32>
      }
      return %r#1 : tensor<f32>
    }",
    );
    let rules = desk
        .passwalk("diff in.mlir --engine iree -p iree-stablehlo-legalize-control-flow --rules")
        .exits(0)
        .out;
    assert!(
        rules.contains("1× stablehlo.while → scf.for")
            && !rules.contains(" moved")
            && !rules.contains("place"),
        "{rules}"
    );
}

#[test]
fn a_call_is_inlined_and_what_is_folded_on_the_way_has_a_rule_of_its_own() {
    let desk = Desk::new();
    desk.write(
        "in.mlir",
        "func.func private @scale(%x: i32, %by: i32) -> i32 {
      %twice = arith.addi %by, %by : i32
      %y = arith.muli %x, %twice : i32
      return %y : i32
    }
    func.func @main(%x: i32) -> i32 {
      %three = arith.constant 3 : i32
      %0 = call @scale(%x, %three) : (i32, i32) -> i32
      return %0 : i32
    }",
    );
    let rules = desk.passwalk("diff in.mlir -p inline --rules").exits(0).out;
    assert!(
        rules.contains("# 1× call inlined\n") && rules.contains("# 1× arith.addi → arith.constant"),
        "{rules}"
    );
}

#[test]
fn a_branch_to_a_block_that_was_only_renumbered_is_untouched() {
    let desk = Desk::new();
    let dump = |pass: &str, exit: &str, between: &str| {
        format!(
            "// -----// IR Dump After {pass} ({pass}) //----- //\nmodule {{\n  func.func @f(%c: i1, %x: i32) -> i32 {{\n    cf.cond_br %c, ^bb1, {exit}\n  ^bb1:\n    %0 = arith.addi %x, %x : i32\n    return %0 : i32\n{between}  {exit}:\n    %2 = arith.muli %x, %x : i32\n    return %2 : i32\n  }}\n}}\n\n"
        )
    };
    let dead = "  ^bb2:\n    %1 = arith.subi %x, %x : i32\n    cf.br ^bb1\n";
    desk.write("in.log", dump("one", "^bb3", dead) + &dump("two", "^bb2", ""));
    desk.passwalk("diff in.log --rules")
        .exits(0)
        .out
        .lines()
        .find(|line| line.ends_with("two: 2 removed"))
        .unwrap();
}

#[test]
fn the_descriptor_of_an_argument_belongs_to_its_function() {
    let passes = "convert-scf-to-cf,convert-to-llvm";
    let flags = "--mlir-print-ir-after-all --mlir-print-debuginfo";
    let desk = logged(LOOP, &format!("builtin.module({passes})"), flags);
    for input in [format!("in.mlir -p {passes}"), "build.log".into()] {
        let rules = desk.passwalk(&format!("diff {input} --rules --step 2")).exits(0).out;
        let rule = |head: &str| rules.lines().find(|line| line.contains(head)).unwrap();
        assert!(
            rule("func.func → llvm.func")
                .ends_with("also made 5 llvm.insertvalue, 1 llvm.mlir.poison")
                && !rule("memref.load → llvm.load").contains("insertvalue"),
            "{rules}"
        );
    }
}

#[test]
fn a_fused_op_goes_into_the_op_that_took_its_body() {
    let desk = Desk::new();
    let generic = "linalg.generic {iterator_types = [\"parallel\"], indexing_maps";
    desk.write(
        "in.mlir",
        format!(
            "#id = affine_map<(d0) -> (d0)>
    func.func @f(%x: tensor<8xi32>) -> tensor<8xi32> {{
      %iota = {generic} = [#id]}} outs(%x : tensor<8xi32>) {{
      ^bb0(%o: i32):
        %i = linalg.index 0 : index
        %c = arith.index_cast %i : index to i32
        linalg.yield %c : i32
      }} -> tensor<8xi32>
      %twice = {generic} = [#id, #id]}} ins(%iota : tensor<8xi32>) outs(%x : tensor<8xi32>) {{
      ^bb0(%a: i32, %o: i32):
        %s = arith.addi %a, %a : i32
        linalg.yield %s : i32
      }} -> tensor<8xi32>
      return %twice : tensor<8xi32>
    }}"
        ),
    );
    let rules = desk.passwalk("diff in.mlir -p linalg-fuse-elementwise-ops --rules").exits(0).out;
    let fusion = rules.lines().find(|line| line.contains("linalg.generic → ")).unwrap();
    assert!(
        fusion.starts_with("# 1× linalg.generic → linalg.generic;")
            && fusion.contains("1 linalg.generic")
            && !rules.contains("guess")
            && !rules.contains("→ linalg.index"),
        "{rules}"
    );
}

#[test]
fn a_fused_loop_and_its_buffer_each_have_their_heir() {
    let desk = Desk::new();
    let each = |from: &str, op: &str, to: &str| {
        format!(
            "affine.for %i = 0 to 16 {{
        %v = affine.load {from}[%i] : memref<16xf32>
        %w = {op} %v, %v : f32
        affine.store %w, {to}[%i] : memref<16xf32>
      }}"
        )
    };
    let (first, second) = (each("%in", "arith.addf", "%t"), each("%t", "arith.mulf", "%out"));
    desk.write(
        "in.mlir",
        format!(
            "func.func @f(%in: memref<16xf32>, %out: memref<16xf32>) {{
      %t = memref.alloc() : memref<16xf32>\n{first}\n{second}\nreturn\n}}"
        ),
    );
    let rules = desk.passwalk("diff in.mlir -p affine-loop-fusion --rules").exits(0).out;
    assert!(
        rules.contains("1× affine.for → an existing affine.for")
            && rules.contains("1× memref.alloc changed its types")
            && !rules.contains("guess"),
        "{rules}"
    );
}

#[test]
fn the_operand_of_a_duplicate_is_merged_too() {
    let desk = Desk::new();
    let fill = |name: &str| {
        format!(
            "%e{name} = tensor.empty() : tensor<4xf32>
      %{name} = linalg.fill ins(%x : f32) outs(%e{name} : tensor<4xf32>) -> tensor<4xf32>"
        )
    };
    let (types, fills) = ("tensor<4xf32>, tensor<4xf32>", [fill("a"), fill("b")].join("\n"));
    desk.write(
        "in.mlir",
        format!("func.func @f(%x: f32) -> ({types}) {{\n{fills}\nreturn %a, %b : {types}\n}}"),
    );
    let rules = desk.passwalk("diff in.mlir -p cse --rules").exits(0).out;
    assert!(rules.contains("# 1× tensor.empty → an existing tensor.empty\n"), "{rules}");
}

#[test]
fn a_cast_is_not_the_main_heir_and_guessed_constants_say_so() {
    let index = "%j = arith.addi %i, %by : index\n%v = memref.load %m[%j]";
    let module = LOOP.replace("%v = memref.load %m[%i]", index);
    let passes = "builtin.module(cse,convert-arith-to-llvm)";
    let desk = logged(&module, passes, "--mlir-print-ir-after-all");
    let rules = desk.passwalk("diff build.log --rules --step 2").exits(0).out;
    assert!(rules.contains("1× arith.addi → llvm.add (a guess)"), "{rules}");

    desk.write("in.mlir", CONSTANTS);
    let rules = desk.passwalk("diff in.mlir -p canonicalize --rules").exits(0).out;
    assert!(rules.contains("; also removed 2 arith.constant (a guess)\n"), "{rules}");
}

#[test]
fn aliases_that_trade_places_are_listed_once() {
    let desk = Desk::new();
    let module = |first: &str, second: &str, last: u32| {
        format!(
            "#map = affine_map<{first}>\n#map1 = affine_map<{second}>\n\"x.op\"() {{z = {last}}} : () -> ()\n"
        )
    };
    let (row, column) = ("(d0, d1) -> (d0)", "(d0, d1) -> (d1)");
    desk.write("a.mlir", module(row, column, 1));
    desk.write("b.mlir", module(column, row, 2));
    let diff = desk.passwalk("diff a.mlir b.mlir").out;
    assert_eq!((diff.matches(row).count(), diff.matches(column).count()), (1, 1), "{diff}");
}

#[test]
fn loops_become_the_op_that_holds_their_body_and_a_terminator_holds_none() {
    let desk = Desk::new();
    desk.write(
        "in.mlir",
        "func.func @f(%m: memref<8xf32>, %x: f32) {
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      %c8 = arith.constant 8 : index
      scf.parallel (%i) = (%c0) to (%c8) step (%c1) {
        memref.store %x, %m[%i] : memref<8xf32>
        scf.reduce
      }
      return
    }",
    );
    let passes = "func.func(scf-parallel-loop-tiling{parallel-loop-tile-sizes=4},gpu-map-parallel-loops,convert-parallel-loops-to-gpu),gpu-kernel-outlining";
    let rules = desk.passwalk(&format!("diff in.mlir -p '{passes}' --rules")).exits(0).out;
    assert!(
        rules.contains("1× scf.parallel → gpu.launch")
            && rules.contains("1× gpu.terminator → gpu.return\n")
            && !rules.contains("→ affine.apply"),
        "{rules}"
    );
}

#[test]
fn what_was_inlined_with_branches_is_led_by_its_call() {
    let desk = Desk::new();
    desk.write(
        "in.mlir",
        "func.func private @least(%x: i32, %limit: i32) -> i32 {
      %is_over = arith.cmpi sgt, %x, %limit : i32
      cf.cond_br %is_over, ^over, ^under
    ^over:
      return %limit : i32
    ^under:
      %square = arith.muli %x, %x : i32
      return %square : i32
    }
    func.func @main(%a: i32, %b: i32) -> i32 {
      %0 = call @least(%a, %b) : (i32, i32) -> i32
      return %0 : i32
    }",
    );
    let rules = desk.passwalk("diff in.mlir -p inline --rules").exits(0).out;
    assert!(rules.contains("# 1× call inlined") && !rules.contains("× cf.cond_br →"), "{rules}");
    let why = desk.passwalk("why in.mlir -p inline --op arith.cmpi").exits(0).out;
    assert!(why.contains("moved into func.func"), "{why}");
}

#[test]
fn a_yield_that_loses_its_operands_is_not_removed() {
    let desk = Desk::new();
    desk.write(
        "in.mlir",
        "func.func @f(%m: memref<8xf32>, %from: index, %to: index, %by: index, %x: f32) {
      %same = scf.for %i = %from to %to step %by iter_args(%y = %x) -> f32 {
        memref.store %y, %m[%i] : memref<8xf32>
        scf.yield %y : f32
      }
      return
    }",
    );
    let rules = desk.passwalk("diff in.mlir -p canonicalize --rules").exits(0).out;
    assert!(
        rules.contains("1× scf.yield is no longer printed") && !rules.contains("removed"),
        "{rules}"
    );
}
