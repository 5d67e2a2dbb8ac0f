//! Times passwalk beside its peers, in the same run. `scripts/bench` runs it.
#![allow(clippy::unwrap_used)]

#[path = "../../tests/support/mod.rs"]
mod support;

mod debugging;
mod lit;
mod logs;
mod quantization;
mod rebuild;
mod resnet;
mod scale;
mod screen;

use std::path::PathBuf;
use std::process::Stdio;
use std::time::{Instant, SystemTime};

use support::{Desk, PASSWALK, Ran, llvm_tool};

const GROUPS: [&str; 9] =
    ["resnet", "stepping", "logs", "debugging", "lit", "rebuild", "quantization", "keys", "growth"];

/// What the ratio of the two times must be.
enum Target {
    AtMost(f64),
    Faster(f64),
}

fn main() {
    let variable = |name| std::env::var_os(name).map(PathBuf::from).expect("run scripts/bench");
    let (inputs, python) = (variable("PASSWALK_BENCH"), variable("PASSWALK_PYTHON"));
    let groups = Vec::from_iter(std::env::args().skip(1).filter(|word| !word.starts_with("--")));
    let unknown = groups.iter().find(|group| !GROUPS.contains(&group.as_str()));
    assert!(unknown.is_none(), "the groups of rows are {GROUPS:?}");
    let is_wanted = |group: &str| groups.is_empty() || groups.iter().any(|wanted| wanted == group);
    let xdsl = python.with_file_name("xdsl-opt");
    let clock = SystemTime::UNIX_EPOCH.elapsed().unwrap().as_secs() % 100_000;
    let seed = std::env::var("SEED").unwrap_or(clock.to_string());
    let desk = Desk::new();
    for (name, kind, size) in [
        ("kernels.mlir", "kernels", "400"),
        ("chain.mlir", "chain", "5000"),
        ("long.mlir", "chain", "50000"),
    ] {
        let mut workload = desk.command("python3");
        desk.write(
            name,
            Ran::of(workload.arg(inputs.join("workloads.py")).args([kind, size, "--seed", &seed]))
                .exits(0)
                .out,
        );
    }
    desk.write(
        "small.mlir",
        "func.func @f(%a: i32) -> i32 {\n  %0 = arith.addi %a, %a : i32\n  return %a : i32\n}\n",
    );
    desk.mlir_opt("long.mlir -o before.mlir").exits(0);
    desk.mlir_opt("long.mlir --canonicalize -o after.mlir").exits(0);
    let lowering = std::fs::read_to_string(inputs.join("lowering.pipeline")).unwrap();
    let lowering = lowering.trim();

    let opt = llvm_tool("mlir-opt").display().to_string();
    let timed = |words: String| {
        let (desk, words) = (&desk, shlex::split(&words).unwrap());
        move || {
            let started = Instant::now();
            let status =
                desk.command(&words[0]).args(&words[1..]).stdout(Stdio::null()).status().unwrap();
            assert!(
                status.success() || (words[0] == "git" && status.code() == Some(1)),
                "{words:?}"
            );
            started.elapsed().as_secs_f64()
        }
    };
    let ours = |words: &str| timed(format!("'{PASSWALK}' {words}"));
    let whole_run = format!("{opt} kernels.mlir --pass-pipeline='{lowering}'");
    desk.write("dump.sh", format!(
        "rm -rf dumps; {whole_run} --mlir-print-ir-after-all --mlir-print-ir-tree-dir=dumps || exit\nlast=kernels.mlir\n\
         for dump in $(ls -v dumps/*/*.mlir); do diff $last $dump > diff.txt; last=$dump; done\ntest $last != kernels.mlir"
    ));
    let dump_and_diff = timed("sh dump.sh".into());

    println!("Seed {seed}. Each time is the median of runs that alternate with the peer's.\n");
    println!(
        "| Job | Peer | Peer took | passwalk took | Ratio | Target | Met |\n|---|---|---|---|---|---|---|"
    );
    if is_wanted("resnet") {
        resnet::rows(&desk, &inputs, &python);
    }
    if is_wanted("stepping") {
        row(
            "One pass on a small file",
            "mlir-opt",
            41,
            Target::AtMost(1.5),
            &timed(format!("{opt} small.mlir --cse")),
            &ours("run small.mlir -p cse"),
        );
        row(
            "One pass on `chain 5000`",
            "xdsl-opt",
            5,
            Target::Faster(10.0),
            &timed(format!("'{}' chain.mlir -p canonicalize", xdsl.display())),
            &ours("run chain.mlir -p canonicalize"),
        );
        row(
            "`steps` on `kernels 400`",
            "mlir-opt, no dumps",
            5,
            Target::AtMost(1.25),
            &timed(whole_run.clone()),
            &ours(&format!("steps kernels.mlir -p '{lowering}'")),
        );
        row(
            "The first diff on screen",
            "dump folder, GNU diff",
            5,
            Target::Faster(10.0),
            &dump_and_diff,
            &|| screen::first_diff(&desk, lowering),
        );
        let diff = |words: &str| ours(&format!("diff kernels.mlir -p '{lowering}' {words}"));
        let by_text = diff("--layout text");
        row(
            "Every diff, by text",
            "dump folder, GNU diff",
            5,
            Target::Faster(1.5),
            &dump_and_diff,
            &by_text,
        );
        row(
            "Every diff, by lineage",
            "the same by text",
            5,
            Target::AtMost(1.5),
            &by_text,
            &diff(""),
        );
        let steps = desk.passwalk(&format!("steps kernels.mlir -p '{lowering}' --json")).json();
        let changed =
            steps["steps"].as_array().unwrap().iter().filter(|step| step["status"] == "changed");
        let one_step = |step: &serde_json::Value| {
            let words = format!("--step {}", step["index"]);
            let (by_text, by_lineage) = (diff(&format!("{words} --layout text")), diff(&words));
            let fastest = |run: &dyn Fn() -> f64| run().min(run());
            (fastest(&by_lineage) / fastest(&by_text), step["index"].clone(), by_text, by_lineage)
        };
        let (_, worst, by_text, by_lineage) =
            changed.map(one_step).max_by(|a, b| a.0.total_cmp(&b.0)).unwrap();
        let job = format!("One diff by lineage, at its worst step ({worst})");
        row(&job, "the same by text", 7, Target::AtMost(1.5), &by_text, &by_lineage);
        row(
            "Two files of `chain 50000`",
            "git diff --histogram",
            21,
            Target::AtMost(2.0),
            &timed("git diff --no-index --histogram before.mlir after.mlir".into()),
            &ours("diff before.mlir after.mlir"),
        );
    }
    let mut remarks = Vec::new();
    if is_wanted("logs") {
        remarks.push(logs::rows(&desk, &whole_run));
    }
    if is_wanted("debugging") {
        remarks.push(debugging::rows(&desk));
    }
    if is_wanted("lit") {
        lit::rows(&desk, &inputs);
    }
    if is_wanted("rebuild") {
        rebuild::rows(&desk, &inputs);
    }
    if is_wanted("quantization") {
        quantization::rows(&desk, &inputs, &python);
    }
    if is_wanted("keys") {
        remarks.push(key_row(&desk, lowering));
    }
    let shown = desk.passwalk("diff before.mlir after.mlir").out;
    println!("\n{}\nTwo files: {}", remarks.join("\n"), shown.lines().next().unwrap());
    if is_wanted("growth") {
        scale::table(&desk, &inputs, &seed);
    }
}

/// Prints the row, and returns a remark on it.
fn key_row(desk: &Desk, pipeline: &str) -> String {
    let (keys, lines) = screen::key_presses(desk, pipeline);
    let (median, slow) = (keys[keys.len() / 2], keys[keys.len() * 99 / 100]);
    println!(
        "| A key to its frame, 99th percentile | a 60 Hz screen | | {} | | 16 ms | {} |",
        millis(slow),
        verdict(slow <= 0.016)
    );
    format!(
        "Keys: {} presses on steps of up to {lines} lines, median {}.",
        keys.len(),
        millis(median)
    )
}

fn row(
    job: &str,
    peer: &str,
    runs: usize,
    target: Target,
    theirs: &dyn Fn() -> f64,
    ours: &dyn Fn() -> f64,
) {
    let (theirs, ours): (Vec<f64>, Vec<f64>) = (0..runs).map(|_| (theirs(), ours())).unzip();
    let [theirs, ours] = [theirs, ours].map(|mut times| {
        times.sort_by(f64::total_cmp);
        times[runs / 2]
    });
    let (ratio, target, is_met) = match target {
        Target::AtMost(most) => (
            format!("{:.2}× its time", ours / theirs),
            format!("at most {most}×"),
            ours / theirs <= most,
        ),
        Target::Faster(least) => (
            format!("{:.1}× faster", theirs / ours),
            format!("{least}× faster"),
            theirs / ours >= least,
        ),
    };
    println!(
        "| {job} | {peer} | {} | {} | {ratio} | {target} | {} |",
        millis(theirs),
        millis(ours),
        verdict(is_met)
    );
}

fn millis(seconds: f64) -> String {
    format!("{:.*} ms", usize::from(seconds < 0.1), seconds * 1e3)
}

fn verdict(is_met: bool) -> &'static str {
    if is_met { "yes" } else { "NO" }
}
