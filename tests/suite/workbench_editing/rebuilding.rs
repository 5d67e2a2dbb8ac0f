//! The workbench never shows the results of files that have changed, and its watching outlives their folders.

use std::fs;
use std::io::Write;
use std::os::unix::fs::{PermissionsExt, symlink};

use passwalk::project::PassChoice;

use crate::support::pty::Pty;
use crate::support::screen::Screen;
use crate::support::{Desk, PASSWALK, PATIENCE, Ran, llvm_tool};

const SIZE: (u16, u16) = (160, 40);

const MODULE: &str = "\
func.func @f(%x: i32) -> i32 {
  %0 = arith.constant 1000 : i32
  %1 = arith.muli %x, %0 : i32
  %2 = arith.muli %x, %0 : i32
  %3 = arith.subi %1, %2 : i32
  return %3 : i32
}
";

const TRANSFORM: &str =
    "cse,transform-preload-library{transform-library-paths=PATH},transform-interpreter";

fn desk() -> Desk {
    let desk = Desk::new();
    desk.write("in.mlir", MODULE);
    desk
}

/// A transform script that puts an attribute on the product.
fn marking(attribute: &str) -> String {
    format!(
        "module attributes {{transform.with_named_sequence}} {{
  transform.named_sequence @__transform_main(%root: !transform.any_op {{transform.readonly}}) {{
    %ops = transform.structured.match ops{{[\"arith.muli\"]}} in %root : (!transform.any_op) -> !transform.any_op
    transform.annotate %ops \"{attribute}\" : !transform.any_op
    transform.yield
  }}
}}"
    )
}

fn shell(desk: &Desk, line: &str) {
    Ran::of(desk.command("sh").args(["-ec", line])).exits(0);
}

/// Builds `FOLDER/lib/libpart.so`, which has the tool read each 1000 of its input as this number.
fn build_library(desk: &Desk, folder: &str, number: u32) {
    let command = format!("sed s/1000/{number}/ | {} \\\"$@\\\"", llvm_tool("mlir-opt").display());
    desk.write("part.c", format!("char *command(void) {{ return \"{command}\"; }}"));
    shell(
        desk,
        &format!("mkdir -p {folder}/lib; cc -shared -fPIC part.c -o {folder}/lib/libpart.so"),
    );
}

/// Builds `FOLDER/bin/my-opt`, a real program that finds its library by its run path.
fn build_tool(desk: &Desk, folder: &str, number: u32) {
    build_library(desk, folder, number);
    desk.write(
        "tool.c",
        "#include <string.h>\n#include <unistd.h>\nchar *command(void);\n\
         int main(int count, char **words) {\n\
           char *line[256] = {\"sh\", \"-c\", command()};\n\
           memcpy(line + 3, words, count * sizeof *words);\n\
           return execv(\"/bin/sh\", line);\n}",
    );
    let link = format!("-L{folder}/lib -lpart '-Wl,-rpath,$ORIGIN/../lib'");
    shell(desk, &format!("mkdir -p {folder}/bin; cc tool.c {link} -o {folder}/bin/my-opt"));
}

fn open_with_tool(desk: &Desk, tool: &str) -> Screen {
    let engine = Some(desk.path(tool).display().to_string());
    let choice = PassChoice { engine, pipelines: vec!["cse".into()], ..PassChoice::default() };
    let mut screen = Screen::start_with(&desk.path("in.mlir"), choice, SIZE);
    screen.settle();
    screen
}

fn open_with_script(desk: &Desk, path: &str) -> Screen {
    let pipeline = TRANSFORM.replace("PATH", &format!("\"{}\"", desk.path(path).display()));
    Screen::open(&desk.path("in.mlir"), &pipeline, SIZE)
}

fn spawn(desk: &Desk, words: &str) -> Pty {
    Pty::spawn(desk.command(PASSWALK).args(shlex::split(words).unwrap()), SIZE)
}

fn is_fresh(pty: &mut Pty) -> &mut Pty {
    pty.wait_for("end of STALE", |pty| !pty.parser.screen().contents().contains("STALE"))
}

#[test]
fn a_changed_script_runs_only_the_steps_from_the_one_that_names_it() {
    let desk = desk();
    desk.write("my scripts/mark.mlir", marking("first_mark"));
    for path in ["my scripts/mark.mlir", "my scripts"] {
        desk.write("my scripts/mark.mlir", marking("first_mark"));
        let mut screen = open_with_script(&desk, path);
        screen.press("&").shows("has changed so far");
        screen.press("$ / arith.subi enter").shows("first_mark");
        let keys = screen.app.doc.run.route.keys.clone();
        screen.reload();
        assert_eq!(screen.app.doc.run.route.keys, keys);

        desk.write("my scripts/mark.mlir", marking("later_mark"));
        screen.reload();
        screen.shows("mark.mlir has changed").shows("later_mark").hides("first_mark");
        screen.shows("Steps 3/3").is_on("arith.subi");
        let is_kept = |(old, new)| old == new;
        let kept = Vec::from_iter(keys.iter().zip(&screen.app.doc.run.route.keys).map(is_kept));
        assert_eq!(kept, [true, true, false, false]);

        screen.press("&").shows("Against the last build").shows("3 3 ≠").shows("2 2 =");
        screen.shows("first_mark").shows("later_mark");
        desk.write("my scripts/mark.mlir", marking("third_mark"));
        screen.reload();
        screen.shows("Against the last build").shows("later_mark").shows("third_mark");
        screen.press("&").hides("Against").hides("later_mark");
    }
}

#[test]
fn a_tool_is_waited_for_until_it_and_its_libraries_are_whole() {
    let desk = desk();
    build_tool(&desk, "build", 1111);
    let mut screen = open_with_tool(&desk, "build/bin/my-opt");
    screen.press("a sccp enter left / arith.subi enter").shows("1111");

    build_library(&desk, "next", 2222);
    let library = fs::read(desk.path("next/lib/libpart.so")).unwrap();
    for unfinished in [&[][..], &vec![0; library.len()], &library[..library.len() - 1]] {
        desk.write("build/lib/libpart.so", unfinished);
        screen.reload();
        screen.shows("STALE").shows("waiting for libpart.so").shows("1111");
    }
    desk.write("build/lib/libpart.so", library);
    screen.reload();
    screen.hides("STALE").shows("2222").hides("1111").is_on("arith.subi").shows("Steps 1/2");

    // With no key pressed since, this is more of the same build, however slow the machine is.
    let unseen_since = &mut screen.app.doc.rebuilds.unseen_since;
    *unseen_since = unseen_since.map(|since| since + PATIENCE);
    build_tool(&desk, "build", 3333);
    let mode =
        |mode| fs::set_permissions(desk.path("build/bin/my-opt"), PermissionsExt::from_mode(mode));
    mode(0o644).unwrap();
    screen.reload();
    screen.shows("waiting for my-opt");
    mode(0o755).unwrap();
    screen.reload();
    screen.press("&").shows("1111").shows("3333").hides("2222");
}

#[test]
fn a_script_is_followed_to_the_tool_that_it_starts() {
    let desk = desk();
    build_tool(&desk, "build", 1111);
    desk.write("run-opt", "#!/bin/sh\nexec \"$(dirname \"$0\")/build/bin/my-opt\" \"$@\"\n");
    shell(&desk, "chmod +x run-opt");
    let mut screen = open_with_tool(&desk, "run-opt");
    build_library(&desk, "build", 2222);
    screen.reload();
    screen.shows("2222");
}

#[test]
fn the_key_r_runs_again_what_no_watch_could_know_to_be_stale() {
    let desk = desk();
    let (folder, tool) = (desk.path(""), llvm_tool("mlir-opt"));
    let lines = format!("cd {}\nsed -f hidden | {} \"$@\"", folder.display(), tool.display());
    desk.write("my-opt", format!("#!/bin/sh\n{lines}\n"));
    shell(&desk, "chmod +x my-opt; echo s/1000/1111/ > hidden");
    let mut screen = open_with_tool(&desk, "my-opt");
    desk.write("hidden", "s/1000/2222/");
    screen.reload();
    screen.shows("1111").press("R").shows("2222").hides("1111");
    screen.press("&").shows("1111").shows("2222");
}

#[test]
fn watching_a_tool_outlives_its_folder_and_follows_its_link() {
    let desk = desk();
    build_tool(&desk, "out/debug", 1111);
    symlink("out/debug", desk.path("build")).unwrap();
    let mut pty = spawn(&desk, "in.mlir -p cse --engine build/bin/my-opt");
    pty.shows("1111");
    build_library(&desk, "build", 2222);
    pty.shows("2222");

    shell(&desk, "rm -rf out");
    pty.shows("STALE").shows("waiting for");
    build_tool(&desk, "out/debug", 3333);
    is_fresh(pty.shows("3333"));

    build_tool(&desk, "out/release", 4444);
    shell(&desk, "ln -sfn out/release build");
    pty.shows("4444");
    build_library(&desk, "out/release", 5555);
    pty.shows("5555");

    shell(&desk, "mv out old");
    pty.shows("STALE");
    shell(&desk, "mv old out");
    is_fresh(&mut pty);
    build_library(&desk, "build", 6666);
    pty.shows("6666");
}

#[test]
fn a_script_that_is_open_for_writing_is_waited_for() {
    let desk = desk();
    desk.write("mark.mlir", marking("first_mark"));
    let mut pty =
        spawn(&desk, &format!("in.mlir --step 3 -p {}", TRANSFORM.replace("PATH", "mark.mlir")));
    pty.shows("first_mark");
    // Once a change has been noticed, the file is sure to be watched.
    desk.write("mark.mlir", marking("later_mark"));
    pty.shows("later_mark");
    let (mut file, script) =
        (fs::File::create(desk.path("mark.mlir")).unwrap(), marking("third_mark"));
    file.write_all(&script.as_bytes()[..100]).unwrap();
    pty.shows("waiting for mark.mlir").shows("later_mark");
    file.write_all(&script.as_bytes()[100..]).unwrap();
    drop(file);
    is_fresh(pty.shows("third_mark"));
}

#[test]
fn watching_outlives_the_folder_that_passwalk_was_started_in() {
    let desk = desk();
    let fill = |number: &str| {
        desk.write("new/mark.mlir", marking(&format!("mark_{number}")));
        desk.write("new/in.mlir", MODULE.replace("1000", number));
        shell(&desk, "mv new work");
    };
    fill("1111");
    let pipeline = TRANSFORM.replace("PATH", "mark.mlir");
    let mut command = desk.command(PASSWALK);
    command.args(["in.mlir", "--step=3", "-p", &pipeline]).current_dir(desk.path("work"));
    let mut pty = Pty::spawn(&command, SIZE);
    pty.shows("mark_1111");
    shell(&desk, "rm -rf work");
    pty.shows("STALE");
    fill("2222");
    is_fresh(pty.shows("mark_2222").shows("constant 2222"));
}

#[test]
fn a_dump_folder_that_is_written_anew_is_read_anew() {
    let desk = desk();
    let dump = |number: &str| {
        shell(&desk, "mkdir -p out");
        desk.write("in.mlir", MODULE.replace("1000", number));
        desk.mlir_opt("in.mlir --symbol-dce --cse --mlir-print-ir-after-all --mlir-print-ir-tree-dir=out/dumps").exits(0);
    };
    dump("1111");
    let mut pty = spawn(&desk, "out/dumps --step 2");
    pty.shows("1111");
    for (number, removal) in
        [("2222", "rm -rf out/dumps"), ("3333", "mv out old"), ("4444", "rm -rf out/dumps/*")]
    {
        shell(&desk, removal);
        pty.shows("STALE");
        dump(number);
        is_fresh(pty.shows(number).shows("Steps 2/2"));
    }
    shell(&desk, "rm -rf out");
    dump("5555");
    is_fresh(pty.shows("5555"));
    dump("6666");
    pty.shows("6666");
}

#[test]
fn a_rebuilt_plugin_keeps_the_followed_op_the_open_rewrite_and_the_edits() {
    let desk = Desk::new();
    desk.build_toy("mlir");
    let body = "%0 = toy.scale %x : i32\n%1 = toy.scale %y : i64\nreturn %0, %1 : i32, i64";
    let input = desk
        .write("in.mlir", format!("func.func @f(%x: i32, %y: i64) -> (i32, i64) {{\n{body}\n}}"));
    let (plugins, pipelines) = (vec![desk.path("toy.so")], vec!["lower-toy".into()]);
    let mut screen = Screen::start_with(
        &input,
        PassChoice { plugins, pipelines, ..PassChoice::default() },
        SIZE,
    );
    screen.settle();
    screen.press("a cse enter left / 'muli %arg1' enter *").shows("%c2_i64");
    let rebuild = |screen: &mut Screen, factor| {
        desk.build_factor(factor);
        screen.reload();
    };
    rebuild(&mut screen, 33);
    screen.shows("libfactor.so has changed").shows("%c33_i64").is_on("muli %arg1");
    assert!(screen.app.doc.follower.as_ref().is_some_and(|op| op.following.is_some()));
    assert_eq!(screen.step_names(), ["lower-toy", "cse"]);

    screen.press("* p right").shows("LowerScale");
    rebuild(&mut screen, 44);
    screen.shows("LowerScale").shows("constant 44").hides("constant 33");
    assert_eq!(screen.app.view.list().map(|list| list.selected), Some(1));

    let library = fs::read(desk.path("toy.so")).unwrap();
    desk.write("toy.so", &library[..library.len() / 2]);
    screen.reload();
    screen.shows("STALE").shows("still being written").shows("constant 44");
    desk.write("toy.so", library);
    screen.press("j");
    rebuild(&mut screen, 55);
    screen.hides("STALE").press("esc &").shows("constant 44").shows("constant 55");
    screen.press("esc u a lower-toy enter").shows("2 steps");

    desk.write("empty.cpp", "");
    desk.link("lib/libfactor.so", "empty.cpp -Wl,-soname,libfactor.so");
    screen.reload();
    screen.shows("the engine does not start").shows("toyFactor").hides("does not parse");
    rebuild(&mut screen, 66);
    screen.hides("STALE").press("&").shows("constant 55").shows("constant 66");
}

#[test]
fn a_rebuild_checks_a_lit_test_again() {
    let desk = Desk::new();
    desk.build_toy("mlir");
    let code = "func.func @f(%x: i32) -> i32 {\n%0 = toy.scale %x : i32\nreturn %0 : i32\n}";
    let test =
        format!("// RUN: mlir-opt %s -lower-toy | FileCheck %s\n// CHECK: constant 33\n{code}");
    desk.write("t.mlir", test);
    let mut pty = spawn(&desk, "t.mlir --plugin toy.so");
    pty.shows("lit: 1 fail");
    desk.build_factor(33);
    pty.shows("lit: 1 pass");
}

#[test]
fn a_rebuilt_tool_is_asked_about_its_passes_again() {
    let desk = desk();
    let build = |pipeline: &str| {
        let renamed =
            format!("\"$(echo \"$word\" | sed s/buffer-deallocation-pipeline/{pipeline}/)\"");
        let words = format!("for word; do shift; set -- \"$@\" {renamed}; done");
        desk.write(
            "my-opt",
            format!("#!/bin/sh\n{words}\nexec {} \"$@\"\n", llvm_tool("mlir-opt").display()),
        );
        shell(&desk, "chmod +x my-opt");
    };
    build("sccp");
    let mut screen = open_with_tool(&desk, "my-opt");
    screen.press("0 a buffer-deallocation-pipeline enter $");
    assert_eq!(screen.step_names(), ["sccp", "cse"]);
    build("buffer-deallocation-pipeline");
    screen.reload();
    let steps = screen.step_names();
    assert!(steps.contains(&"ownership-based-buffer-deallocation".into()), "{steps:?}");
    assert_eq!(screen.app.doc.state, steps.len());
}
