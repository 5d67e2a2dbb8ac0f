//! What confined code cannot do to a file outside its scratch folder, or send to a socket.

use std::fs::{self, Permissions};
use std::io::ErrorKind;
use std::net::UdpSocket;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{MetadataExt, PermissionsExt};

use libc::{AT_FDCWD, EACCES, ENOSYS, c_long};
use passwalk::eval::npy;

use crate::desk_with;
use crate::support::{Desk, PASSWALK, Ran, llvm_tool};

const FILE: &str = "notes.txt";

#[derive(Clone)]
enum Argument {
    Number(i64),
    Bytes(Vec<u8>),
    /// What the call at this position returned.
    Returned(usize),
}

struct Call {
    name: &'static str,
    number: c_long,
    arguments: Vec<Argument>,
    /// The error that a confined worker gets, or 0.
    errno: i32,
}

/// All that a change to a file would show in. Any change also moves the time of its status.
fn state_of_file(desk: &Desk) -> String {
    let status = desk.path(FILE).metadata().unwrap();
    let times = [status.mtime(), status.ctime(), status.ctime_nsec()];
    format!("{:o} {times:?} {}", status.mode(), desk.read(FILE))
}

fn listener() -> UdpSocket {
    let socket = UdpSocket::bind("127.0.0.1:0").unwrap();
    socket.set_read_timeout(Some(crate::support::PATIENCE)).unwrap();
    socket
}

#[track_caller]
fn expect_silence(socket: &UdpSocket) {
    socket.set_nonblocking(true).unwrap();
    assert_eq!(socket.recv(&mut [0; 16]).unwrap_err().kind(), ErrorKind::WouldBlock);
    socket.set_nonblocking(false).unwrap();
}

fn calls(desk: &Desk, port: u16) -> Vec<Call> {
    use Argument::{Bytes, Returned};
    let int = |number: i32| Argument::Number(number.into());
    let path = || Bytes([desk.path(FILE).as_os_str().as_bytes(), b"\0"].concat());
    let (here, key, zeros) =
        (|| int(AT_FDCWD), || Bytes(b"user.a\0".into()), || Bytes(vec![0; 128]));
    let family = (libc::AF_INET as u16).to_ne_bytes();
    let address = Bytes([&family[..], &port.to_be_bytes(), &[127, 0, 0, 1], &[0; 8]].concat());
    let call = |name, number, arguments: &[Argument], errno| Call {
        name,
        number,
        arguments: arguments.to_vec(),
        errno,
    };
    let pair = |socket_type| [int(libc::AF_UNIX), int(socket_type), int(0), zeros()];
    let send = [Returned(1), key(), int(4), int(0), address, int(16)];
    let set_flags = int(libc::FS_IOC_SETFLAGS as i32);
    vec![
        call("open to read", libc::SYS_openat, &[here(), path(), int(libc::O_RDONLY)], 0),
        call(
            "socket",
            libc::SYS_socket,
            &[int(libc::AF_INET), int(libc::SOCK_DGRAM), int(0)],
            EACCES,
        ),
        call("sendto", libc::SYS_sendto, &send, libc::EBADF),
        call("stream pair", libc::SYS_socketpair, &pair(libc::SOCK_STREAM), 0),
        call("datagram pair", libc::SYS_socketpair, &pair(libc::SOCK_DGRAM), EACCES),
        call("fchmodat", libc::SYS_fchmodat, &[here(), path(), int(0o700)], EACCES),
        call("fchmod", libc::SYS_fchmod, &[Returned(0), int(0o700)], EACCES),
        call("fchown", libc::SYS_fchown, &[Returned(0), int(-1), int(-1)], EACCES),
        call("utimensat", libc::SYS_utimensat, &[here(), path(), zeros(), int(0)], EACCES),
        call("setxattr", libc::SYS_setxattr, &[path(), key(), key(), int(1), int(0)], EACCES),
        call("setxattrat", 463, &[here(), path(), int(0), key(), zeros(), int(16)], ENOSYS),
        call("set flags", libc::SYS_ioctl, &[Returned(0), set_flags, zeros()], EACCES),
        call("truncate", libc::SYS_truncate, &[path(), int(1)], EACCES),
        call("open to empty", libc::SYS_openat, &[here(), path(), int(libc::O_TRUNC)], EACCES),
        call("openat2", libc::SYS_openat2, &[here(), path(), zeros(), int(24)], ENOSYS),
        call("io_uring", libc::SYS_io_uring_setup, &[int(0), int(0)], EACCES),
    ]
}

/// A program that makes each call, and returns the error of each, or 0.
fn program(calls: &[Call]) -> String {
    let (mut globals, mut body) = (String::new(), String::new());
    for (at, call) in calls.iter().enumerate() {
        let arguments = [Argument::Number(call.number)].into_iter().chain(call.arguments.clone());
        let mut values = Vec::new();
        for (position, argument) in arguments.enumerate() {
            let name = format!("a{at}_{position}");
            body += &match argument {
                Argument::Number(number) => format!("%{name} = arith.constant {number} : i64\n"),
                Argument::Returned(call) => format!("%{name} = arith.addi %r{call}, %zero : i64\n"),
                Argument::Bytes(bytes) => {
                    let text: String = bytes.iter().map(|byte| format!("\\{byte:02X}")).collect();
                    globals += &format!("llvm.mlir.global internal @{name}(\"{text}\")\n");
                    format!(
                        "%p{name} = llvm.mlir.addressof @{name} : !llvm.ptr
                         %{name} = llvm.ptrtoint %p{name} : !llvm.ptr to i64\n"
                    )
                }
            };
            values.push(format!("%{name}"));
        }
        let (types, values) = (vec!["i64"; values.len()].join(", "), values.join(", "));
        body += &format!(
            "llvm.store %none, %errno : i32, !llvm.ptr
             %r{at} = llvm.call @syscall({values}) vararg(!llvm.func<i64 (i64, ...)>) : ({types}) -> i64
             %e{at} = llvm.load %errno : !llvm.ptr -> i32\n"
        );
    }
    let errors = Vec::from_iter((0..calls.len()).map(|at| format!("%e{at}"))).join(", ");
    let result = format!("tensor<{}xi32>", calls.len());
    format!(
        "{globals}llvm.func @syscall(i64, ...) -> i64
         llvm.func @__errno_location() -> !llvm.ptr
         func.func @main() -> {result} {{
           %zero = arith.constant 0 : i64
           %none = arith.constant 0 : i32
           %errno = llvm.call @__errno_location() : () -> !llvm.ptr
           {body}%errors = tensor.from_elements {errors} : {result}
           return %errors : {result}
         }}"
    )
}

#[test]
fn code_that_eval_runs_changes_no_file_and_sends_nothing() {
    let (desk, socket) = (Desk::new(), listener());
    desk.write(FILE, "kept");
    let (before, calls) = (state_of_file(&desk), calls(&desk, socket.local_addr().unwrap().port()));
    desk.write("in.mlir", program(&calls));

    desk.passwalk("eval in.mlir -o errors.npy").exits(0);
    let errors = npy::read(&desk.path("errors.npy")).unwrap();
    let errors: Vec<i32> = errors.data.chunks(4).map(bytemuck::pod_read_unaligned).collect();
    assert_eq!(
        Vec::from_iter(calls.iter().map(|call| call.name).zip(errors)),
        Vec::from_iter(calls.iter().map(|call| (call.name, call.errno)))
    );
    assert_eq!(state_of_file(&desk), before);
    expect_silence(&socket);

    // The same program does its work once it is trusted.
    let words = ["eval", "in.mlir", "-o", "errors.npy"];
    Ran::of(desk.command(PASSWALK).env("PASSWALK_UNCONFINED", "1").args(words)).exits(0);
    assert_eq!(desk.path(FILE).metadata().unwrap().mode() & 0o777, 0o700);
    assert_eq!((desk.read(FILE), socket.recv(&mut [0; 16]).unwrap()), (String::new(), 4));
}

#[test]
fn a_tool_changes_no_file_and_sends_nothing_and_its_script_still_works() {
    let (desk, socket) = (desk_with("matmul.mlir"), listener());
    let (file, port) = (desk.write(FILE, "kept"), socket.local_addr().unwrap().port());
    let script = format!(
        r#"#!/bin/bash
        {{ chmod 700 '{file}'; touch -d @0 '{file}'; echo ping >/dev/udp/127.0.0.1/{port}; }} 2>/dev/null
        set -e
        touch "$TMPDIR/stamp"
        cp -p '{file}' "$TMPDIR/copy"
        exec '{tool}' "$@""#,
        file = file.display(),
        tool = llvm_tool("mlir-opt").display()
    );
    fs::set_permissions(desk.write("my-opt", script), Permissions::from_mode(0o755)).unwrap();
    let (before, words) = (state_of_file(&desk), "run in.mlir -p cse --engine ./my-opt");

    assert!(desk.passwalk(words).exits(0).out.contains("func.func"));
    assert_eq!(state_of_file(&desk), before);
    expect_silence(&socket);

    Ran::of(desk.command(PASSWALK).env("PASSWALK_UNCONFINED", "1").args(words.split(' '))).exits(0);
    assert_eq!(file.metadata().unwrap().mode() & 0o777, 0o700);
    assert_eq!(socket.recv(&mut [0; 16]).unwrap(), 5);
}
