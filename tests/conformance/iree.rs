//! The `iree` engine beside the real iree-compile and iree-opt.

use std::collections::BTreeSet;

use passwalk::passes::iree;

use crate::logs::{IREE_CPU, IREE_MODULE, iree_tool};
use crate::support::{Desk, Ran};

fn real(desk: &Desk, tool: &str, words: &str) -> Ran {
    Ran::of(desk.command(iree_tool(tool)).args(shlex::split(words).unwrap()))
}

#[test]
fn the_flags_are_iree_compiles() {
    let flags_of = |tool: &str| -> BTreeSet<(String, bool)> {
        let help = real(&Desk::new(), tool, "--help-hidden").out;
        let flags = help.lines().filter_map(|line| line.strip_prefix("  --")?.split(' ').next());
        let flags = flags.filter(|flag| flag.starts_with("iree-") && !flag.contains("-list-"));
        flags.map(|flag| (flag.split('=').next().unwrap().into(), flag.contains('='))).collect()
    };
    let ours = |is_wanted: &dyn Fn(&str) -> bool| -> BTreeSet<(String, bool)> {
        let names = iree::flag_names().filter(|name| is_wanted(name));
        names.map(|name| (name.into(), iree::takes_value(name).unwrap())).collect()
    };
    assert_eq!(ours(&|_| true), flags_of("iree-compile"));
    assert_eq!(ours(&|name| !iree::is_only_for_compile(name)), flags_of("iree-opt"));
}

#[test]
fn stepping_gives_iree_compiles_result() {
    let desk = Desk::new();
    desk.write("in.mlir", IREE_MODULE);
    let choices = [
        IREE_CPU.into(),
        format!(
            "{IREE_CPU} --iree-opt-level=O3 --iree-opt-data-tiling --iree-vm-target-index-bits=32"
        ),
        format!("{IREE_CPU} --iree-llvmcpu-target-triple=aarch64-linux-gnu --compile-to=hal"),
        "--iree-hal-target-backends=vmvx-inline --iree-execution-model=inline-static".into(),
        "--iree-hal-target-device=vulkan --iree-input-demote-f32-to-f16 --iree-vulkan-target=rdna3"
            .into(),
        "--iree-hal-target-device=cuda --iree-cuda-target=sm_80".into(),
        "--iree-hal-target-device=hip --iree-hip-target=gfx942 --compile-to=executable-targets"
            .into(),
        "--iree-hal-target-device=metal".to_owned(),
    ];
    for flags in choices {
        let theirs =
            real(&desk, "iree-compile", &format!("in.mlir --output-format=vm-asm {flags}"));
        let ours =
            desk.passwalk(&format!("run in.mlir -- {flags} --mlir-print-local-scope")).exits(0).out;
        assert!(ours.trim() == theirs.exits(0).out.trim(), "{flags}");
    }
}

#[test]
fn a_failure_of_code_generation_is_iree_compiles_and_reduces_for_iree_opt() {
    let desk = Desk::new();
    let source = crate::corpus().join("../faults/own-compiler/large_vectors.mlir");
    desk.write("in.mlir", std::fs::read(source).unwrap());
    let errors = |ran: Ran| -> Vec<String> {
        ran.exits(1).err.lines().filter(|line| line.contains(": error: ")).map(Into::into).collect()
    };
    let theirs = errors(real(&desk, "iree-compile", &format!("in.mlir -o out {IREE_CPU}")));
    assert_eq!(errors(desk.passwalk(&format!("steps in.mlir -- {IREE_CPU}"))), theirs);

    let reduced = desk.passwalk(&format!("reduce in.mlir -o small.mlir --json -- {IREE_CPU}"));
    let reduced = reduced.exits(0).json();
    println!("large_vectors.mlir: {} became {}", reduced["before"], reduced["after"]);
    let report = reduced["report"].as_str().unwrap();
    let command = report.lines().find_map(|line| line.strip_prefix("Command:  iree-opt ")).unwrap();
    real(&desk, "iree-opt", command).exits(1).says("large vector sizes");
    desk.passwalk("steps small.mlir").exits(1).says("large vector sizes");
}
