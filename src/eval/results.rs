//! Writes what a run gave.

use std::path::{Path, PathBuf};

use anyhow::Result;

use super::npy;
use crate::engine::protocol::Parameter;
use crate::files::{self, Staged};
use crate::numerics::Tensor;

/// A .npz file takes all by name. Otherwise several results go to `y.0.npy`, `y.1.npy` and so on.
/// Returns each result's file. None is written unless all can be.
pub fn write(
    output: &Path,
    names: &[Parameter],
    results: &[Tensor],
    inputs: &[PathBuf],
) -> Result<Vec<PathBuf>> {
    let stage = |path: &Path, bytes: Vec<u8>| {
        files::ensure_distinct(path, inputs).and_then(|()| Staged::new(path, &bytes))
    };
    if output.extension().is_some_and(|ending| ending.eq_ignore_ascii_case("npz")) {
        let named = names.iter().map(|result| result.name.as_str()).zip(results);
        stage(output, npy::archive(named)?)?.commit()?;
        return Ok(vec![output.into(); results.len()]);
    }
    let path = |at: usize| match results.len() {
        1 => output.into(),
        _ => output.with_extension(format!("{at}.npy")),
    };
    let paths: Vec<PathBuf> = (0..results.len()).map(path).collect();
    let staged = paths.iter().zip(results).map(|(path, result)| stage(path, npy::bytes(result)));
    staged.collect::<Result<Vec<_>>>()?.into_iter().try_for_each(Staged::commit)?;
    Ok(paths)
}
