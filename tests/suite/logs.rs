//! Logs are made by the real mlir-opt, and checked against the same passes run live.

use std::io::Write;
use std::process::Stdio;
use std::sync::Arc;

use passwalk::input::Input;
use passwalk::project::{PassChoice, Project};
use passwalk::text_engine::log::Log;
use serde_json::Value;

use crate::seeded::mutants;
use crate::support::pty::Pty;
use crate::support::screen::Screen;
use crate::support::{Desk, PASSWALK, Ran, buried, llvm_tool};
use crate::workbench::LARGE;

pub const MODULE: &str = r#"#next = affine_map<(d0) -> (d0 + 1)>
memref.global "private" @unused : memref<4xf32>
func.func private @declared(i32)
func.func private @callee(%a: index) -> index {
  %0 = affine.apply #next(%a)
  return %0 : index
}
func.func @main(%a: index) -> index {
  %0 = affine.apply #next(%a)
  %1 = call @callee(%0) : (index) -> index
  return %1 : index
}
"#;
pub const PIPELINE: &str = "builtin.module(func.func(cse,canonicalize),inline,symbol-dce,func.func(lower-affine,cse),canonicalize)";
const BOTH: &str = "--mlir-print-ir-before-all --mlir-print-ir-after-all";

pub const FAILING: &str = r#"func.func @fine(%a: i32) -> i32 {
  %c = arith.constant 0 : i32
  %0 = arith.addi %a, %c : i32
  return %0 : i32
}
func.func @bad(%a: tensor<4xf32>) -> tensor<4xf32> {
  %0 = tosa.custom %a {operator_name = "x", domain_name = "y", implementation_attrs = ""} : (tensor<4xf32>) -> tensor<4xf32>
  return %0 : tensor<4xf32>
}
"#;
pub const FAILING_PIPELINE: &str =
    "builtin.module(symbol-dce,func.func(canonicalize,tosa-to-linalg,cse),cse)";

/// Leaves the module in `in.mlir` and the log in `build.log`.
pub fn logged(module: &str, pipeline: &str, flags: &str) -> Desk {
    let desk = Desk::new();
    desk.write("in.mlir", module);
    let ran = desk.mlir_opt(&format!("in.mlir --pass-pipeline='{pipeline}' {flags}"));
    desk.write("build.log", ran.err + &ran.out);
    desk
}

/// Writes each step as `pass:status`.
pub fn outline(ran: &Ran) -> String {
    let describe = |step: &Value| format!("{}:{}", step["pass"], step["status"]).replace('"', "");
    Vec::from_iter(ran.json()["steps"].as_array().unwrap().iter().map(describe)).join(" ")
}

/// How each live step compares with its step in the log.
fn agreement(desk: &Desk, pipeline: &str, log: &str) -> String {
    let compared = desk
        .passwalk(&format!("compare in.mlir -p '{pipeline}' --with {log} --json"))
        .exits(0)
        .json();
    assert_eq!(compared["first_difference"], Value::Null, "{compared:#}");
    let live = compared["steps"].as_array().unwrap().iter().filter(|step| !step["first"].is_null());
    Vec::from_iter(live.map(|step| step["status"].as_str().unwrap())).join(" ")
}

#[test]
fn each_dump_mode_agrees_with_the_live_timeline() {
    let all = "same same same same same same same same";
    let after = "unknown same-parts same-parts same same same same same";
    let modes = [
        (BOTH.into(), all),
        (format!("{BOTH} --mlir-print-debuginfo"), all),
        (format!("{BOTH} --mlir-print-op-generic"), all),
        (format!("{BOTH} --mlir-print-ir-module-scope --mlir-disable-threading"), all),
        (format!("{BOTH} --mlir-print-ir-tree-dir=tree"), all),
        ("--mlir-print-ir-after-all".into(), after),
        ("--mlir-print-ir-after-all --mlir-print-ir-tree-dir=tree".into(), after),
        (
            "--mlir-print-ir-after-all --mlir-print-ir-after-change".into(),
            "unknown unknown same-parts same same same same same",
        ),
        (
            "--mlir-print-ir-after-all --mlir-print-ir-module-scope --mlir-disable-threading"
                .into(),
            "unknown same same same same same same same",
        ),
        // The dumps that follow the start of `inline` are from inside it.
        (
            "--mlir-print-ir-before-all".into(),
            "same same same differs same-parts same-parts same unknown",
        ),
    ];
    for (flags, expected) in modes {
        let desk = logged(MODULE, PIPELINE, &flags);
        let log = if flags.contains("tree-dir") { "tree" } else { "build.log" };
        assert_eq!(agreement(&desk, PIPELINE, log), expected, "{flags}");
    }
}

#[test]
fn a_pass_over_400_functions_on_threads_is_one_step() {
    let pipeline =
        "builtin.module(symbol-dce,func.func(cse,convert-elementwise-to-linalg,cse),cse)";
    let desk = logged(&buried("", 400), pipeline, BOTH);
    assert_eq!(
        outline(&desk.passwalk("steps build.log --json").exits(0)),
        outline(&desk.passwalk(&format!("steps in.mlir -p '{pipeline}' --json")))
    );
    assert_eq!(agreement(&desk, pipeline, "build.log"), ["same"; 6].join(" "));
}

#[test]
fn what_a_log_does_not_show_is_said() {
    let desk = logged(MODULE, PIPELINE, "--mlir-print-ir-before-all");
    let ran = desk.passwalk("steps build.log --json").exits(0);
    assert!(outline(&ran).contains("symbol-dce:unknown") && outline(&ran).ends_with(":unknown"));
    ran.says("does not show the IR after this pass").says("this pass runs others itself");

    let desk = logged(MODULE, PIPELINE, "--mlir-print-ir-before=cse --mlir-print-ir-after=cse");
    let ran =
        desk.passwalk("steps build.log --json").exits(0).says("passes that the log leaves out");
    assert_eq!(outline(&ran), "cse:unchanged unlogged passes:changed cse:unchanged");
}

#[test]
fn a_log_from_ci_gives_the_same_steps() {
    let desk = logged(MODULE, PIPELINE, BOTH);
    let (log, clean) = (desk.read("build.log"), desk.passwalk("diff build.log").exits(0).out);
    let each = |change: &dyn Fn(usize, &str) -> String| -> String {
        log.lines().enumerate().map(|(at, line)| change(at, line)).collect()
    };
    let wide = format!("\u{feff}{}", log.replace('\n', "\r\n"));
    let variants = [
        each(&|at, line| format!("2027-01-02T10:{:02}:07.{at}Z {line}\n", at % 60)).into_bytes(),
        each(&|_, line| format!("\x1b[1;32m{line}\x1b[0m\r\n")).into_bytes(),
        each(&|at, line| match at % 3 {
            0 => format!("[{at}/99] Building CXX object a.o\n{line}\n"),
            _ => format!("{line}\n"),
        })
        .into_bytes(),
        each(&|_, line| format!("{line:200}\n")).into_bytes(),
        log.replace("\n  ", "\n\u{a0} ").into_bytes(),
        log.replace("IR Dump After", "IR\u{a0}Dump\u{a0}After").into_bytes(),
        wide.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        wide.into_bytes(),
    ];
    for (at, variant) in variants.into_iter().enumerate() {
        desk.write("ci.log", variant);
        assert_eq!(desk.passwalk("diff ci.log").exits(0).out, clean, "variant {at}");
    }
}

#[test]
fn a_log_may_end_anywhere() {
    let desk = logged(MODULE, PIPELINE, BOTH);
    let log = desk.read("build.log");
    let end = log.find("After SymbolDCE").unwrap();
    desk.write("cut.log", &log[..end + log[end..].find("affine.apply").unwrap()]);
    let ran = desk.passwalk("steps cut.log --json").exits(0).says("cut off");
    assert!(outline(&ran).ends_with("inline:changed symbol-dce:unknown"), "{}", outline(&ran));
    for end in (400..log.len()).step_by(397) {
        desk.write("cut.log", &log[..end]);
        desk.passwalk("diff cut.log").exits(0);
    }
}

#[test]
fn lines_that_are_lost_or_out_of_place_break_nothing() {
    let desk = logged(MODULE, PIPELINE, &format!("{BOTH} --mlir-print-debuginfo"));
    let (log, mut rng) = (desk.read("build.log"), fastrand::Rng::with_seed(5));
    for _ in 0..300 {
        let mut lines: Vec<&str> = log.lines().collect();
        for _ in 0..rng.usize(1..30) {
            let (line, to) = (lines.remove(rng.usize(2..lines.len())), rng.usize(2..lines.len()));
            let end = if rng.bool() { line.len() } else { rng.usize(..=line.len()) };
            lines.insert(to, &line[..end]);
        }
        let read = Log::sniff_file(&desk.write("mixed.log", lines.join("\n"))).unwrap().unwrap();
        let recording = read.read_all().unwrap();
        assert!(recording.steps.iter().all(|step| step.text().is_ok()));
    }
}

#[test]
fn a_dump_may_start_before_the_last_one_is_printed() {
    let desk = logged(
        MODULE,
        "builtin.module(func.func(canonicalize))",
        &format!("{BOTH} --mlir-disable-threading -o /dev/null"),
    );
    let log = desk.read("build.log");
    let dumps: Vec<&str> = log.split_inclusive("\n\n").collect();
    let (header, body) = dumps[2].split_once('\n').unwrap();
    let nested = [dumps[0], dumps[1], header, "\n", dumps[4], dumps[5], body, dumps[3]];
    desk.write("nested.log", nested.concat());
    assert_eq!(desk.passwalk("diff nested.log").exits(0).out, desk.passwalk("diff build.log").out);
}

#[test]
fn an_error_is_on_the_step_that_failed() {
    for flags in
        [BOTH, "--mlir-print-ir-after-all", "--mlir-print-ir-after-all --mlir-disable-threading"]
    {
        let desk = logged(FAILING, FAILING_PIPELINE, flags);
        let steps = desk.passwalk("steps build.log --json").exits(1).json();
        let failed = &steps["steps"][2];
        assert_eq!([&failed["pass"], &failed["status"]], ["tosa-to-linalg", "failed"]);
        assert_eq!(
            failed["diagnostics"][0]["message"],
            "failed to legalize operation 'tosa.custom'"
        );
        assert_eq!(failed["diagnostics"][0]["source"], "in.mlir:7:8");
    }
}

#[test]
fn a_crash_ends_the_timeline_with_its_stack() {
    let module = std::fs::read_to_string(crate::sample("old_tosa_syntax.mlir")).unwrap();
    let desk = logged(&module, "builtin.module(cse,canonicalize)", BOTH);
    let ran = desk.passwalk("steps build.log --json").exits(1).says("Stack dump");
    assert!(outline(&ran).ends_with("canonicalize:crashed"), "{}", outline(&ran));
}

#[test]
fn a_reproducer_is_found_in_a_log() {
    let flag = "--mlir-pass-pipeline-crash-reproducer=-";
    let expected =
        "symbol-dce:unchanged canonicalize:changed tosa-to-linalg:failed cse:skipped cse:skipped";
    let desk = logged(FAILING, FAILING_PIPELINE, flag);
    assert_eq!(outline(&desk.passwalk("steps build.log --json").exits(1)), expected);
    let desk = logged(FAILING, FAILING_PIPELINE, &format!("{flag} {BOTH}"));
    assert_eq!(outline(&desk.passwalk("steps build.log --reproducer --json").exits(1)), expected);
    Screen::open(&desk.path("build.log"), "", LARGE)
        .shows("tosa.custom")
        .press("E")
        .shows("Steps 1/5");
}

#[test]
fn passes_go_on_live_from_any_snapshot() {
    let desk = logged(MODULE, PIPELINE, BOTH);
    let live = desk.mlir_opt("in.mlir --canonicalize --symbol-dce --lower-affine").out;
    assert_eq!(
        desk.passwalk("run build.log --from 2 -p symbol-dce,lower-affine").exits(0).out,
        live
    );
    let mut screen = Screen::open(&desk.path("build.log"), "", LARGE);
    screen.press("right a convert-to-llvm enter").shows("llvm.func");
    let desk = logged(MODULE, PIPELINE, "--mlir-print-ir-after-all");
    desk.passwalk("run build.log --from 0 -p cse").exits(2).says("does not show");
}

#[test]
fn search_and_lineage_work_on_a_log() {
    for flags in [BOTH.to_owned(), format!("{BOTH} --mlir-print-debuginfo")] {
        let desk = logged(MODULE, PIPELINE, &flags);
        assert!(
            desk.passwalk("find build.log affine.apply").exits(0).out.contains("goes at step 8")
        );
        let told = desk.passwalk("why build.log --op arith.addi").exits(0).out;
        assert!(told.contains("lower-affine") && told.contains("affine.apply"), "{told}");
        desk.passwalk("rewrites build.log --step 2").exits(2).says("a log has only the IR");
    }
}

#[test]
fn a_change_of_locations_alone_is_not_a_change() {
    let flags = format!("{BOTH} --mlir-print-debuginfo");
    let desk = logged(MODULE, "builtin.module(snapshot-op-locations)", &flags);
    let step = &desk.passwalk("steps build.log --json").exits(0).json()["steps"][0];
    assert_eq!((&step["status"], &step["locations_changed"]), (&"unchanged".into(), &true.into()));
}

#[test]
fn other_writers_folders_open_in_order() {
    let desk = Desk::new();
    desk.write("in.mlir", MODULE);
    let [first, second, third] = ["", "--symbol-dce", "--symbol-dce --lower-affine"]
        .map(|flags| desk.mlir_opt(&format!("in.mlir {flags}")).exits(0).out);
    let (pairs, stages) = ([&first, &second, &second, &third], [&first, &second, &third]);
    let folders: [(&[&String], &str); 6] = [
        (
            &pairs,
            "0009_mlir_bridge_A_before 0009_mlir_bridge_A_after 0010_mlir_bridge_B_before 0010_mlir_bridge_B_after",
        ),
        (
            &pairs,
            "m.0008.main.before_A m.0009.main.after_A m.0020.main.before_B m.0031.main.after_B",
        ),
        (&pairs, "00000009.f.A_before 00000009.f.A_after 0000000a.B_before 0000000a.B_after"),
        (&pairs, "ptq_0001_A_before ptq_0001_A_after ptq_0002_B_before ptq_0002_B_after"),
        (&stages, "m.1.input m.9.A m.10.B"),
        (&stages, "jax_ir0000_jit_f_input jax_ir0001_jit_f_A jax_ir0002_jit_f_B"),
    ];
    for (at, (texts, names)) in folders.into_iter().enumerate() {
        for (name, text) in names.split(' ').zip(texts) {
            desk.write(&format!("dumps{at}/{name}.mlir"), text);
        }
        let ran = desk.passwalk(&format!("steps dumps{at} --json")).exits(0);
        assert_eq!(outline(&ran), "A:changed B:changed", "{names}");
        assert_eq!(desk.passwalk(&format!("run dumps{at}")).out.trim(), third.trim());
    }
}

#[test]
fn a_count_that_starts_again_is_another_run() {
    let desk = Desk::new();
    desk.write("in.mlir", MODULE);
    let [first, second, third] = ["", "--symbol-dce", "--symbol-dce --lower-affine"]
        .map(|flags| desk.mlir_opt(&format!("in.mlir {flags}")).exits(0).out);
    let write = |name: &str, text: &str| _ = desk.write(&format!("{name}.mlir"), text);
    // The later stage is written first, as in a copy.
    write("quant/q_post_calibration_0001_C_before", &second);
    write("quant/q_post_calibration_0001_C_after", &third);
    write("quant/q_pre_calibration_0001_A_before", &first);
    write("quant/q_pre_calibration_0001_A_after", &second);
    write("quant/q_pre_calibration_0002_B_before", &second);
    let ran = desk.passwalk("steps quant --json").exits(0);
    assert_eq!(outline(&ran), "A:changed B:unchanged C:changed");
    assert_eq!(ran.json()["steps"][2]["groups"][0], "q_post_calibration");

    write("jax/jax_ir0000_jit_f_compile", &first);
    write("jax/jax_ir0001_jit_g_compile", &third);
    assert_eq!(outline(&desk.passwalk("steps jax --json").says("another run")), "compile:unknown");
}

#[test]
fn a_snapshot_with_the_dump_of_an_inner_module_parses() {
    let module = "gpu.module @outer { builtin.module { func.func @f(%a: i32) -> i32 {
        %unused = arith.addi %a, %a : i32
        return %a : i32
    } } }";
    let pipeline = "builtin.module(symbol-dce,gpu.module(builtin.module(cse)))";
    let desk = logged(module, pipeline, BOTH);
    desk.write("snapshot.mlir", desk.passwalk("run build.log").exits(0).out);
    let expected = desk.mlir_opt(&format!("in.mlir --pass-pipeline='{pipeline}'")).out;
    assert_eq!(desk.mlir_opt("snapshot.mlir").exits(0).out, expected);
}

#[test]
fn each_kind_of_header_is_read() {
    let desk = Desk::new();
    let headers = [
        "// *** IR Dump After CSE *** ('module' operation)",
        "// -----// IR Dump After mlir::{anonymous}::Lower //----- //",
        "// -----// IR Dump After CSE (cse) //----- //",
        "// -----// IR Dump After CanonicalizerPass: canonicalize{top-down=true} //----- //",
    ];
    desk.write("old.log", headers.map(|header| format!("{header}\nmodule {{\n}}\n\n")).concat());
    assert_eq!(
        outline(&desk.passwalk("steps old.log --json").exits(0)),
        "CSE:unknown Lower:unchanged cse:unchanged canonicalize:unchanged"
    );
}

#[test]
fn a_pipe_and_a_growing_file_are_followed() {
    let desk = logged(MODULE, PIPELINE, BOTH);
    let log = desk.read("build.log");
    let (start, rest) = log.split_at(log.find("// -----// IR Dump Before SymbolDCE").unwrap());
    let mut piped = desk.command(PASSWALK);
    piped
        .args(["steps", "-", "--json"])
        .stdin(Stdio::from(std::fs::File::open(desk.path("build.log")).unwrap()));
    assert_eq!(outline(&Ran::of(&mut piped)), outline(&desk.passwalk("steps build.log --json")));

    Ran::of(desk.command("mkfifo").arg("pipe")).exits(0);
    desk.write("growing.log", "");
    for (name, words) in [("pipe", "cat pipe | \"$0\" -"), ("growing.log", "\"$0\" growing.log")] {
        let open =
            || std::fs::File::options().read(true).append(true).open(desk.path(name)).unwrap();
        let mut file = open();
        file.write_all(start.as_bytes()).unwrap();
        let mut pty = Pty::spawn(desk.command("sh").args(["-c", words, PASSWALK]), LARGE);
        pty.shows("inline");
        assert!(!pty.parser.screen().contents().contains("lower-affine"));
        file.write_all(rest.as_bytes()).unwrap();
        pty.shows("lower-affine").send("q");
    }
}

#[test]
fn one_dump_and_the_tools_result_are_a_log_and_one_dump_alone_is_ir() {
    let desk = Desk::new();
    let steps = |text: &str| {
        desk.write("all.txt", text);
        desk.passwalk("steps all.txt --json").exits(0).json()["steps"].clone()
    };
    desk.write("in.mlir", FAILING.split_once("func.func @bad").unwrap().0);
    for flags in
        ["--cse", "--cse --mlir-print-op-generic", "--pass-pipeline=builtin.module(func.func(cse))"]
    {
        let ran = desk.mlir_opt(&format!("in.mlir --mlir-print-ir-after-all {flags}")).exits(0);
        let log = steps(&(ran.err.clone() + &ran.out));
        assert_eq!((log.as_array().unwrap().len(), &log[0]["pass"]), (1, &"cse".into()), "{flags}");
        assert_eq!(steps(&ran.err), serde_json::json!([]), "{flags}");
        assert_eq!(steps(&format!("{}// -----\n{}", ran.err, ran.out)), serde_json::json!([]));
    }
}

#[test]
fn any_log_is_read_to_its_end() {
    let desk = crate::desk_with("cleanup.mlir");
    let passes = "in.mlir --pass-pipeline=builtin.module(func.func(cse),inline,func.func(sccp))";
    let logs = [
        "after-all",
        "before-all",
        "after-all --mlir-print-ir-module-scope --mlir-disable-threading",
    ]
    .map(|mode| desk.mlir_opt(&format!("{passes} --mlir-print-ir-{mode}")).exits(0).err);
    mutants(&logs.each_ref().map(String::as_str), |text| {
        let Ok(input) = Input::read(&desk.write("in.log", text)) else { return };
        if input.log.is_some() {
            Project::new(Arc::new(input), &PassChoice::default()).unwrap().read_log().unwrap();
        }
    });
}

#[test]
fn dumps_of_functions_keep_the_aliases_of_their_module() {
    let module = format!(
        "{MODULE}func.func @sum(%a: tensor<4xf32>) -> tensor<4xf32> {{
           %0 = arith.addf %a, %a : tensor<4xf32>
           return %0 : tensor<4xf32>
         }}"
    );
    let pipeline =
        "builtin.module(func.func(convert-elementwise-to-linalg,lower-affine),symbol-dce)";
    let desk = logged(
        &module,
        pipeline,
        "--mlir-print-ir-before-all --mlir-print-ir-after-all --mlir-print-ir-module-scope --mlir-disable-threading",
    );
    let live = format!("in.mlir -p '{pipeline}'");
    for input in
        ["build.log".into(), format!("{live} --engine {}", llvm_tool("mlir-opt").display())]
    {
        let diff = desk.passwalk(&format!("diff {input}")).exits(0).out;
        assert!(
            diff.contains("[#map1, #map1, #map1]") && diff.contains("affine.apply #map"),
            "{diff}"
        );
        // The module's next dump calls that map `#map`, which changes no op.
        let counts = |input: &str| desk.passwalk(&format!("diff {input} --step 3 --json")).json();
        assert_eq!(counts(&input)["diffs"][0]["changed"], 0);
        assert_eq!(counts(&input)["diffs"][0]["other"], counts(&live)["diffs"][0]["other"]);
    }
}

#[test]
fn a_pass_whose_end_is_not_shown_is_unknown() {
    let flags = "--mlir-print-ir-before-all --mlir-print-ir-module-scope --mlir-disable-threading";
    for (pipeline, expected) in [
        ("inline,cse", "inline:unknown"),
        (
            "composite-fixed-point-pass{pipeline=symbol-dce},cse",
            "composite-fixed-point-pass:unknown",
        ),
        ("cse,func.func(canonicalize),cse", "cse:unchanged"),
    ] {
        let desk = logged(MODULE, &format!("builtin.module({pipeline})"), flags);
        let steps = outline(&desk.passwalk("steps build.log --json").exits(0));
        assert!(steps.starts_with(expected), "{steps}");
    }
}

fn dump_of(when: &str, pass: &str, function: &str) -> String {
    format!(
        "// -----// IR Dump {when} {pass} ({pass}) //----- //\nfunc.func @{function}() {{\n  %0 = arith.constant 1 : i32\n  return\n}}\n\n"
    )
}

#[test]
fn an_error_between_two_functions_is_from_the_pass_that_had_begun() {
    let desk = Desk::new();
    let begun = |passes: &[&str], function: &str| -> String {
        passes.iter().map(|pass| dump_of("Before", pass, function)).collect()
    };
    let error = "in.mlir:3:8: error: no such thing\n";
    let all = ["one", "two", "three"];
    desk.write("build.log", begun(&all, "f") + &begun(&all[..2], "g") + error + &begun(&all, "h"));
    let ran = desk.passwalk("steps build.log --json").exits(1);
    assert!(outline(&ran).starts_with("one:unchanged two:failed"), "{}", outline(&ran));
    assert_eq!(ran.json()["steps"][1]["diagnostics"][0]["message"], "no such thing");
}

#[test]
fn a_crash_that_is_reported_inside_another_threads_line_is_found() {
    let desk = Desk::new();
    let report = "PLEASE submit a bug report and include the crash backtrace.\n";
    let torn = dump_of("After", "one", "f").replace("i32", &format!("i{report}32"));
    let torn = torn.replace("}\n", "}Stack dump:\n\n");
    desk.write("build.log", dump_of("Before", "one", "f") + &dump_of("Before", "one", "g") + &torn);
    assert_eq!(outline(&desk.passwalk("steps build.log --json").exits(1)), "one:crashed");
    let diff = desk.passwalk("diff build.log").out;
    assert!(!diff.contains("PLEASE") && !diff.contains("Stack"), "{diff}");
}

#[test]
fn sibling_modules_are_not_taken_for_versions_of_one() {
    let inner = |name: &str| format!("module @{name} {{\nfunc.func @{name}() {{\nreturn\n}}\n}}\n");
    let flags = "--mlir-print-ir-before-all --mlir-print-ir-after-all --mlir-disable-threading";
    let desk =
        logged(&(inner("x") + &inner("y")), "builtin.module(builtin.module(cse),sccp)", flags);
    let steps = outline(&desk.passwalk("steps build.log --json").exits(0));
    assert!(!steps.contains(":changed") && steps.ends_with("sccp:unchanged"), "{steps}");
}
