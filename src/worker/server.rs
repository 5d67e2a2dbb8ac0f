//! Gives each request to the code that answers it, and holds that code to the answer's type.

use std::os::unix::net::UnixStream;

use anyhow::{Context, Result};
use passwalk::engine::protocol::{Bytes, LoadJob, Message, PassPart, Request, RunJob, request};
use passwalk::engine::{confine, wire};

use crate::edge::compiler::{self, Compiler};
use crate::edge::fork::{Forked, fork_orphan};
use crate::edge::module::Module;
use crate::edge::ops::text_of;
use crate::edge::{llvm, opt, tensorflow};
use crate::export::{blockers, native};
use crate::ir::entry;
use crate::quant::{flow, keep_float, rewire, round_trip};
use crate::running::litert::Litert;
use crate::running::programs::Programs;
use crate::session::{Session, view};
use crate::{cuts, export, import, lineage, passes, rewrites, tflite};

pub struct Server {
    socket: UnixStream,
    compiler: Compiler,
    session: Option<Session>,
    programs: Programs,
}

impl Server {
    pub fn new(socket: UnixStream) -> Self {
        Self { socket, compiler: Compiler::new(), session: None, programs: Programs::default() }
    }

    pub fn receive(&self) -> Result<Vec<u8>> {
        Ok(wire::receive(&self.socket)?)
    }

    pub fn answer(&mut self, message: Message) -> Result<()> {
        match message {
            // This is a new worker's first request, so a refusal keeps the engine from starting.
            Message::Ping(ping) => self.with(ping, |_, server| server.compiler.check_op_identity()),
            Message::Load(load) => self.with(load, |request::Load(job), server| {
                let LoadJob { name, bytes, settings, identities } = job;
                server.session = None;
                let (session, report) =
                    Session::load(&server.compiler, name, &bytes, settings, identities);
                server.session = session;
                Ok(report)
            }),
            Message::Prepare(prepare) => self
                .with_compiler(prepare, |request::Prepare(calls), session, compiler| {
                    session.prepare(compiler, &calls)
                }),
            Message::Print(print) => self.with_session(print, |request::Print(flags), session| {
                Ok(session.print(flags).into())
            }),
            Message::View(view) => self
                .with_session(view, |request::View(style), session| Ok(view::view(session, style))),
            Message::Inventory(inventory) => self.with_session(inventory, |_, session| {
                Ok(session.census.inventory(&session.module))
            }),
            Message::Ids(ids) => self.with_session(ids, |_, session| Ok(session.census.ids())),
            Message::Name(name) => self.with_session(name, |request::Name(id), session| {
                let op = session.census.ops.iter().find(|op| op.id == id);
                Ok(text_of(op.context("this step has no such op")?.name))
            }),
            Message::Blockers(list) => self
                .with_session(list, |request::Blockers(code, most), session| {
                    Ok(blockers::list(session, code, most))
                }),
            Message::Sources(sources) => self.with_compiler(
                sources,
                |request::Sources(PassPart { call, part }), session, compiler| {
                    lineage::sources::find(session, compiler, &call, part)
                },
            ),
            Message::Delta(delta) => self
                .with_session(delta, |request::Delta(sources), session| {
                    Ok(lineage::delta(session, sources.as_ref()))
                }),
            Message::FollowOps(follow) => {
                self.with_session(follow, |request::FollowOps(follows), session| {
                    session.follows_ops = follows;
                    Ok(())
                })
            }
            Message::NoteWiring(note) => {
                self.with_session(note, |_, session| Ok(lineage::note_wiring(session)))
            }
            Message::Links(links) => {
                self.with_session(links, |request::Links(sources), session| {
                    let [old, now] = &session.wirings;
                    Ok(lineage::links(session, old, now, sources.as_ref()))
                })
            }
            Message::Seal(seal) => self.with(seal, |_, _| confine::seal_worker()),

            Message::PassHelp(help) => self.with(help, |_, server| {
                server.compiler.print_pass_help();
                Ok(())
            }),
            Message::Defaults(defaults) => {
                self.with(defaults, |request::Defaults(names), server| {
                    Ok(names
                        .iter()
                        .map(|name| passes::default_text(&server.compiler, name))
                        .collect())
                })
            }
            Message::Expand(expand) => self.with(expand, |request::Expand(call), server| {
                passes::expand(&server.compiler, &call)
            }),
            Message::Run(run) => self.with_compiler(
                run,
                |request::Run(RunJob { pass, is_mid_nest }), session, compiler| {
                    session.run(compiler, &pass.call, pass.part, is_mid_nest)
                },
            ),
            Message::Bytecode(bytecode) => {
                self.with_session(bytecode, |_, session| session.module.bytecode().map(Bytes::from))
            }
            Message::Trace(trace) => self.trace(trace),

            Message::Fork(_) => self.fork(),
            Message::LoadPlugin(load) => {
                self.with(load, |request::LoadPlugin(needed, plugin), server| {
                    compiler::plugins::load(&server.compiler, &needed, &plugin)
                })
            }
            Message::RunOpt(run) => {
                self.with(run, |request::RunOpt(job), server| opt::run(&server.compiler, &job))
            }
            Message::FileCheck(check) => {
                self.with(check, |request::FileCheck(job), _| llvm::file_check(&job))
            }
            Message::Constant(constant) => self
                .with_session(constant, |request::Constant(digest), session| {
                    view::constant(session, digest)
                }),
            Message::EntryPoint(entry) => {
                self.with_session(entry, |_, session| entry::describe_entry(&session.module))
            }
            Message::Flow(flow) => {
                self.with_session(flow, |_, session| Ok(flow::describe(session)))
            }
            Message::Elements(elements) => {
                self.with_session(elements, |request::Elements(digest), session| {
                    Ok(Bytes::from(session.constants.find(digest)?.bytes().into_owned()))
                })
            }
            Message::Rewire(rewire) => {
                self.with_session(rewire, |request::Rewire(job), session| {
                    session.edit(|module| rewire::rewire(module, &job)).map(drop)
                })
            }
            Message::CountCuts(count) => self
                .with_session(count, |request::CountCuts(cut), session| {
                    Ok(cuts::count(session, cut))
                }),
            Message::Cut(cut) => self.with_session(cut, |request::Cut(job), session| {
                Ok(cuts::apply(session, &job).map(Bytes::from))
            }),

            Message::Functions(functions) => {
                self.with_session(functions, |_, session| Ok(native::functions(session)))
            }
            Message::CheckTarget(check) => self.with(check, |request::CheckTarget(target), _| {
                llvm::Machine::new(&target, 0)?.pointer_bits()
            }),
            Message::Compile(compile) => self
                .with_session(compile, |request::Compile(job), session| {
                    export::compile(session, &job)
                }),
            Message::AttachLitert(attach) => self.with(attach, |_, server| {
                server.programs.attach(Litert::new(wire::receive_descriptors(&server.socket)?)?);
                Ok(())
            }),
            Message::Litert(litert) => self.with(litert, |request::Litert(job), server| {
                server.programs.litert()?.borrow_mut().perform(&job)
            }),
            Message::Open(open) => {
                self.with(open, |request::Open(program), server| server.programs.open(program))
            }
            Message::Call(call) => self.with(call, |request::Call(inputs), server| {
                server.programs.call(0, &Vec::from_iter(&inputs))
            }),
            Message::Values(values) => self.with(values, |request::Values(inputs), server| {
                server.programs.values(0, &Vec::from_iter(&inputs))
            }),
            Message::Extents(extents) => self.with(extents, |request::Extents(samples), server| {
                server.programs.extents(&samples)
            }),
            Message::Errors(errors) => self
                .with(errors, |request::Errors(trial, samples), server| {
                    server.programs.errors(&trial, samples)
                }),

            Message::Import(import) => self.with(import, |request::Import(job), server| {
                import::import(&server.compiler, &job)
            }),
            Message::Decode(decode) => {
                self.with(decode, |request::Decode(proto, bytes), server| {
                    let text = match proto {
                        Some(proto) => tensorflow::convert_proto(proto, &bytes, true)?
                            .context("it is not a message of that type")?,
                        None => import::portable_text(&server.compiler, &bytes)?,
                    };
                    Ok(text.into())
                })
            }
            Message::LoadTfliteExporter(load) => {
                self.with_session(load, |_, session| tflite::load_exporter(session.module.context))
            }
            Message::Specialize(specialize) => {
                self.with_session(specialize, |request::Specialize(shapes), session| {
                    session.edit(|module| import::specialize(module, shapes))
                })
            }
            Message::KeepOnlyEntry(keep) => self.with_session(keep, |_, session| {
                let keep = |module: &mut Module| {
                    passes::state::run_once(module);
                    entry::entry_point(module).map(|main| entry::keep_only(module, main))
                };
                if entry::entry_point(&session.module).is_ok() {
                    session.edit(keep)?;
                }
                Ok(())
            }),
            Message::Annotate(annotate) => {
                self.with_session(annotate, |request::Annotate(name, ranges), session| {
                    session.edit(|module| rewire::annotate(module, &name, &ranges))
                })
            }
            Message::KeepFloat(keep) => {
                self.with_session(keep, |request::KeepFloat(layers), session| {
                    session.edit(|module| keep_float::keep(module, &layers))
                })
            }
            Message::HideFloatLayers(hide) => self.with_session(hide, |_, session| {
                session.edit(|module| round_trip::hide_float_layers(module)).map(drop)
            }),
            Message::AdoptTflite(adopt) => {
                self.with_session(adopt, |request::AdoptTflite(file), session| {
                    session.edit(|module| round_trip::adopt(module, &file))
                })
            }
        }
    }

    fn with<'a, R: Request<'a>>(
        &mut self,
        request: R,
        work: impl FnOnce(R, &mut Self) -> Result<R::Answer>,
    ) -> Result<()> {
        let answer = work(request, self);
        reply::<R>(&self.socket, answer)
    }

    fn with_session<'a, R: Request<'a>>(
        &mut self,
        request: R,
        work: impl FnOnce(R, &mut Session) -> Result<R::Answer>,
    ) -> Result<()> {
        self.with_compiler(request, |request, session, _| work(request, session))
    }

    fn with_compiler<'a, R: Request<'a>>(
        &mut self,
        request: R,
        work: impl FnOnce(R, &mut Session, &Compiler) -> Result<R::Answer>,
    ) -> Result<()> {
        self.with(request, |request, server| {
            work(request, server.session.as_mut().context("no module is loaded")?, &server.compiler)
        })
    }

    /// The answer may come from the middle of the pass, which then cannot go on.
    fn trace(&mut self, trace: request::Trace) -> Result<()> {
        let socket = self.socket.try_clone()?;
        let answer = |trace| {
            let _ = reply::<request::Trace>(&socket, Ok(trace));
            signal_hook::low_level::exit(0)
        };
        self.with_compiler(trace, |request::Trace(job), session, compiler| {
            rewrites::trace(session, compiler, &job, &answer)
        })?;
        signal_hook::low_level::exit(0)
    }

    fn fork(&mut self) -> Result<()> {
        let [socket, stdout, stderr] = wire::receive_descriptors(&self.socket)?;
        let forked = match &self.session {
            Some(session) => session.without_threads(fork_orphan),
            None => fork_orphan(),
        };
        match forked? {
            Forked::Original(copy) => reply::<request::Fork>(&self.socket, Ok(copy)),
            Forked::Copy => {
                self.socket = socket.into();
                rustix::stdio::dup2_stdout(stdout)?;
                Ok(rustix::stdio::dup2_stderr(stderr)?)
            }
        }
    }
}

fn reply<'a, R: Request<'a>>(socket: &UnixStream, answer: Result<R::Answer>) -> Result<()> {
    compiler::flush_output();
    Ok(wire::send(socket, &answer.map_err(|error| format!("{error:#}")))?)
}
