//! The real mlir-opt as an external engine.

mod lineage;
mod plugins;
mod prints;
mod rewrites;

use std::os::unix::fs::PermissionsExt;

use crate::logs::{FAILING, FAILING_PIPELINE, MODULE, PIPELINE, outline};
use crate::support::pty::Pty;
use crate::support::{Desk, PASSWALK, buried, llvm_tool};
use crate::workbench::LARGE;
use crate::{ENDLESS, desk_with, time_out};

/// Gives the desk `./my-opt`.
fn with_tool(desk: Desk) -> Desk {
    std::os::unix::fs::symlink(llvm_tool("mlir-opt"), desk.path("my-opt")).unwrap();
    desk
}

fn desk(module: &str) -> Desk {
    let desk = with_tool(Desk::new());
    desk.write("in.mlir", module);
    desk
}

#[test]
fn a_tool_takes_the_same_steps_as_the_built_in_engine() {
    let desk = desk(MODULE);
    let pipelines =
        [PIPELINE, "affine-loop-fusion,lower-affine,mem2reg", "buffer-deallocation-pipeline"];
    for pipeline in pipelines {
        for command in ["run", "diff"] {
            let [built_in, tools] = ["mlir", "./my-opt"].map(|engine| {
                desk.passwalk(&format!("{command} in.mlir -p '{pipeline}' --engine {engine}"))
                    .exits(0)
                    .out
            });
            let changes = |text: &str| text.lines().filter(|line| line.starts_with("step")).count();
            assert!(
                if command == "run" {
                    built_in == tools
                } else {
                    changes(&built_in) == changes(&tools)
                },
                "{tools}"
            );
        }
        let compared = desk
            .passwalk(&format!("compare in.mlir -p '{pipeline}' --with ./my-opt --json"))
            .json();
        assert!(
            compared["steps"].as_array().unwrap().iter().all(|step| step["status"] == "same"),
            "{compared:#}"
        );
    }
    desk.expect_nothing_left();
}

#[test]
fn warnings_and_ops_without_names_are_on_their_steps() {
    let function = "func.func @f(%a: i32) {\n%0 = arith.addi %a, %a : i32\nreturn\n}";
    let desk = desk(&format!(
        "module {{\n{function}\n}}\nmodule {{\n{}\n}}",
        function.replace("@f", "@g")
    ));
    let pipeline = "builtin.module(builtin.module(cse),symbol-dce)";
    let compared =
        desk.passwalk(&format!("compare in.mlir -p '{pipeline}' --with ./my-opt")).exits(0);
    assert_eq!(compared.out.matches("  same\n").count(), 3, "{}", compared.out);

    desk.write("in.mlir", MODULE);
    let passes = "cse,composite-fixed-point-pass{pipeline=snapshot-op-locations max-iterations=1},symbol-dce";
    let steps = desk
        .passwalk(&format!("steps in.mlir --engine ./my-opt -p '{passes}' --json"))
        .exits(0)
        .json();
    let counts = [0, 1, 2].map(|at| steps["steps"][at]["diagnostics"].as_array().unwrap().len());
    assert_eq!(counts, [0, 1, 0], "{steps:#}");
}

#[test]
fn its_passes_and_options_come_from_its_help() {
    let desk = desk(MODULE);
    assert!(desk.passwalk("passes --engine ./my-opt").exits(0).out.contains("convert-scf-to-cf"));
    desk.passwalk("run in.mlir --engine ./my-opt -p canonicalise").exits(2).says("'canonicalize'");
    desk.passwalk("run in.mlir --engine ./my-opt -p 'canonicalize{top-dwn=false}'")
        .exits(2)
        .says("top-down");
    desk.passwalk("passes --engine /bin/true").exits(2).says("not a tool like mlir-opt");
    desk.passwalk("passes --engine ./in.mlir").exits(2).says("not a program");
}

#[test]
fn a_longer_timeline_starts_the_tool_no_more_often() {
    let desk = desk(MODULE);
    let script = desk.write("counting-opt", "#!/bin/sh\necho >>starts\nexec ./my-opt \"$@\"\n");
    std::fs::set_permissions(script, std::fs::Permissions::from_mode(0o755)).unwrap();
    let starts = [1, 20].map(|count| {
        desk.write("starts", "");
        let passes = vec!["cse,canonicalize,lower-affine"; count].join(",");
        let mut command = desk.command(PASSWALK);
        command.env("PASSWALK_UNCONFINED", "1").args([
            "diff",
            "in.mlir",
            "--engine",
            "./counting-opt",
            "-p",
            &passes,
        ]);
        crate::support::Ran::of(&mut command).exits(0);
        desk.read("starts").len()
    });
    assert!(starts[0] == starts[1] && (1..=4).contains(&starts[0]), "{starts:?}");
}

#[test]
fn its_errors_crashes_and_hangs_are_steps() {
    let desk = desk(FAILING);
    let ran =
        desk.passwalk(&format!("steps in.mlir --engine ./my-opt -p '{FAILING_PIPELINE}' --json"));
    let ran = ran.exits(1).says("in.mlir:7:8: error: failed to legalize operation 'tosa.custom'");
    assert_eq!(
        outline(&ran),
        "symbol-dce:unchanged canonicalize:changed tosa-to-linalg:failed cse:skipped cse:skipped"
    );

    let steps = format!("steps in.mlir --engine ./my-opt -p 'canonicalize,{ENDLESS},cse' --json");
    let ran = time_out(|seconds| desk.passwalk(&format!("{steps} --timeout {seconds}")));
    assert_eq!(
        outline(&ran),
        "canonicalize:changed composite-fixed-point-pass:crashed cse:skipped"
    );
    desk.expect_nothing_left();

    let desk = with_tool(desk_with("old_tosa_syntax.mlir"));
    let ran = desk.passwalk("steps in.mlir --engine ./my-opt -p cse,canonicalize,cse --json");
    assert!(outline(&ran.exits(1).says("SIGSEGV")).ends_with("canonicalize:crashed cse:skipped"));
    desk.write("in.mlir", "func.func @f() {\n  oops\n}");
    desk.passwalk("run in.mlir --engine ./my-opt").exits(1).says("in.mlir:2:3: error");
}

#[test]
fn reduce_and_suggestions_work() {
    let desk = desk(&buried(FAILING, 20));
    desk.passwalk(&format!(
        "reduce in.mlir --engine ./my-opt -p '{FAILING_PIPELINE}' -o small.mlir"
    ))
    .exits(0);
    let small = desk.read("small.mlir");
    assert!(
        small.contains("tosa.custom") && !small.contains("healthy") && !small.contains("cse"),
        "{small}"
    );
    desk.mlir_opt("small.mlir --run-reproducer").exits(1).says("'tosa.custom'");

    desk.write("in.mlir", MODULE);
    let found =
        desk.passwalk("suggest in.mlir --engine ./my-opt -p cse --op affine.apply").exits(0);
    assert!(found.out.contains("lower-affine"), "{}", found.out);
}

#[test]
fn a_candidate_that_hangs_is_dropped() {
    let desk = desk(MODULE);
    let script = "#!/bin/sh\ncase \"$*\" in\n*--dump-pass-pipeline*) ;;\n*lower-affine*) exec sleep 1000 ;;\nesac\nexec \"$(dirname \"$0\")/my-opt\" \"$@\"\n";
    let runnable = std::os::unix::fs::PermissionsExt::from_mode(0o755);
    std::fs::set_permissions(desk.write("slow-opt", script), runnable).unwrap();
    let words = "suggest in.mlir --engine ./slow-opt -p cse --op affine.apply";
    let found = desk.passwalk(words).exits(0).out;
    assert!(found.contains("inline"), "{found}");
    assert!(!found.contains("lower-affine"), "{found}");
    desk.expect_nothing_left();
}

#[test]
fn the_config_file_names_tools() {
    let desk = desk("\"my.op\"() : () -> ()");
    let config = "config/passwalk/config.toml";
    desk.write(
        config,
        format!(
            "[engines]\nmine = [{:?}, \"--allow-unregistered-dialect\"]\n",
            desk.path("my-opt")
        ),
    );
    assert!(desk.passwalk("run in.mlir --engine mine -p cse").exits(0).out.contains("my.op"));
    desk.write(config, "[engines]\nmine = 3\n");
    desk.passwalk("run in.mlir --engine mine").exits(2).says("line 2");
}

#[test]
fn an_input_neither_starts_a_tool_nor_gives_one_passes() {
    let desk = desk(&format!("// RUN: ./marking-opt %s --symbol-dce\n{MODULE}"));
    let script = desk.write("marking-opt", "#!/bin/sh\ntouch started\n");
    std::fs::set_permissions(script, std::fs::Permissions::from_mode(0o755)).unwrap();
    desk.write(
        "own.toml",
        "format = 1\n[[stage]]\nengine = \"./marking-opt\"\npasses = [\"cse\"]\n",
    );
    for (words, code) in
        [(&["run", "in.mlir"][..], 0), (&["run", "in.mlir", "--recipe", "own.toml"], 2)]
    {
        crate::support::Ran::of(desk.command(PASSWALK).env("PASSWALK_UNCONFINED", "1").args(words))
            .exits(code);
    }
    assert!(!desk.path("started").exists());

    desk.passwalk("run in.mlir --engine ./my-opt").exits(2).says("--trust-input");
    assert!(
        !desk
            .passwalk("run in.mlir --engine ./my-opt --trust-input")
            .exits(0)
            .out
            .contains("@unused")
    );
    let mut pty =
        Pty::spawn(desk.command(PASSWALK).args(["in.mlir", "--engine", "./my-opt"]), LARGE);
    pty.shows("symbol-dce").send("y\r").shows("2 removed").send("q");
}

#[test]
fn eval_runs_what_a_tool_made() {
    let desk = desk(
        "func.func @main() -> tensor<2xi32> {
          %c = arith.constant dense<[5, 6]> : tensor<2xi32>
          %0 = arith.muli %c, %c : tensor<2xi32>
          return %0 : tensor<2xi32>
        }",
    );
    for passes in ["cse", "cse,convert-elementwise-to-linalg"] {
        desk.passwalk(&format!("eval in.mlir --engine ./my-opt -p {passes} -o y.npy")).exits(0);
        assert!(std::fs::read(desk.path("y.npy")).unwrap().ends_with(&36_i32.to_le_bytes()));
        std::fs::remove_file(desk.path("y.npy")).unwrap();
    }
}

#[test]
fn a_tour_opens_with_its_tool_once_the_user_names_that() {
    let desk = desk(MODULE);
    let words = ["in.mlir", "--engine", "./my-opt", "-p", "lower-affine", "--step", "1"];
    let mut pty = Pty::spawn(desk.command(PASSWALK).args(words), LARGE);
    pty.shows("arith.addi").send("\"").shows("Note on step 1").send("No `affine.apply` is left.\r");
    pty.shows("s saves the notes").send("s").shows("Save the recipe").send("\x15own.toml\r");
    pty.shows("passwalk learn own.toml --engine ./my-opt").send("q");
    desk.passwalk("learn own.toml --check").exits(2).says("add --engine ./my-opt");
    desk.passwalk("learn own.toml --check --engine ./my-opt").exits(0);
    desk.passwalk("learn own.toml --check --engine /bin/true").exits(2).says("not a tool like");

    desk.write(
        "config/passwalk/config.toml",
        format!("[engines]\nmine = {:?}", desk.path("my-opt")),
    );
    desk.write("own.toml", desk.read("own.toml").replace("./my-opt", "mine"));
    desk.passwalk("learn own.toml --check").exits(0);
}
