//! Builds the tests' plug-ins with the flags that passwalk prints.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use super::{Desk, Ran};

const TOY: &str = include_str!("../plugins/toy.cpp");

impl Desk {
    /// Builds a library from these files and flags.
    pub fn link(&self, output: &str, words: &str) {
        fs::create_dir_all(self.path(output).parent().unwrap()).unwrap();
        let words = shlex::split(words).unwrap();
        Ran::of(self.command("c++").args(["-shared", "-fPIC", "-o", output]).args(words)).exits(0);
    }

    /// Builds `libfactor.so`, which has the factor of `toy.scale`.
    pub fn build_factor(&self, factor: u32) {
        self.write("factor.cpp", format!("extern \"C\" int toyFactor() {{ return {factor}; }}"));
        self.link("lib/libfactor.so", "factor.cpp -Wl,-soname,libfactor.so");
    }

    /// Puts `toy.so` on the desk, and the library that it needs, with a factor of 2.
    pub fn build_toy(&self, engine: &str) {
        self.build_factor(2);
        fs::copy(self.cached_toy(engine), self.path("toy.so")).unwrap();
    }

    /// MLIR's headers take seconds to compile, so all tests and all runs share one build.
    fn cached_toy(&self, engine: &str) -> PathBuf {
        let flags = self.passwalk(&format!("plugin flags --engine {engine}")).exits(0).out;
        let words = format!("-O0 toy.cpp -Llib -lfactor '-Wl,-rpath,$ORIGIN/lib' {flags}");
        let built_from = format!("{TOY}{words}{}", env!("PASSWALK_MLIR_VERSION"));
        let name = format!("toy-{:x}.so", xxhash_rust::xxh3::xxh3_64(built_from.as_bytes()));
        let library = Path::new(env!("CARGO_TARGET_TMPDIR")).join(name);
        let lock = File::create(library.with_extension("lock")).unwrap();
        lock.lock().unwrap();
        if !library.exists() {
            self.write("toy.cpp", TOY);
            self.link(library.with_extension("new").to_str().unwrap(), &words);
            fs::rename(library.with_extension("new"), &library).unwrap();
        }
        library
    }
}
