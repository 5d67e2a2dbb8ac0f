//! Times each feature at two sizes, ten times apart, to show how it grows.

use std::path::Path;
use std::process::Stdio;
use std::time::{Duration, Instant};

use crate::support::pty::Pty;
use crate::support::{Desk, PASSWALK, Ran};

/// `N` stands for the size, 1 or 10. With no command, it is the workbench.
const JOBS: [(&str, &str); 16] = [
    ("50,000 ops in one function: mlir-opt, for comparison", "mlir-opt chainN.mlir --canonicalize"),
    ("The same: the first diff on screen", "chainN.mlir -p canonicalize"),
    ("The same: `diff`", "diff chainN.mlir -p canonicalize"),
    ("The same: `find`", "find chainN.mlir -p canonicalize arith.addi"),
    ("The same: `why`", "why chainN.mlir -p canonicalize --op func.return"),
    ("The same: `rewrites`", "rewrites chainN.mlir -p canonicalize --step 1"),
    ("The same: `blockers`", "blockers chainN.mlir --to cpu"),
    ("The same: the HTML report", "export chainN.mlir -p canonicalize --to html -o out"),
    ("The same: DOT", "export chainN.mlir --to dot -o out"),
    ("The same against a file with nothing in common", "diff chainN.mlir otherN.mlir"),
    ("1,000 functions: the first diff on screen", "functionsN.mlir -p cse"),
    ("The same: `diff`", "diff functionsN.mlir -p cse"),
    ("The same: an object file", "export functionsN.mlir --to object -o out"),
    ("100 steps: `diff`", "diff small.mlir --recipe ./stepsN.toml"),
    ("A line of 10 MB: the first diff on screen", "lineN.mlir -p canonicalize"),
    ("The same: `diff`", "diff lineN.mlir -p canonicalize"),
];

pub fn table(desk: &Desk, inputs: &Path, seed: &str) {
    [1, 10].into_iter().for_each(|size| write_inputs(desk, inputs, seed, size));
    println!("\n| Job | At that size | At ten times the size |\n|---|---|---|");
    for (job, words) in JOBS {
        let [small, large] = ["1.", "10."].map(|size| measure(desk, &words.replace("N.", size)));
        println!("| {job} | {small} | {large} |");
    }
}

fn write_inputs(desk: &Desk, inputs: &Path, seed: &str, size: usize) {
    let (mut workload, ops) = (desk.command("python3"), 50_000 * size);
    workload.arg(inputs.join("workloads.py")).args(["chain", &ops.to_string(), "--seed", seed]);
    desk.write(&format!("chain{size}.mlir"), Ran::of(&mut workload).exits(0).out);

    let op = |at: usize| format!("  %v{} = math.atan2 %v{at}, %v{} : f64\n", at + 1, at / 2);
    let body = String::from_iter((0..ops).map(op));
    let other = format!("func.func @other(%v0: f64) -> f64 {{\n{body}  return %v{ops} : f64\n}}\n");
    desk.write(&format!("other{size}.mlir"), other);

    let body = "  %0 = arith.addi %a, %a : i32\n  %1 = arith.addi %a, %a : i32\n  %2 = arith.muli %0, %1 : i32\n  return %2 : i32";
    let function = |at| format!("func.func @f{at}(%a: i32) -> i32 {{\n{body}\n}}\n");
    desk.write(&format!("functions{size}.mlir"), String::from_iter((0..1000 * size).map(function)));

    desk.write(
        &format!("steps{size}.toml"),
        format!("passes = '{}'", "cse,canonicalize,".repeat(50 * size)),
    );

    let (mut rng, count) = (fastrand::Rng::with_seed(seed.parse().unwrap()), 1_250_000 * size);
    let digits = String::from_iter((0..8 * count).map(|_| rng.digit(16)));
    let tensor = format!("tensor<{count}xi32>");
    let constants = format!(
        "%0 = arith.constant 0 : i32\n%1 = arith.constant dense<\"0x{digits}\"> : {tensor}"
    );
    desk.write(
        &format!("line{size}.mlir"),
        format!("func.func @f() -> {tensor} {{\n{constants}\nreturn %1 : {tensor}\n}}"),
    );
}

/// One run. Memory is the peak of the largest process.
fn measure(desk: &Desk, words: &str) -> String {
    let (mut words, started) = (Vec::from_iter(words.split(' ')), Instant::now());
    if words[0].ends_with(".mlir") {
        let mut pty = Pty::spawn(desk.command(PASSWALK).args(words), (200, 50));
        pty.shows(" removed").shows("func.func");
        return seconds(started.elapsed());
    }
    let program = match words[0] {
        "mlir-opt" => crate::llvm_tool(words.remove(0)),
        _ => PASSWALK.into(),
    };
    let mut command = desk.command("/usr/bin/time");
    command.args(["-f%M", "-opeak"]).arg(program).args(words).stdout(Stdio::null());
    Ran::of(&mut command).exits(0);
    let (time, peak) = (started.elapsed(), desk.read("peak").trim().parse::<u32>().unwrap());
    format!("{}, {} MB", seconds(time), peak / 1000)
}

fn seconds(time: Duration) -> String {
    format!("{:.2} s", time.as_secs_f64())
}
