//! What happens at a limit, and when the machine fails.

use passwalk::ir::depth::{MOST_DEPTH, too_deep};

use crate::support::{Desk, PASSWALK, Ran, llvm_tool, wait_until};

/// Runs passwalk after some lines of shell.
fn under(desk: &Desk, setup: &str, words: &str) -> Ran {
    let script = format!("{setup}; exec timeout 50 \"$0\" {words}");
    Ran::of(desk.command("bash").args(["-c", &script, PASSWALK]))
}

fn names_in(desk: &Desk) -> Vec<String> {
    let entries = std::fs::read_dir(desk.path("")).unwrap().flatten();
    let mut names = Vec::from_iter(entries.map(|entry| entry.file_name().display().to_string()));
    names.sort();
    names
}

#[test]
fn deep_nesting_is_refused_under_a_memory_cap() {
    let (desk, cap) = (Desk::new(), "ulimit -d 1000000");
    let nest = |open: &str, close: &str, depth: usize| open.repeat(depth) + &close.repeat(depth);
    desk.write("regions.mlir", nest("module {\n", "}\n", 200_000));
    desk.write(
        "lists.mlir",
        format!("module attributes {{a.b = {}}} {{}}", nest("[", "]", 200_000)),
    );
    under(&desk, cap, "steps regions.mlir -p cse")
        .exits(2)
        .says("regions.mlir:2001: regions or brackets");
    under(&desk, cap, "steps lists.mlir -p cse").exits(2).says("the limit of 2000");
    desk.write("most.mlir", nest("module {\n", "}\n", MOST_DEPTH));
    under(&desk, cap, "diff most.mlir -p cse").exits(0);
    under(&desk, cap, "diff most.mlir regions.mlir --json").exits(0);
    let flat = "#s = affine_set<(d0) : (d0 <= 5, d0 <= 9, d0 <= 7)> // {\n\"{\"".repeat(3000);
    assert_eq!(too_deep(flat.as_bytes()), None);
    assert_eq!(too_deep(format!("\n\x04main\x12{}", "(".repeat(3000)).as_bytes()), None);
}

#[test]
fn a_file_past_the_size_limit_is_refused_under_a_memory_cap() {
    let desk = Desk::new();
    let file = std::fs::File::options().write(true).open(desk.write("in.mlir", "module {}\n"));
    file.unwrap().set_len(3 << 30).unwrap();
    under(&desk, "ulimit -d 500000", "steps in.mlir").exits(2).says("the limit of 2 GiB");
}

#[test]
fn a_pass_that_eats_memory_is_stopped() {
    let desk = Desk::new();
    desk.write("config/passwalk/config.toml", "[limits]\nmemory_mib = 200");
    let body = "affine.for %i = 0 to 2000000000 { affine.store %x, %m[%i] : memref<?xf32> }";
    desk.write(
        "in.mlir",
        format!("func.func @f(%m: memref<?xf32>, %x: f32) {{\n{body}\nreturn\n}}"),
    );
    let words = "run in.mlir -p 'cse,func.func(affine-loop-unroll{unroll-factor=-1})'";
    for engine in ["mlir".into(), llvm_tool("mlir-opt").display().to_string()] {
        under(&desk, "ulimit -d 4000000", &format!("{words} --engine {engine}"))
            .exits(1)
            .says("'affine-loop-unroll' took more than 200 MiB");
    }
    desk.expect_nothing_left();
}

#[test]
fn the_tightest_control_group_sets_the_memory_limit() {
    let desk = Desk::new();
    let limit = |groups| passwalk::engine::memory::group_limit(groups, &desk.path("groups"));
    desk.write("groups/pod/box/memory.max", "max\n");
    assert_eq!(limit("0::/pod/box\n"), None);
    desk.write("groups/pod/memory.max", "4096\n");
    desk.write("groups/memory.max", "8192\n");
    assert_eq!(limit("0::/pod/box\n"), Some(4096));
    assert_eq!(limit("0::/\n"), Some(8192));
    desk.write("groups/memory/memory.limit_in_bytes", "1024\n");
    assert_eq!(limit("5:cpu:/pod\n4:memory:/docker/1f\n"), Some(1024));
}

/// Each sample gives 4 MB at each step, so results that were kept would pass the cap.
#[test]
fn lowered_code_runs_on_many_samples_in_little_memory() {
    let desk = Desk::new();
    let body = "%big = tensor.splat %x : tensor<1000000xf32>
        %fixed = arith.constant dense<1.0> : tensor<2xf32>
        %unused = arith.constant 0 : i32
        return %big, %big, %in, %fixed : tensor<1000000xf32>, tensor<1000000xf32>, tensor<f32>, tensor<2xf32>";
    let results = "(tensor<1000000xf32>, tensor<1000000xf32>, tensor<f32>, tensor<2xf32>)";
    let head = format!("func.func @main(%in: tensor<f32>) -> {results}");
    desk.write(
        "in.mlir",
        format!("{head} {{\n%x = tensor.extract %in[] : tensor<f32>\n{body}\n}}"),
    );
    under(&desk, "ulimit -d 600000", "diverge in.mlir -p canonicalize --random 80").exits(0);
}

fn with_weights(megabytes: usize) -> Desk {
    let (desk, count) = (Desk::new(), megabytes << 17);
    let tensor = format!("tensor<{count}xi32>");
    let constant = format!(
        "%0 = arith.constant dense<\"0x{}\"> : {tensor}",
        "0102030405060708".repeat(count / 2)
    );
    desk.write(
        "in.mlir",
        format!("func.func @f() -> {tensor} {{\n{constant}\nreturn %0 : {tensor}\n}}"),
    );
    desk.write("out.mlir", "old");
    desk
}

#[test]
fn a_write_that_fails_keeps_the_old_file() {
    let desk = with_weights(20);
    let full = "trap '' XFSZ; ulimit -f 16000";
    under(&desk, full, "export in.mlir --to mlir -o out.mlir")
        .exits(2)
        .says("cannot write out.mlir");
    under(&desk, "exec >/dev/full", "run in.mlir").exits(2).says("No space left");
    assert_eq!(desk.read("out.mlir"), "old");
    assert_eq!(names_in(&desk), ["in.mlir", "out.mlir", "tmp"]);
    desk.expect_nothing_left();
}

#[test]
fn ctrl_c_while_a_file_is_written_leaves_no_part_of_one() {
    let desk = with_weights(60);
    let words = ["export", "in.mlir", "--to", "mlir", "-o", "out.mlir"];
    let mut child =
        desk.command(PASSWALK).args(words).stderr(std::process::Stdio::null()).spawn().unwrap();
    let has_begun =
        || names_in(&desk).len() > 3 || desk.path("out.mlir").metadata().unwrap().len() > 3;
    wait_until("the file is being written", has_begun);
    let pid = rustix::process::Pid::from_child(&child);
    rustix::process::kill_process(pid, rustix::process::Signal::INT).unwrap();
    child.wait().unwrap();
    assert_eq!(names_in(&desk), ["in.mlir", "out.mlir", "tmp"]);
    assert!(desk.read("out.mlir").trim_end().ends_with("}\n}"));
    desk.expect_nothing_left();
}

#[test]
fn elided_constants_open_and_are_not_run_or_compiled() {
    let desk = Desk::new();
    let module = |op: &str, resource: &str| {
        let constant = format!("%0 = {op} dense_resource<{resource}> : tensor<4xf32>");
        format!("func.func @main() -> tensor<4xf32> {{\n{constant}\nreturn %0 : tensor<4xf32>\n}}")
    };
    for (op, resource, refused) in [
        ("arith.constant", "__elided__", "eval in.mlir"),
        ("arith.constant", "absent", "export in.mlir --to object"),
        ("stablehlo.constant", "__elided__", "export in.mlir --to stablehlo --no-lower"),
        ("stablehlo.constant", "__elided__", "export in.mlir --to tflite"),
    ] {
        desk.write("in.mlir", module(op, resource));
        desk.passwalk("export in.mlir -p canonicalize --to mlir -o -").exits(0);
        let ran = desk
            .passwalk(&format!("{refused} -o out"))
            .says("the values of 1 constant were elided");
        assert!(ran.code != 0 && !desk.path("out").exists(), "{refused}");
    }
    let blob = "{-# dialect_resources: { builtin: { ones: \"0x040000000000803F0000803F0000803F0000803F\" } } #-}";
    desk.write("in.mlir", module("arith.constant", "ones") + blob);
    desk.passwalk("eval in.mlir -o out.npy").exits(0);
}
