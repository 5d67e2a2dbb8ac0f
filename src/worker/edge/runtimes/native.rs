//! Calls lowered code through its C interface.

use anyhow::{Result, ensure};
use libloading::os::unix::{Library, RTLD_NOW};
use passwalk::engine::protocol::{Port, Program};
use passwalk::numerics::Tensor;

use super::Runner;

/// The caller pops the arguments, so a function ignores any that it does not take.
const MOST_ARGUMENTS: usize = 64;

/// Words after the sixth go on the stack, just as this array does.
type Entry = unsafe extern "C" fn(usize, usize, usize, usize, usize, usize, Overflow);

#[repr(C)]
struct Overflow([usize; MOST_ARGUMENTS - 6]);

pub fn open(job: &'static Program, symbol: &str) -> Result<Runner> {
    let in_registers = if cfg!(target_arch = "x86_64") { MOST_ARGUMENTS } else { 6 };
    ensure!(
        job.inputs.len() < in_registers,
        "lowered code can be run on at most {} inputs",
        in_registers - 1
    );
    // The loader would take a second file of the same name for the first.
    let path = std::env::temp_dir().join(format!("program-{}-{job:p}.so", std::process::id()));
    std::fs::write(&path, &job.code)?;
    // SAFETY: the library was just compiled, with this function of memrefs, and is never closed.
    let entry = unsafe { *Box::leak(Box::new(Library::open(Some(&path), RTLD_NOW)?)).get(symbol)? };
    std::fs::remove_file(&path)?;
    // A program may write to its inputs.
    Ok(Box::new(move |inputs| {
        Ok(call(entry, inputs.iter().copied().cloned().collect(), &job.results))
    }))
}

fn call(entry: Entry, mut given: Vec<Tensor>, ports: &[Port]) -> Vec<Tensor> {
    // A descriptor is two pointers, an offset, the sizes and the strides.
    let describe = |input: &mut Tensor| -> Vec<i64> {
        let data = input.data.as_mut_ptr().expose_provenance() as i64;
        let strides = (0..input.shape.len())
            .map(|axis| input.shape[axis + 1..].iter().product::<u64>() as i64);
        [data, data, 0]
            .into_iter()
            .chain(input.shape.iter().map(|&size| size as i64))
            .chain(strides)
            .collect()
    };
    let inputs: Vec<Vec<i64>> = given.iter_mut().map(describe).collect();
    let mut results = vec![0i64; ports.iter().map(|port| 3 + 2 * port.rank).sum()];
    let mut words = [0; MOST_ARGUMENTS];
    words[0] = results.as_mut_ptr().expose_provenance();
    inputs
        .iter()
        .zip(&mut words[1..])
        .for_each(|(input, word)| *word = input.as_ptr().expose_provenance());

    let [a, b, c, d, e, f, rest @ ..] = words;
    // SAFETY: it is the user's own program, and if it is wrong, it takes only this worker with it.
    unsafe { entry(a, b, c, d, e, f, Overflow(rest)) };

    let (mut descriptors, mut buffers) = (&results[..], Vec::new());
    let read = |&Port { element, rank, .. }: &Port| {
        let (descriptor, rest) = descriptors.split_at(3 + 2 * rank);
        descriptors = rest;
        buffers.push(descriptor[0]);
        let shape: Vec<u64> = descriptor[3..3 + rank].iter().map(|&size| size as u64).collect();
        // The last axis is read at once where its elements lie together.
        let strides = &descriptor[3 + rank..];
        let outer = rank - usize::from(strides.last() == Some(&1));
        let length = shape[outer..].iter().product::<u64>() as usize * element.bytes();
        let mut data = Vec::new();
        for offset in Tensor::offsets(&shape[..outer], &strides[..outer]).filter(|_| length > 0) {
            let address = descriptor[1] + (descriptor[2] + offset) * element.bytes() as i64;
            let start = std::ptr::with_exposed_provenance(address as usize);
            // SAFETY: the program says that those elements are there.
            data.extend_from_slice(unsafe { std::slice::from_raw_parts(start, length) });
        }
        Tensor { shape, element, data }
    };
    let tensors = ports.iter().map(read).collect();

    for buffer in buffers {
        // SAFETY: each result has its own from `malloc`, and has been read. The same holds as for the call.
        unsafe { libc::free(std::ptr::with_exposed_provenance_mut(buffer as usize)) };
    }
    tensors
}
