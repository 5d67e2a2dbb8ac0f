//! `passwalk-worker`: holds one module in a real compiler, and answers passwalk's requests.
//!
//! Its standard input is a socket to passwalk, and its one argument is the only folder that it
//! may write to. Which compiler it drives depends on the `libMLIR-C.so` on its library path.

mod blockers;
mod census;
mod cuts;
mod describe;
mod diagnostics;
mod edge;
mod entry;
mod errors;
mod export;
mod flow;
mod functions;
mod import;
mod keep_float;
mod lineage;
mod litert;
mod locations;
mod native;
mod near;
mod passes;
mod probes;
mod programs;
mod rewire;
mod rewrites;
mod round_trip;
mod session;
mod tflite;
mod unset_variables;
mod view;
mod xla_status;

use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result};
use passwalk::engine::protocol::{Bytes, Request, Trace, TraceJob};
use passwalk::engine::{confine, wire};
use serde::Serialize;

use edge::compiler::{self, Compiler};
use edge::fork::{Forked, fork_orphan};
use session::Session;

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
    let mut server =
        Server { socket, compiler: Compiler::new(), session: None, programs: Default::default() };
    loop {
        let frame = wire::receive(&server.socket)?;
        server.answer(postcard::from_bytes(&frame)?)?;
    }
}

struct Server {
    socket: UnixStream,
    compiler: Compiler,
    session: Option<Session>,
    programs: programs::Programs,
}

impl Server {
    fn answer(&mut self, request: Request) -> Result<()> {
        match request {
            Request::Ping => self.reply(Ok(())),
            Request::PassHelp => {
                self.compiler.print_pass_help();
                self.reply(Ok(()))
            }
            Request::Defaults(names) => {
                let texts = names.iter().map(|name| passes::default_text(&self.compiler, name));
                self.reply(Ok(texts.collect::<Vec<_>>()))
            }
            Request::Expand(call) => self.reply(passes::expand(&self.compiler, &call)),
            Request::Load { name, bytes, settings, identities } => {
                self.session = None;
                let (session, report) =
                    Session::load(&self.compiler, name, &bytes, settings, identities);
                self.session = session;
                self.reply(Ok(report))
            }
            Request::Import(job) => self.reply(import::import(&self.compiler, &job)),
            Request::Ids => self.with_session(|session, _| Ok(session.census.ids())),
            Request::Name(id) => self.with_session(|session, _| {
                let op = session.census.ops.iter().find(|op| op.id == id);
                Ok(census::text_of(op.context("this step has no such op")?.name))
            }),
            Request::EntryPoint => {
                self.with_session(|session, _| entry::describe_entry(&session.module))
            }
            Request::Decode(None, bytes) => {
                self.reply(import::portable_text(&self.compiler, &bytes).map(Bytes::from))
            }
            Request::Decode(Some(proto), bytes) => {
                let text = edge::tensorflow::convert_proto(proto, &bytes, true);
                self.reply(text.and_then(|text| {
                    text.map(Bytes::from).context("it is not a message of that type")
                }))
            }
            Request::AttachLitert => {
                self.programs.attach(litert::Litert::new(wire::receive_descriptors(&self.socket)?));
                self.reply(Ok(()))
            }
            Request::Litert(job) => {
                self.with_programs(|programs| programs.litert()?.borrow_mut().perform(&job))
            }
            Request::Specialize(shapes) => self.with_session(|session, _| {
                session.edit(|module| import::specialize(module, shapes))
            }),
            Request::KeepOnlyEntry => self.with_session(|session, _| {
                let keep = |module: &mut edge::module::Module| {
                    passes::state::run_once(module);
                    entry::entry_point(module).map(|main| entry::keep_only(module, main))
                };
                if entry::entry_point(&session.module).is_ok() {
                    session.edit(keep)?;
                }
                Ok(())
            }),
            Request::Open(program) => self.with_programs(|programs| programs.open(program)),
            Request::Call(inputs) => {
                self.with_programs(|programs| programs.call(0, &Vec::from_iter(&inputs)))
            }
            Request::Values(inputs) => {
                self.with_programs(|programs| programs.values(0, &Vec::from_iter(&inputs)))
            }
            Request::Extents(samples) => self.with_programs(|programs| programs.extents(&samples)),
            Request::Errors(trial, samples) => {
                self.with_programs(|programs| programs.errors(&trial, samples))
            }
            Request::Flow => self.with_session(|session, _| Ok(flow::describe(session))),
            Request::Elements(digest) => self.with_session(|session, _| {
                Ok(serde_bytes::Bytes::new(session.constants.find(digest)?.bytes().0))
            }),
            Request::Rewire(job) => self.with_session(|session, _| {
                session.edit(|module| rewire::rewire(module, &job)).map(drop)
            }),
            Request::Annotate(name, ranges) => self.with_session(|session, _| {
                session.edit(|module| rewire::annotate(module, &name, &ranges))
            }),
            Request::KeepFloat(layers) => self.with_session(|session, _| {
                session.edit(|module| keep_float::keep(module, &layers))
            }),
            Request::HideFloatLayers => self.with_session(|session, _| {
                session.edit(|module| round_trip::hide_float_layers(module)).map(drop)
            }),
            Request::AdoptTflite(file) => self
                .with_session(|session, _| session.edit(|module| round_trip::adopt(module, &file))),
            Request::Prepare(calls) => {
                self.with_session(|session, compiler| session.prepare(compiler, &calls))
            }
            Request::Run { call, part, is_mid_nest } => self
                .with_session(|session, compiler| session.run(compiler, &call, part, is_mid_nest)),
            Request::Print(flags) => {
                self.with_session(|session, _| Ok(Bytes::from(session.print(flags))))
            }
            Request::View(style) => self.with_session(|session, _| Ok(view::view(session, style))),
            Request::Constant(digest) => {
                self.with_session(|session, _| view::constant(session, digest))
            }
            Request::Inventory => {
                self.with_session(|session, _| Ok(session.census.inventory(&session.module)))
            }
            Request::Bytecode => {
                self.with_session(|session, _| session.module.bytecode().map(Bytes::from))
            }
            Request::Functions => self.with_session(|session, _| Ok(native::functions(session))),
            Request::CheckTarget(target) => self.reply(
                edge::llvm::Machine::new(&target, 0).and_then(|machine| machine.pointer_bits()),
            ),
            Request::Compile(job) => self.with_session(|session, _| export::compile(session, &job)),
            Request::Blockers(code, most) => {
                self.with_session(|session, _| Ok(blockers::list(session, code, most)))
            }
            Request::Sources { call, part } => self.with_session(|session, compiler| {
                lineage::sources::find(session, compiler, &call, part)
            }),
            Request::Delta(sources) => {
                self.with_session(|session, _| Ok(lineage::delta(session, sources.as_ref())))
            }
            Request::Trace(job) => self.trace(&job),
            Request::CountCuts(cut) => {
                self.with_session(|session, _| Ok(cuts::count(session, cut)))
            }
            Request::Cut(job) => {
                self.with_session(|session, _| Ok(cuts::apply(session, &job).map(Bytes::from)))
            }
            Request::Seal => self.reply(confine::seal_worker()),
            Request::Fork => self.fork(),
        }
    }

    fn with_session<Answer: Serialize>(
        &mut self,
        work: impl FnOnce(&mut Session, &Compiler) -> Result<Answer>,
    ) -> Result<()> {
        let session = self.session.as_mut().context("no module is loaded");
        let answer = session.and_then(|session| work(session, &self.compiler));
        self.reply(answer)
    }

    fn with_programs<Answer: Serialize>(
        &mut self,
        work: impl FnOnce(&mut programs::Programs) -> Result<Answer>,
    ) -> Result<()> {
        let answer = work(&mut self.programs);
        self.reply(answer)
    }

    /// The answer may come from the middle of the pass, which then cannot go on.
    fn trace(&mut self, job: &TraceJob) -> Result<()> {
        let socket = self.socket.try_clone()?;
        let answer = |trace: Trace| {
            let _ = wire::send(&socket, &Ok::<_, String>(trace));
            signal_hook::low_level::exit(0)
        };
        self.with_session(|session, compiler| rewrites::trace(session, compiler, job, &answer))?;
        signal_hook::low_level::exit(0)
    }

    fn fork(&mut self) -> Result<()> {
        let [socket, stdout, stderr] = wire::receive_descriptors(&self.socket)?;
        let forked = match &self.session {
            Some(session) => session.without_threads(fork_orphan),
            None => fork_orphan(),
        };
        match forked? {
            Forked::Original(copy) => self.reply(Ok(copy)),
            Forked::Copy => {
                self.socket = socket.into();
                rustix::stdio::dup2_stdout(stdout)?;
                Ok(rustix::stdio::dup2_stderr(stderr)?)
            }
        }
    }

    fn reply<Answer: Serialize>(&self, answer: Result<Answer>) -> Result<()> {
        compiler::flush_output();
        Ok(wire::send(&self.socket, &answer.map_err(|error| format!("{error:#}")))?)
    }
}
