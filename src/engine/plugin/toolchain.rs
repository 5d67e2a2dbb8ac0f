//! The flags with which a C++ compiler builds a plug-in for an engine.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};

use super::Plugin;
use crate::engine::{Engine, Missing, TENSORFLOW, install};

/// The installation that passwalk was built on. The built-in engine runs on its libraries.
const PREFIX: &str = env!("MLIR_SYS_220_PREFIX");

/// The start of a symbol that tells which TensorFlow a plug-in is for.
pub(super) const MARK: &str = "passwalk_built_for_";

/// The folders of TensorFlow's headers that its own sources include from.
const TENSORFLOW_INCLUDES: [&str; 4] =
    ["external/llvm-project/mlir/include", "external/stablehlo", "external/shardy", ""];

pub struct BuildFlags {
    pub compile: Vec<String>,
    pub link: Vec<String>,
}

impl BuildFlags {
    /// It is an error if the headers that they name are not there.
    pub fn of(engine: Engine) -> Result<Self> {
        ensure!(
            Plugin::ENGINES.contains(&engine),
            "only the mlir and tensorflow engines load plug-ins"
        );
        let (prefix, words) = (Path::new(PREFIX), |text: &str| -> Vec<String> {
            text.split(' ').map(Into::into).collect()
        });
        let mut includes = vec![prefix.join("include")];
        ensure!(
            ["mlir/Pass/Pass.h", "llvm/ADT/StringRef.h"]
                .iter()
                .all(|header| includes[0].join(header).exists()),
            "{} lacks the headers of MLIR 22 and LLVM 22: apt-get install libmlir-22-dev llvm-22-dev",
            includes[0].display()
        );
        let mut compile = words("-std=c++17 -fPIC -fno-rtti -fno-exceptions");
        let mut link = words("-shared");
        if *engine == TENSORFLOW {
            ensure!(engine.is_installed(), Missing(engine));
            let headers = install::headers(engine)?;
            ensure!(
                headers.exists(),
                "the tensorflow engine was installed without its headers. To add them, a download \
                 of {} MB: passwalk engines install tensorflow",
                engine.megabytes()
            );
            // The wheel has MLIR's headers but not LLVM's, so its own must come first.
            includes.splice(..0, TENSORFLOW_INCLUDES.map(|folder| headers.join(folder)));
            compile.push("-DNDEBUG".into());
            // Reading its libraries would cost the linker seconds, and the worker has them anyway.
            link.push(format!("-Wl,--defsym={}=0", mark()));
        } else {
            link.push(format!("-L{}", prefix.join("lib").display()));
            // Their names are what tells which MLIR the plug-in is for.
            link.extend(words("-Wl,--no-as-needed -lMLIR -lLLVM"));
        }
        let spelled = |folder: &PathBuf| folder.components().as_path().display().to_string();
        compile.extend(includes.iter().flat_map(|folder| ["-isystem".into(), spelled(folder)]));
        Ok(Self { compile, link })
    }

    /// Only a word that needs quotes gets them, since `$(…)` would keep them as they are.
    pub fn for_shell(words: &[String]) -> String {
        let is_plain = |letter: char| letter.is_alphanumeric() || "+,-./:=@_".contains(letter);
        let spelled = words.iter().map(|word| match word.chars().all(is_plain) {
            true => word.into(),
            false => shlex::try_quote(word).unwrap_or_default(),
        });
        spelled.collect::<Vec<_>>().join(" ")
    }
}

pub(super) fn mark() -> String {
    format!("{MARK}{}", TENSORFLOW.version().replace([' ', '.'], "_"))
}
