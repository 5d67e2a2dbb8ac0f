//! Passes and dialects of the user's own, in the built-in engines.

use std::sync::Arc;

use passwalk::engine::Engines;
use passwalk::engine::protocol::PrintFlags;
use passwalk::input::Input;
use passwalk::project::{PassChoice, Project};
use passwalk::teach::sample_plugin;
use passwalk::timeline::{Route, Walk};

use crate::desk_with;
use crate::support::screen::Screen;
use crate::support::{Desk, Ran, buried, llvm_tool};

const SCALE: &str = "func.func @f(%x: i32) -> (i32, i32) {
  %zero = arith.constant 0 : i32
  %0 = toy.scale %x : i32
  %1 = toy.scale %zero : i32
  %unused = toy.scale %0 : i32
  return %0, %1 : i32, i32
}
";

fn desk_with_toy(engine: &str) -> Desk {
    let desk = Desk::new();
    desk.build_toy(engine);
    desk.write("in.mlir", SCALE);
    desk
}

fn desk_with_sample() -> Desk {
    let desk = desk_with("products.mlir");
    std::fs::copy(sample_plugin::built(|| ()).unwrap(), desk.path("fuse.so")).unwrap();
    desk
}

fn choice(desk: &Desk, plugin: &str, pipeline: &str) -> PassChoice {
    let (plugins, pipelines) = (vec![desk.path(plugin)], vec![pipeline.into()]);
    PassChoice { plugins, pipelines, ..PassChoice::default() }
}

#[test]
fn both_engines_give_what_mlir_opt_gives_for_a_dialect_of_the_users() {
    let flags = "--load-dialect-plugin=./toy.so --pass-pipeline='builtin.module(cse,lower-toy)'";
    let debian = desk_with_toy("mlir");
    let expected = debian.mlir_opt(&format!("in.mlir {flags}")).exits(0).out;
    assert_eq!(expected.matches("arith.muli").count(), 1, "{expected}");
    for (desk, engine) in [(debian, "mlir"), (desk_with_toy("tensorflow"), "tensorflow")] {
        assert_eq!(desk.passwalk(&format!("run in.mlir -- {flags}")).exits(0).out, expected);
        let steps = desk.passwalk("steps in.mlir --plugin toy.so -p cse --json").exits(0).json();
        assert_eq!(steps["steps"][0]["engine"], engine);
        desk.passwalk("passes --plugin toy.so lower-toy").exits(0);
        desk.expect_nothing_left();
    }
}

#[test]
fn a_plugins_pass_has_rewrites_lineage_and_suggestions_in_both_engines() {
    for engine in ["mlir", "tensorflow"] {
        let desk = desk_with_toy(engine);
        let ask = |words: &str| desk.passwalk(&format!("{words} --plugin toy.so")).exits(0);
        let rewrites = ask("rewrites in.mlir -p lower-toy --step 1").out;
        assert!(rewrites.contains("LowerScale") && rewrites.contains("fold"), "{rewrites}");
        let why = ask("why in.mlir -p lower-toy --op arith.muli --json").json();
        assert_eq!(why["ops"][0]["created_by"]["pass"], "lower-toy");
        let rules = ask("diff in.mlir -p lower-toy --json").json()["diffs"][0]["rules"].clone();
        let rule =
            rules.as_array().unwrap().iter().find(|rule| rule["to"] == "arith.muli").unwrap();
        assert!(rule["from"] == "toy.scale" && rule["is_guess"] == false, "{rule}");
        assert!(ask("suggest in.mlir --op toy.scale").out.contains("lower-toy"));
    }
}

#[test]
fn a_crash_in_a_plugin_fails_its_step_and_reduces() {
    for engine in ["mlir", "tensorflow"] {
        let desk = desk_with_toy(engine);
        desk.write("in.mlir", buried(&SCALE.replace("i32", "i7"), 6));
        let words = "in.mlir --plugin toy.so -p cse,lower-toy";
        desk.passwalk(&format!("steps {words}")).exits(1).says("LowerScale::matchAndRewrite");
        desk.passwalk(&format!("reduce {words} -o small.mlir")).exits(0);
        let small = desk.read("small.mlir");
        assert!(!small.contains("healthy") && small.contains("= toy.scale"), "{small}");
        desk.passwalk("steps small.mlir --plugin toy.so").exits(1).says("'lower-toy' crashed");
    }
}

#[test]
fn diverge_finds_the_plugins_pass() {
    let desk = desk_with_sample();
    // With one rounding in place of two, this is not zero.
    let function = "func.func @main(%a: T) -> T {
      %product = arith.mulf %a, %a : T
      %twin = arith.mulf %a, %a : T
      %negated = arith.negf %twin : T
      %sum = arith.addf %product, %negated : T
      %billion = arith.constant dense<1.0e9> : T
      %result = arith.mulf %sum, %billion : T
      return %result : T
    }";
    desk.write("in.mlir", function.replace('T', "tensor<8xf32>"));
    let words = "in.mlir --plugin fuse.so -p symbol-dce,fuse-multiply-add --random 4 --json";
    let found = desk.passwalk(&format!("diverge {words}")).json();
    assert_eq!(found["first"]["pass"], "fuse-multiply-add", "{found}");
}

#[test]
fn a_recipes_later_engine_has_its_plugin() {
    let desk = desk_with_sample();
    let stage = |engine, pass| format!("[[stage]]\nengine = '{engine}'\npasses = '{pass}'\n");
    desk.write("own.toml", stage("tensorflow", "cse") + &stage("mlir", "fuse-multiply-add"));
    let words = "run in.mlir --engine tensorflow --recipe own.toml --plugin fuse.so";
    assert!(desk.passwalk(words).exits(0).out.contains("math.fma"));
}

#[test]
fn the_config_file_names_plugins_from_its_own_folder() {
    let desk = desk_with_sample();
    desk.write("config/passwalk/config.toml", "[plugins]\nmlir = ['fuse.so']");
    let run = || desk.passwalk("run in.mlir -p fuse-multiply-add");
    run().exits(2).says("line 2").says("config/passwalk/fuse.so");
    std::fs::rename(desk.path("fuse.so"), desk.path("config/passwalk/fuse.so")).unwrap();
    assert!(run().exits(0).out.contains("math.fma"));
    desk.write("config/passwalk/config.toml", "[plugins]\ntensorflow = ['fuse.so']");
    run().exits(2).says("line 2").says("was built for MLIR 22");
}

#[test]
fn a_plugin_for_another_mlir_is_refused() {
    let (debian, tensorflow) = (desk_with_toy("mlir"), desk_with_toy("tensorflow"));
    let run = |desk: &Desk, words: &str| desk.passwalk(&format!("run in.mlir {words}")).exits(2);
    run(&debian, "--plugin toy.so --engine tensorflow")
        .says("toy.so was built for MLIR 22")
        .says("passwalk plugin flags --engine tensorflow");
    run(&tensorflow, "--plugin toy.so --engine mlir").says("built for the MLIR inside TensorFlow");
    run(&debian, "--plugin toy.so --engine iree").says("the iree engine loads no plug-ins");
    debian.passwalk("check in.mlir --plugin toy.so --engine tensorflow").exits(2).says("built for");

    debian.write("stub.cpp", "extern \"C\" void mlirGetPassPluginInfo() {}");
    debian.link("old/libMLIR.so", "stub.cpp -Wl,-soname,libMLIR.so.21.1");
    debian.link("old.so", "stub.cpp -Lold -Wl,--no-as-needed -lMLIR");
    run(&debian, "--plugin old.so").says("it was built for MLIR 21.1");
    debian.link("old.so", "stub.cpp -Wl,--defsym=passwalk_built_for_TensorFlow_2_1_0=0");
    run(&debian, "--plugin old.so").says("another release of TensorFlow");
    debian.link("static.so", "stub.cpp");
    run(&debian, "--plugin static.so").says("static libraries");
}

#[test]
fn a_file_that_is_no_plugin_is_refused() {
    let desk = desk_with_toy("mlir");
    desk.write("half.so", &std::fs::read(desk.path("toy.so")).unwrap()[..5000]);
    desk.write("empty.so", "");
    for (file, reason) in [
        ("none.so", "No such file"),
        ("lib", "it is not a file"),
        ("empty.so", "it is empty"),
        ("factor.cpp", "it is not a shared library"),
        ("half.so", "still being written"),
        ("lib/libfactor.so", "it is no MLIR plug-in"),
    ] {
        desk.passwalk(&format!("run in.mlir --plugin {file}")).exits(2).says(file).says(reason);
    }
    std::fs::remove_file(desk.path("lib/libfactor.so")).unwrap();
    desk.passwalk("run in.mlir --plugin toy.so").exits(2).says("libfactor.so: cannot open");
}

/// Builds `bare.so` without MLIR's headers. `more` runs as it loads.
fn build_bare(desk: &Desk, api_version: u32, more: &str) {
    let source = format!(
        "#include <stdio.h>\n#include <stdlib.h>
        namespace mlir {{ void registerMLIRContextCLOptions(); void absent(int); }}
        namespace mlir::stablehlo {{
          enum class ComparisonDirection : unsigned {{}};
          struct Text {{ const char *start; size_t length; }};
          Text stringifyComparisonDirection(ComparisonDirection);
        }}
        struct Info {{ unsigned api; const char *name, *version; void (*call)(); }};
        void (*used)() = mlir::registerMLIRContextCLOptions;
        extern \"C\" Info mlirGetPassPluginInfo() {{ return {{{api_version}, \"\", \"\", [] {{ {more}; }}}}; }}"
    );
    desk.write("bare.cpp", source);
    desk.link("bare.so", "bare.cpp");
}

#[test]
fn a_plugin_that_does_not_load_says_why() {
    let desk = desk_with("products.mlir");
    for (api_version, more, reason) in [
        (7, "", "version 7 of MLIR's plug-in interface"),
        (1, "mlir::absent(1)", "it uses mlir::absent(int), which neither"),
        (1, "fputs(\"last words\", stderr); abort()", "it aborted (SIGABRT)\nlast words"),
    ] {
        build_bare(&desk, api_version, more);
        for command in ["run", "check"] {
            let ran = desk.passwalk(&format!("{command} in.mlir --plugin bare.so"));
            ran.exits(2).says("cannot load the plug-in").says(reason);
        }
    }
}

#[test]
fn a_plugin_can_call_what_tensorflow_does_not_export() {
    let desk = desk_with("products.mlir");
    let name =
        "mlir::stablehlo::stringifyComparisonDirection(mlir::stablehlo::ComparisonDirection(1))";
    build_bare(&desk, 1, &format!("fputs({name}.start, stderr); _Exit(3)"));
    desk.passwalk("run in.mlir --engine tensorflow --plugin bare.so").exits(2).says("code 3\nNE");
}

#[test]
fn a_plugin_is_confined_from_the_moment_it_loads() {
    let desk = desk_with("products.mlir");
    build_bare(&desk, 1, "if (!fopen(\"written\", \"w\")) perror(\"fopen\"); exit(3)");
    desk.passwalk("run in.mlir --plugin bare.so").exits(2).says("fopen: Permission denied");
    assert!(!desk.path("written").exists());
}

#[test]
fn no_file_gets_a_library_loaded() {
    let desk = desk_with("products.mlir");
    build_bare(&desk, 1, "abort()");
    let (flag, module) = ("--load-pass-plugin=./bare.so", desk.read("in.mlir"));
    desk.write("test.mlir", format!("// RUN: mlir-opt %s {flag} --cse\n{module}"));
    desk.write("old.mlir", format!("// configuration: {flag} --cse\n{module}"));
    desk.write("flags.toml", format!("flags = ['{flag}']\npasses = 'cse'"));
    let note = "[[note]]\nstep = 'input'\ntext = 'Hello.'";
    desk.write("tour.toml", format!("input = 'in.mlir'\npasses = '{flag} --cse'\n{note}"));
    for words in [
        "run test.mlir",
        "run test.mlir --trust-input",
        "run old.mlir",
        "run in.mlir --recipe flags.toml",
        "learn tour.toml --check",
    ] {
        let ran = desk.passwalk(words).exits(2).says("--plugin");
        assert!(!ran.err.contains("SIGABRT"), "{}", ran.err);
    }
    let case = &desk.passwalk("check test.mlir --json").exits(0).json()["cases"][0];
    assert_eq!(case["status"], "unsupported");
    assert!(case["findings"][0]["message"].as_str().unwrap().contains("--plugin"));
}

#[test]
fn check_takes_the_users_plugin_for_the_one_that_a_test_names() {
    for (engine, tool) in [("mlir", "mlir-opt"), ("tensorflow", "tf-opt")] {
        let desk = desk_with_toy(engine);
        let verdict = |library: &str, check: &str, words: &str| {
            let run = format!("{tool} %s --load-dialect-plugin={library} | FileCheck %s");
            desk.write("test.mlir", format!("// RUN: {run}\n// CHECK: {check}\n{SCALE}"));
            desk.passwalk(&format!("check test.mlir --json {words}")).json()["cases"][0].clone()
        };
        let named = "%llvmshlibdir/libtoy%shlibext --pass-pipeline='builtin.module(lower-toy)'";
        let as_flag = verdict("toy.so --lower-toy", "muli", "--plugin toy.so");
        assert!(as_flag["findings"][0]["message"].to_string().contains("only in --pass-pipeline"));
        let failed = verdict(named, "toy.scale", "--plugin toy.so");
        assert_eq!(failed["findings"][0]["blame"]["step"], 1, "{failed}");
        assert_eq!(verdict("%S/other.so", "muli", "--plugin toy.so")["status"], "unsupported");
        assert_eq!(verdict(named, "muli", "-- --load-dialect-plugin toy.so")["status"], "pass");
    }
}

#[test]
fn a_run_keeps_its_build_when_the_files_are_written_over() {
    let (desk, engines) = (desk_with_toy("mlir"), Engines::new().unwrap());
    let route = || {
        let input = Arc::new(Input::read(&desk.path("in.mlir")).unwrap());
        let project = Project::new(input, &choice(&desk, "toy.so", "lower-toy")).unwrap();
        assert!(project.files().contains(&desk.path("lib/libfactor.so")));
        Route::new(project.source(0), project.plan(&engines).unwrap())
    };
    let result = |route: &Route| {
        let mut walk = Walk::new(&engines, engines.start(route.source.engine).unwrap(), None);
        assert!(walk.load(&route.source, false).succeeded());
        assert!(walk.run(route, 1).unwrap().succeeded());
        String::from_utf8(walk.print(PrintFlags::default()).unwrap()).unwrap()
    };
    let old = route();
    assert_eq!(route().keys, old.keys);
    desk.build_factor(5);
    let new = route();
    assert!(new.keys.iter().all(|key| !old.keys.contains(key)));
    desk.write("toy.so", "");
    desk.write("lib/libfactor.so", "");
    assert!(result(&old).contains("constant 2") && result(&new).contains("constant 5"));
}

#[test]
fn compare_sets_two_builds_side_by_side() {
    let desk = desk_with_toy("mlir");
    std::fs::copy(desk.path("toy.so"), desk.write("old/toy.so", "")).unwrap();
    std::fs::rename(desk.path("lib"), desk.path("old/lib")).unwrap();
    desk.build_factor(5);
    let words = "compare in.mlir --plugin toy.so -p cse,lower-toy --with old/toy.so --json";
    assert_eq!(desk.passwalk(words).json()["first_difference"]["first"]["pass"], "lower-toy");
}

#[test]
fn the_workbench_offers_a_plugins_passes_and_opens_them() {
    let desk = desk_with_sample();
    let chosen = choice(&desk, "fuse.so", "cse");
    let mut screen = Screen::start_with(&desk.path("in.mlir"), chosen, (160, 40));
    screen.settle();
    screen.press("a fuse-mul").shows("Turn a * b + c").press("enter").shows("math.fma");
    screen.press("p").shows("FuseProduct");
}

#[test]
fn a_new_plugin_has_the_printed_flags_and_replaces_no_file() {
    let desk = Desk::new();
    desk.passwalk("plugin new mine --engine tensorflow").exits(0);
    let flags = desk.passwalk("plugin flags --engine tensorflow --compile").exits(0).out;
    assert!(desk.read("mine/Makefile").contains(&flags));
    desk.write("mine/fuse.cpp", "edited");
    desk.passwalk("plugin new mine").exits(2).says("is there already");
    assert_eq!(desk.read("mine/fuse.cpp"), "edited");
    desk.passwalk("plugin flags --engine iree").exits(2).says("only the mlir and tensorflow");
}

#[test]
fn a_test_saved_from_the_workbench_passes_with_the_real_tools() {
    let desk = desk_with_sample();
    let chosen = choice(&desk, "fuse.so", "fuse-multiply-add");
    let mut screen = Screen::start_with(&desk.path("in.mlir"), chosen, (160, 40));
    screen.settle();
    std::fs::create_dir(desk.path("test")).unwrap();
    let path = desk.path("test/fuse.mlir");
    screen.press(&format!("x lit-test enter ctrl-u {} enter", path.display())).shows("wrote");
    let test = desk.read("test/fuse.mlir");
    assert!(
        test.contains("--load-pass-plugin=%S/../fuse.so") && test.contains("math.fma"),
        "{test}"
    );

    let run_line = test.lines().next().unwrap().strip_prefix("// RUN:").unwrap();
    let script = run_line.replace("%s", "test/fuse.mlir").replace("%S", "test");
    let mut shell = desk.command("/bin/sh");
    Ran::of(shell.args(["-c", &script]).env("PATH", llvm_tool(""))).exits(0);
    let checked = desk.passwalk("check test --plugin fuse.so --json").exits(0).json();
    assert_eq!(checked["cases"][0]["status"], "pass");
    assert!(desk.passwalk("run test/fuse.mlir --plugin fuse.so").exits(0).out.contains("math.fma"));
}

#[test]
fn a_plugins_pass_goes_on_from_a_log() {
    let desk = desk_with_sample();
    desk.write("build.log", desk.mlir_opt("in.mlir --cse --mlir-print-ir-after-all").exits(0).err);
    let ran = desk.passwalk("run build.log --plugin fuse.so -p fuse-multiply-add").exits(0);
    assert!(ran.out.contains("math.fma"), "{}", ran.out);
}
