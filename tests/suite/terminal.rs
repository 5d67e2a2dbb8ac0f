//! Drives the real binary in a pseudo-terminal.

use rustix::process::{Pid, Signal, kill_process};

use crate::support::pty::Pty;
use crate::support::{Desk, PASSWALK};
use crate::workbench::{LARGE, SMALL};
use crate::{ENDLESS, desk_with};

fn signal(pty: &Pty, signal: Signal) {
    kill_process(Pid::from_raw(pty.child.process_id().unwrap() as i32).unwrap(), signal).unwrap();
}

#[track_caller]
fn expect_restored(pty: &mut Pty) {
    pty.wait_for("restored terminal", |pty| {
        let screen = pty.parser.screen();
        let has_mouse = screen.mouse_protocol_mode() != vt100::MouseProtocolMode::None;
        !(screen.alternate_screen()
            || screen.hide_cursor()
            || screen.bracketed_paste()
            || has_mouse)
    });
    crate::support::wait_until("typing echoes again", || {
        format!("{:?}", pty.master.get_termios().unwrap().local_flags).contains("ICANON")
    });
}

fn start(desk: &Desk, arguments: &[&str]) -> Pty {
    Pty::spawn(desk.command(PASSWALK).args(arguments), SMALL)
}

#[test]
fn keys_step_and_quitting_restores_the_terminal() {
    let desk = desk_with("cleanup.mlir");
    let mut pty = Pty::spawn(desk.command(PASSWALK).arg("in.mlir"), LARGE);
    pty.shows("After: 1 inline").shows("4 removed").send("\x1b[C").shows("1 removed, 1 changed");
    pty.send("\x1b[<0;10;6M").shows("After: 3 loop").send("\x1b[D").shows("After: 2 cse");
    pty.send("y").wait_for("clipboard request", |pty| {
        String::from_utf8_lossy(&pty.raw).contains("\x1b]52;c;bWxpci1vcHQ")
    });
    expect_restored(pty.send("qq"));
    assert!(pty.child.wait().unwrap().success());
    desk.expect_nothing_left();
}

#[test]
fn a_signal_restores_the_terminal_and_ends_the_workers() {
    for ending in [Signal::TERM, Signal::HUP, Signal::INT] {
        let desk = desk_with("matmul.mlir");
        let mut pty = start(&desk, &["in.mlir", "-p", &format!("cse,{ENDLESS}")]);
        signal(pty.shows("running 2/2"), ending);
        expect_restored(&mut pty);
        assert!(pty.child.wait().unwrap().signal().is_some());
        desk.expect_nothing_left();
    }
}

#[test]
fn a_panic_restores_the_terminal() {
    const CHILD: &str = "PASSWALK_TEST_PANIC";
    if std::env::var_os(CHILD).is_some() {
        let _terminal = passwalk::tui::Terminal::open(&std::sync::mpsc::channel().0).unwrap();
        let _ = std::thread::spawn(|| panic!("on another thread")).join();
        unreachable!("a panic on any thread ends the program");
    }
    let mut command = Desk::new().command(std::env::current_exe().unwrap());
    command.current_dir(".").args([
        "--exact",
        "terminal::a_panic_restores_the_terminal",
        "--nocapture",
    ]);
    let mut pty = Pty::spawn(command.env(CHILD, "1").env("RUST_BACKTRACE", "0"), LARGE);
    expect_restored(pty.shows("on another thread"));
    assert_eq!(pty.child.wait().unwrap().exit_code(), 101);
}

#[test]
fn a_suspended_workbench_gives_the_terminal_back_and_takes_it_again() {
    let desk = desk_with("cleanup.mlir");
    let mut pty = start(&desk, &["in.mlir"]);
    expect_restored(pty.shows("4 removed").send("\x1a"));
    let status = format!("/proc/{}/status", pty.child.process_id().unwrap());
    crate::support::wait_until("it stops", || {
        std::fs::read_to_string(&status).unwrap().contains("stopped")
    });
    signal(&pty, Signal::CONT);
    pty.shows("4 removed").send("l").shows("1 removed, 1 changed");
}

#[test]
fn saving_by_rename_reruns() {
    let desk = desk_with("cleanup.mlir");
    desk.write("recipes/mine.toml", "passes = 'inline'");
    let mut pty = start(&desk, &["in.mlir", "--recipe", "recipes/mine.toml"]);
    pty.shows("@sum");
    for name in ["@second", "@third"] {
        let original = std::fs::read_to_string(crate::sample("cleanup.mlir")).unwrap();
        std::fs::rename(
            desk.write("in.mlir~", original.replace("@sum", name)),
            desk.path("in.mlir"),
        )
        .unwrap();
        pty.shows(name);
    }
    desk.write("recipes/mine.toml", "passes = 'inline,cse'");
    pty.shows("2 steps, 2 changed");
}

#[test]
fn the_editor_opens_at_the_op_and_gets_the_keys() {
    let desk = desk_with("cleanup.mlir");
    desk.write(
        "editor",
        "echo \"editing at $1\"; read -r name; sed -i \"s/arith.muli/arith.$name/\" \"$2\"",
    );
    let mut pty =
        Pty::spawn(desk.command(PASSWALK).arg("in.mlir").env("VISUAL", "sh editor"), SMALL);
    pty.shows("4 removed")
        .send("/memref.load\re")
        .shows("editing at +14")
        .send("xori\r")
        .shows("arith.xori");
}

#[test]
fn the_input_can_be_piped_in() {
    let desk = desk_with("cleanup.mlir");
    let mut pty =
        Pty::spawn(desk.command("sh").args(["-c", "cat in.mlir | \"$0\" -", PASSWALK]), SMALL);
    pty.shows("<stdin>").send("l").shows("1 removed, 1 changed").send("q");
    assert!(pty.child.wait().unwrap().success());
}

#[test]
fn a_lit_test_with_an_unknown_pass_still_opens() {
    let desk = Desk::new();
    desk.write("in.mlir", "// RUN: mlir-opt %s -test-only-pass\nfunc.func private @here()\n");
    start(&desk, &["in.mlir"]).shows("no pass 'test-only-pass'").shows("@here");
}

#[test]
fn quitting_while_workers_start_ends_them_all() {
    let desk = desk_with("cleanup.mlir");
    for _ in 0..25 {
        let mut pty = start(&desk, &["in.mlir"]);
        pty.shows("passwalk").send("q");
        crate::support::wait_until("it has quit", || pty.child.try_wait().unwrap().is_some());
    }
    desk.expect_nothing_left();
}
