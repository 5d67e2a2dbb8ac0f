use crate::support::pty::Pty;
use crate::support::{Desk, PASSWALK};
use crate::{ENDLESS, desk_with, time_out};

const CONFIG: &str = "config/passwalk/config.toml";

#[test]
fn the_file_sets_the_theme_and_the_keys() {
    let desk = desk_with("cleanup.mlir");
    desk.write(CONFIG, "theme = 'light'\n[keys]\na = 'next-step'\nctrl-n = 'last-step'");
    let open = |words: &[&str]| {
        let mut command = desk.command(PASSWALK);
        command.args(words).env("COLORTERM", "truecolor").env_remove("NO_COLOR");
        let mut pty = Pty::spawn(command.env_remove("PASSWALK_THEME"), (120, 40));
        let ground = pty.shows("Diff: 1 inline").parser.screen().cell(0, 0).unwrap().bgcolor();
        (pty, ground)
    };
    let (mut pty, ground) = open(&["in.mlir"]);
    assert_eq!(ground, open(&["in.mlir", "--theme", "light"]).1);
    assert_ne!(ground, open(&["in.mlir", "--theme", "dark"]).1);
    pty.send("a").shows("Diff: 2 cse").send("\x0e").shows("Diff: 4 symbol-dce").shows("q quit");
    assert!(!pty.parser.screen().contents().contains("a add pass"));
    pty.send("?").shows("a right l");
}

#[test]
fn the_file_sets_the_time_limit() {
    let desk = desk_with("cleanup.mlir");
    time_out(|seconds| {
        desk.write(CONFIG, format!("[limits]\ntimeout_seconds = {seconds}"));
        desk.passwalk(&format!("run in.mlir -p '{ENDLESS}'"))
    });
    // The flag outranks the file. Whichever work meets the limit, the message gives its length.
    desk.passwalk(&format!("run in.mlir -p '{ENDLESS}' --timeout 0.5")).says("after 500ms");
}

#[test]
fn a_mistake_is_reported_with_its_line() {
    let desk = desk_with("cleanup.mlir");
    for (text, words, expected) in [
        ("\nthem = 'dark'", "run in.mlir", "unknown field `them`"),
        ("\ntheme = 'drak'", "in.mlir", "Did you mean 'dark'?"),
        ("[keys]\nx = 'next-stp'", "run in.mlir", "Did you mean 'next-step'?"),
        ("[keys]\n'Ctrl+N' = 'next-step'", "run in.mlir", "'Ctrl+N' is not a key"),
        ("[limits]\nmemory_mib = '4G'", "run in.mlir", "expected u32"),
        ("[engines]\nmlir = 'my-opt'", "engines", "has an engine 'mlir' already"),
        ("[engines]\nmine = []", "engines", "has no program"),
    ] {
        desk.write(CONFIG, text);
        desk.passwalk(words).exits(2).says("config.toml").says("line 2").says(expected);
    }
    desk.write(CONFIG, "format = 2\nfuture = true");
    desk.passwalk("engines").exits(2).says("a newer passwalk");
}

#[test]
fn the_version_the_completions_and_the_man_pages_are_there() {
    let desk = Desk::new();
    let version = desk.passwalk("--version").exits(0).out;
    for part in
        ["passwalk 0.", "\nmlir: MLIR 22.", "\ntensorflow: TensorFlow 2.", "\niree: IREE 3."]
    {
        assert!(version.contains(part), "{version}");
    }
    desk.write("done.bash", desk.passwalk("completions bash").exits(0).out);
    let ask = ". done.bash; COMP_WORDS=(passwalk red); COMP_CWORD=1; _passwalk passwalk red passwalk; echo $COMPREPLY";
    assert_eq!(crate::support::Ran::of(desk.command("bash").args(["-c", ask])).out, "reduce\n");
    desk.passwalk("man-pages man1").exits(0);
    assert!(desk.read("man1/passwalk-export.1").contains("no\\-lower"));
}
