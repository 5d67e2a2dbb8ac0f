//! Choosing and installing engines.

mod plugins;

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::process::{Command, Stdio};
use std::sync::mpsc;

use passwalk::engine::IREE;

use crate::support::pty::Pty;
use crate::support::{Desk, PASSWALK, Ran};
use crate::workbench::SMALL;
use crate::{desk_with, sample};

/// Runs passwalk with a data folder of its own, so that no engine is installed.
fn bare(desk: &Desk, words: &str) -> Command {
    let mut command = desk.command(PASSWALK);
    command.args(shlex::split(words).unwrap()).env("XDG_DATA_HOME", desk.path("data"));
    command.env("NO_PROXY", "127.0.0.1").env("no_proxy", "127.0.0.1");
    command
}

fn installed_files(desk: &Desk) -> usize {
    std::fs::read_dir(desk.path("data/passwalk/engines")).unwrap().count()
}

/// An index that lists the IREE wheel, and serves `wheel` as the first part of `length` bytes.
/// It sends each request's head, and keeps the connections open.
fn index(wheel: &'static [u8], length: usize) -> (String, mpsc::Receiver<String>) {
    let server = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = format!("http://user:secret@{}/simple", server.local_addr().unwrap());
    let (sender, requests) = mpsc::channel();
    std::thread::spawn(move || {
        let mut open = Vec::new();
        for mut client in server.incoming().flatten() {
            let head: Vec<String> = BufReader::new(&client)
                .lines()
                .map_while(Result::ok)
                .take_while(|line| !line.is_empty())
                .collect();
            let page =
                format!("<a href=\"../../files/{}#sha256=0\">wheel</a>", IREE.wheels[0].file);
            let (body, length) = if head[0].contains("/files/") {
                (wheel, length)
            } else {
                (page.as_bytes(), page.len())
            };
            let _ = write!(
                client,
                "HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Length: {length}\r\n\r\n"
            )
            .and(client.write_all(body));
            let _ = sender.send(head.join("\n"));
            open.push(client);
        }
    });
    (address, requests)
}

#[test]
fn the_dialects_choose_the_engine() {
    let desk = Desk::new();
    let engine_for = |file: &str| {
        desk.passwalk(&format!("steps {file} -p cse --json")).exits(0).json()["steps"][0]["engine"]
            .clone()
    };
    desk.write("plain.mlir", "module attributes {tf.versions = {}} {\n  // tf.Add\n}");
    desk.write("iree.mlir", "util.global private @g : i32");
    desk.write("tf.mlir", std::fs::read(sample("tensorflow/tensor_list.mlir")).unwrap());
    desk.passwalk("export tf.mlir --step 0 --to bytecode -o tf.bc").exits(0);
    assert_eq!(
        ["plain.mlir", "iree.mlir", "tf.mlir", "tf.bc"].map(engine_for),
        ["mlir", "iree", "tensorflow", "tensorflow"]
    );
}

#[test]
fn a_missing_engine_is_named_with_its_command() {
    let desk = desk_with("tensorflow/tpu_cluster.mlir");
    Ran::of(&mut bare(&desk, "steps in.mlir")).exits(2).says("passwalk engines install tensorflow");
    assert!(Ran::of(&mut bare(&desk, "engines")).out.contains("not installed"));
    let mut pty = Pty::spawn(bare(&desk, "in.mlir").env("PIP_INDEX_URL", index(b"", 0).0), SMALL);
    pty.shows("tensorflow is not installed")
        .shows("tf_executor.graph")
        .shows("press I")
        .send("I")
        .shows("does not list");
}

#[test]
fn the_cpu_recipe_needs_no_other_engine_for_plain_mlir() {
    let desk = desk_with("matmul.mlir");
    Ran::of(&mut bare(&desk, "export in.mlir --recipe cpu --to asm -o -")).exits(0);
    Ran::of(&mut bare(&desk, "export in.mlir --to tflite -o out"))
        .exits(2)
        .says("engines install tensorflow");
}

#[test]
fn a_wheel_with_the_wrong_hash_is_not_installed() {
    let (desk, (address, requests)) = (Desk::new(), index(b"not a wheel", 11));
    desk.write("config/pip/pip.conf", format!("[global]\nindex-url = {address}\n"));
    let mut install = bare(&desk, "engines install iree");
    let ran = Ran::of(
        install.env_remove("PIP_INDEX_URL").env_remove("PIP_CONFIG_FILE").env_remove("VIRTUAL_ENV"),
    )
    .exits(2)
    .says("wrong SHA-256");
    let first = requests.recv().unwrap();
    assert!(
        first.starts_with("GET /simple/iree-base-compiler/ ")
            && first.contains("Basic dXNlcjpzZWNyZXQ="),
        "{first}"
    );
    assert!(!ran.err.contains("secret"));

    desk.write("other.whl", "not a wheel");
    Ran::of(&mut bare(&desk, "engines install iree --wheel other.whl"))
        .exits(2)
        .says("does not have the SHA-256 of iree_base_compiler-3.10.0");
    assert_eq!(installed_files(&desk), 0);
}

#[test]
fn an_interrupted_installation_leaves_nothing_and_a_second_one_waits() {
    let (desk, (address, requests)) = (Desk::new(), index(&[0; 1000], 1 << 20));
    let start = || {
        bare(&desk, "engines install iree")
            .env("PIP_INDEX_URL", &address)
            .stderr(Stdio::piped())
            .spawn()
            .unwrap()
    };
    let mut first = start();
    assert!(requests.iter().nth(1).unwrap().contains("/files/"));
    let mut second = start();
    let said = BufReader::new(second.stderr.as_mut().unwrap()).lines().next().unwrap().unwrap();
    assert_eq!(said, "waiting for another installation");
    for installer in [&mut second, &mut first] {
        installer.kill().unwrap();
        installer.wait().unwrap();
    }
    assert_eq!(installed_files(&desk), 0);
}
