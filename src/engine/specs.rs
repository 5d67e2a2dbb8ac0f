//! The engines that there are.

use std::path::PathBuf;
use std::sync::Mutex;

use anyhow::{Context, Result, bail};
use etcetera::BaseStrategy;

use super::{Ability, Failure, Plugin, Plugins, TextEngine};
use crate::sync::lock;
use crate::text::nearest_hint;

/// An engine is a `libMLIR-C.so` that offers MLIR's C API and our glue over one compiler.
/// Two are equal if their names are, whatever their plug-ins.
pub struct EngineSpec {
    pub name: &'static str,
    pub compiler: &'static str,
    /// The tool whose output it matches.
    pub opt_tool: &'static str,
    abilities: &'static [Ability],
    /// The dialects that the built-in engine lacks and this one has. `iree_` is a prefix.
    dialects: &'static [&'static str],
    pub(super) library: &'static [u8],
    /// The glue depends on their exact layout in memory, so no other version will do.
    pub wheels: &'static [Wheel],
    /// All that the user chose, since a module may go on to another engine. It loads its own.
    pub plugins: Plugins,
    /// Makes what answers in a worker's place, if this is not a compiler of ours.
    pub(super) make_text_engine: Option<&'static (dyn Fn() -> Box<dyn TextEngine> + Send + Sync)>,
}

pub struct Wheel {
    pub project: &'static str,
    pub file: &'static str,
    pub sha256: &'static str,
    pub megabytes: u32,
    /// The files that are taken out of it.
    pub libraries: &'static [&'static str],
    /// The version of Python that imports it. Such a wheel is unpacked whole.
    pub python: Option<&'static str>,
}

pub type Engine = &'static EngineSpec;

pub static MLIR: EngineSpec = EngineSpec {
    name: "mlir",
    compiler: "MLIR 22",
    opt_tool: "mlir-opt",
    abilities: Ability::OF_COMPILER,
    dialects: &[],
    library: include_bytes!(concat!(env!("OUT_DIR"), "/mlir/libMLIR-C.so")),
    wheels: &[],
    plugins: Plugins::NONE,
    make_text_engine: None,
};

pub static TENSORFLOW: EngineSpec = EngineSpec {
    name: "tensorflow",
    compiler: "TensorFlow 2.21.0",
    opt_tool: "tf-opt",
    abilities: Ability::ALL,
    dialects: &[
        "tf",
        "tf_",
        "tfg",
        "tfl",
        "quantfork",
        "quantization",
        "stablehlo",
        "mhlo",
        "chlo",
        "vhlo",
        "sdy",
    ],
    library: include_bytes!(concat!(env!("OUT_DIR"), "/tensorflow/libMLIR-C.so")),
    wheels: &[Wheel {
        project: "tensorflow-cpu",
        file: "tensorflow_cpu-2.21.0-cp311-cp311-manylinux_2_27_x86_64.whl",
        sha256: "2b847d217b02ee7731ed91431daf3250daa0196c3c94614d23be27232e6e5b6c",
        megabytes: 274,
        libraries: &["tensorflow/libtensorflow_cc.so.2", "tensorflow/libtensorflow_framework.so.2"],
        python: None,
    }],
    plugins: Plugins::NONE,
    make_text_engine: None,
};

pub static IREE: EngineSpec = EngineSpec {
    name: "iree",
    compiler: "IREE 3.10.0",
    opt_tool: "iree-opt",
    abilities: Ability::OF_COMPILER,
    dialects: &[
        "flow",
        "stream",
        "hal",
        "hal_",
        "util",
        "vm",
        "iree_",
        "torch",
        "stablehlo",
        "chlo",
        "vhlo",
    ],
    library: include_bytes!(concat!(env!("OUT_DIR"), "/iree/libMLIR-C.so")),
    wheels: &[Wheel {
        project: "iree-base-compiler",
        file: "iree_base_compiler-3.10.0-cp311-cp311-manylinux_2_27_x86_64.manylinux_2_28_x86_64.whl",
        sha256: "421f83902d76936a6734eeb808332f141cccb67e68ccf5a54570d1c02d023e09",
        megabytes: 86,
        libraries: &["iree/compiler/_mlir_libs/libIREECompiler.so"],
        python: None,
    }],
    plugins: Plugins::NONE,
    make_text_engine: None,
};

/// It runs TFLite models and has no passes, so it is not among [`ENGINES`].
pub static LITERT: EngineSpec = EngineSpec {
    name: "litert",
    compiler: "LiteRT 2.5.1",
    opt_tool: "",
    abilities: &[],
    dialects: &[],
    library: &[],
    wheels: super::litert::WHEELS,
    plugins: Plugins::NONE,
    make_text_engine: None,
};

pub static ENGINES: [Engine; 3] = [&MLIR, &TENSORFLOW, &IREE];

/// The engines that the user has named. Only a name that is here can be used in a recipe.
static TEXT_ENGINES: Mutex<Vec<Engine>> = Mutex::new(Vec::new());

/// An engine that is needed and not installed.
#[derive(Debug)]
pub struct Missing(pub Engine);

impl EngineSpec {
    /// An engine, or the runtime that comes with one.
    pub fn installable(name: &str) -> Result<Engine> {
        if name == LITERT.name { Ok(&LITERT) } else { Self::named(name) }
    }

    pub fn named(name: &str) -> Result<Engine> {
        let engines = [&ENGINES[..], &lock(&TEXT_ENGINES)].concat();
        let names = || engines.iter().map(|engine| engine.name);
        match engines.iter().find(|engine| engine.name == name) {
            Some(engine) => Ok(engine),
            None => {
                let all = names().collect::<Vec<_>>().join(", ");
                bail!(
                    "there is no engine '{name}'{} The engines are: {all}",
                    nearest_hint(name, names())
                )
            }
        }
    }

    /// `command` is what starts it, as a shell would take it.
    pub fn register(
        name: &str,
        command: &str,
        abilities: &'static [Ability],
        make: impl Fn() -> Box<dyn TextEngine> + Send + Sync + 'static,
    ) -> Engine {
        let command = command.to_owned().leak();
        let engine = Box::leak(Box::new(Self {
            name: name.to_owned().leak(),
            compiler: command,
            opt_tool: command,
            abilities,
            dialects: &[],
            library: &[],
            wheels: &[],
            plugins: Plugins::NONE,
            make_text_engine: Some(Box::leak(Box::new(make))),
        }));
        lock(&TEXT_ENGINES).push(engine);
        engine
    }

    /// The same engine, with these plug-ins in place of any that it had.
    pub fn with_plugins(&'static self, plugins: Plugins) -> Engine {
        static VARIANTS: Mutex<Vec<Engine>> = Mutex::new(Vec::new());
        if self.plugins == plugins {
            return self;
        }
        let mut variants = lock(&VARIANTS);
        let is_meant = |engine: &Engine| {
            *engine == self && engine.opt_tool == self.opt_tool && engine.plugins == plugins
        };
        variants.iter().copied().find(is_meant).unwrap_or_else(|| {
            let variant = &*Box::leak(Box::new(Self { plugins, ..*self }));
            variants.push(variant);
            variant
        })
    }

    /// The plug-ins that it loads, in order.
    pub fn own_plugins(&self) -> impl Iterator<Item = &'static Plugin> {
        self.plugins.all().iter().filter(move |plugin| plugin.engine == self)
    }

    pub fn can(&self, ability: Ability) -> bool {
        self.abilities.contains(&ability)
    }

    pub fn require(&self, ability: Ability) -> Result<(), Failure> {
        if self.can(ability) { Ok(()) } else { Err(Failure::Refused(ability.lack(self.name))) }
    }

    /// Whether it is a program of the user's, which an input's own passes must not reach unasked.
    pub fn is_tool(&self) -> bool {
        self.can(Ability::RunPasses) && !self.can(Ability::HoldOps)
    }

    /// The one that has most of these dialects. Of two that are as good, one that is installed.
    pub fn for_dialects(dialects: &[String]) -> Engine {
        let score = |engine: &Engine| {
            (dialects.iter().filter(|dialect| engine.has(dialect)).count(), engine.is_installed())
        };
        ENGINES.into_iter().rev().max_by_key(score).unwrap_or(&MLIR)
    }

    /// The compiler, down to its patch level.
    pub fn version(&self) -> &'static str {
        if *self == MLIR { concat!("MLIR ", env!("PASSWALK_MLIR_VERSION")) } else { self.compiler }
    }

    pub fn is_built_in(&self) -> bool {
        self.wheels.is_empty()
    }

    pub fn is_installed(&self) -> bool {
        // LiteRT's folder has a link to its Python, which may have been removed since.
        let proof = if *self == LITERT { super::litert::PYTHON_LINK } else { "" };
        self.is_built_in() || self.folder().is_ok_and(|folder| folder.join(proof).exists())
    }

    pub fn megabytes(&self) -> u32 {
        self.wheels_for(None).map(|wheel| wheel.megabytes).sum()
    }

    /// The wheels that one installation takes. With no version, those of the first that is listed.
    pub(super) fn wheels_for(&self, python: Option<&str>) -> impl Iterator<Item = &'static Wheel> {
        let python = python.or(self.wheels.first().and_then(|wheel| wheel.python));
        self.wheels.iter().filter(move |wheel| wheel.python == python)
    }

    /// Where its libraries are once it is installed. It is named for what it holds.
    pub fn folder(&self) -> Result<PathBuf> {
        let base = etcetera::choose_base_strategy()
            .context("there is no home folder to keep engines in")?;
        let pins: String = self.wheels_for(None).map(|wheel| &wheel.sha256[..6]).collect();
        Ok(base.data_dir().join(format!("passwalk/engines/{}-{pins}", self.name)))
    }

    fn has(&self, dialect: &str) -> bool {
        self.dialects
            .iter()
            .any(|known| *known == dialect || (known.ends_with('_') && dialect.starts_with(known)))
    }
}

impl PartialEq for EngineSpec {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name
    }
}

impl Eq for EngineSpec {}

impl std::hash::Hash for EngineSpec {
    fn hash<H: std::hash::Hasher>(&self, hasher: &mut H) {
        self.name.hash(hasher);
    }
}

impl std::fmt::Debug for EngineSpec {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.write_str(self.name)
    }
}

impl std::fmt::Display for Missing {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        let (name, size) = (self.0.name, self.0.megabytes());
        write!(
            formatter,
            "this needs the {name} engine, a download of {size} MB: passwalk engines install {name}"
        )
    }
}

impl std::error::Error for Missing {}
