//! The sample plug-in: a folder of it for the user to edit, and a build of it for its tour.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use etcetera::BaseStrategy;
use xxhash_rust::xxh3::xxh3_64;

use crate::engine::plugin::toolchain::BuildFlags;
use crate::engine::{Engine, MLIR};
use crate::files::Staged;

pub const TOUR: &str = "first-pass";
const SOURCE: &str = include_str!("../../samples/plugin/fuse.cpp");
const INPUT: &str = include_str!("../../samples/products.mlir");

/// Writes the source, an input and a Makefile, over no file.
pub fn write_into(folder: &Path, engine: Engine) -> Result<()> {
    let flags = BuildFlags::of(engine)?;
    let [compile, link] = [flags.compile, flags.link].map(|words| {
        let joined = BuildFlags::for_shell(&words);
        joined.replace('$', "$$").replace('#', "\\#")
    });
    let makefile = format!(
        "# These are from `passwalk plugin flags --engine {}`.\nCXXFLAGS += {compile}\n\
         LDLIBS += {link}\n\nfuse.so: fuse.cpp\n\t$(CXX) $(CXXFLAGS) $< -o $@ $(LDLIBS)\n",
        engine.name
    );
    let files = [("fuse.cpp", SOURCE), ("products.mlir", INPUT), ("Makefile", &makefile)];
    let files = files.map(|(name, text)| (folder.join(name), text));
    for (path, _) in &files {
        ensure!(!path.exists(), "{} is there already, so nothing was written", path.display());
    }
    fs::create_dir_all(folder).with_context(|| format!("cannot make {}", folder.display()))?;
    files.iter().try_for_each(|(path, text)| Staged::new(path, text.as_bytes())?.commit())
}

/// It is compiled once, into the user's cache folder. `announce` is called before that, as it takes seconds.
pub fn built(announce: impl FnOnce()) -> Result<PathBuf> {
    let flags = BuildFlags::of(&MLIR)?;
    let flags = [flags.compile, flags.link].concat();
    let digest = xxh3_64(format!("{SOURCE}{flags:?}{}", MLIR.version()).as_bytes());
    let base = etcetera::choose_base_strategy().context("there is no home folder to build in")?;
    let folder = base.cache_dir().join(format!("passwalk/sample-plugin-{digest:016x}"));
    fs::create_dir_all(&folder).with_context(|| format!("cannot make {}", folder.display()))?;
    let (lock, library) = (File::open(&folder)?, folder.join("fuse.so"));
    lock.lock()?;
    if !library.exists() {
        announce();
        fs::write(folder.join("fuse.cpp"), SOURCE)?;
        let mut compiler = Command::new("c++");
        let compiled =
            compiler.current_dir(&folder).args(["fuse.cpp", "-o", "new.so"]).args(flags).output();
        let compiled = compiled.context("this tour needs a C++ compiler, as the program c++")?;
        let errors = String::from_utf8_lossy(&compiled.stderr);
        ensure!(compiled.status.success(), "the sample plug-in does not compile:\n{errors}");
        fs::rename(folder.join("new.so"), &library)?;
    }
    Ok(library)
}
