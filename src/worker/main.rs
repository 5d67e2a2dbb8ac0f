//! `passwalk-worker`: holds one module in a real compiler, and answers passwalk's requests.
//!
//! Its standard input is a socket to passwalk, and its one argument is the only folder that it
//! may write to. Which compiler it drives depends on the `libMLIR-C.so` on its library path.

mod cuts;
mod edge;
mod export;
mod import;
mod ir;
mod lineage;
mod passes;
mod quant;
mod rewrites;
mod running;
mod server;
mod session;
mod tflite;

use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result};
use passwalk::engine::confine;

use server::Server;

fn main() -> ExitCode {
    let Err(error) = serve();
    eprintln!("{error:#}");
    ExitCode::FAILURE
}

fn serve() -> Result<std::convert::Infallible> {
    let scratch =
        std::env::args_os().nth(1).context("passwalk starts this program; run passwalk")?;
    let socket = UnixStream::from(std::io::stdin().as_fd().try_clone_to_owned()?);
    // A pass that reads standard input must not read our requests.
    rustix::stdio::dup2_stdin(std::fs::File::open("/dev/null")?)?;
    confine::confine_worker(&PathBuf::from(scratch))?;
    passes::added::register();
    let mut server = Server::new(socket);
    loop {
        let frame = server.receive()?;
        server.answer(postcard::from_bytes(&frame)?)?;
    }
}
