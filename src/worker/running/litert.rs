//! Speaks to this worker's LiteRT process. `src/engine/litert/server.py` is the other end.

use std::fs::File;
use std::io::{BufRead, BufReader, Write};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::fs::FileExt;
use std::os::unix::net::UnixStream;

use anyhow::{Context, Result, anyhow, bail, ensure};
use passwalk::engine::protocol::{Bytes, Kernels, LitertJob, SignatureCall};
use passwalk::engine::wire;
use passwalk::numerics::{Element, Tensor};
use rustix::buffer::spare_capacity;
use rustix::fs::{FallocateFlags, MemfdFlags};
use serde::{Deserialize, Serialize};

/// The model that a job loads. Programs have the numbers below it.
const LOADED: usize = u32::MAX as usize;
/// Each array in the shared file starts at a multiple of this.
const ALIGNMENT: usize = 64;

pub struct Litert {
    socket: BufReader<UnixStream>,
    /// Holds the arrays of the last message, which would take several times as long to cross the socket.
    shared: File,
    /// The process is killed when this closes.
    _pipe: OwnedFd,
    log: File,
}

#[derive(Serialize)]
#[serde(tag = "call", rename_all = "snake_case")]
enum Call<'a> {
    Open { model: usize, xnnpack: bool },
    Allocate { model: usize, batch: u64, size: u64 },
    Run { model: usize, signature: Option<&'a SignatureCall> },
    OpenCalibrator,
    Observe,
    Calibrated,
    Quantize { activations: &'a str, biases: &'a str, per_channel: bool },
}

#[derive(Serialize)]
struct Question<'a> {
    #[serde(flatten)]
    call: Call<'a>,
    /// Each array is described by NumPy's code for its type, and by its shape.
    arrays: Vec<(&'a str, &'a [u64])>,
}

#[derive(Deserialize)]
struct Answer {
    error: Option<String>,
    arrays: Vec<(String, Vec<u64>)>,
}

/// An array that is borrowed, since a model's bytes are not a tensor.
struct Array<'a> {
    code: &'a str,
    shape: &'a [u64],
    data: &'a [u8],
}

impl Litert {
    pub fn new([socket, pipe, log]: [OwnedFd; 3]) -> Result<Self> {
        let socket = UnixStream::from(socket);
        let shared = File::from(rustix::fs::memfd_create("passwalk-arrays", MemfdFlags::CLOEXEC)?);
        // If LiteRT has ended, the first question says why.
        let _ = wire::send_descriptors(&socket, &[shared.as_fd()]);
        Ok(Self { socket: BufReader::new(socket), shared, _pipe: pipe, log: log.into() })
    }

    pub fn open(&mut self, model: usize, bytes: &[u8], kernels: Kernels) -> Result<()> {
        self.on_model(Call::Open { model, xnnpack: kernels == Kernels::Xnnpack }, bytes).map(drop)
    }

    pub fn run(
        &mut self,
        model: usize,
        signature: Option<&SignatureCall>,
        inputs: &[&Tensor],
    ) -> Result<Vec<Tensor>> {
        self.on_tensors(Call::Run { model, signature }, inputs)
    }

    pub fn perform(&mut self, job: &LitertJob) -> Result<Bytes> {
        let mut made = match *job {
            LitertJob::Load(ref model, kernels) => {
                self.open(LOADED, model, kernels).map(|()| Vec::new())
            }
            LitertJob::Allocate { batch, size } => {
                self.ask(Call::Allocate { model: LOADED, batch, size }, &[])
            }
            LitertJob::OpenCalibrator(ref model) => self.on_model(Call::OpenCalibrator, model),
            LitertJob::Observe(ref sample) => {
                self.on_tensors(Call::Observe, &Vec::from_iter(sample))
            }
            LitertJob::Calibrated => self.ask(Call::Calibrated, &[]),
            LitertJob::Quantize16x8 { ref model, is_per_channel: per_channel } => self
                .on_model(Call::Quantize { activations: "i2", biases: "i8", per_channel }, model),
        }?;
        Ok(made.pop().map(|model| model.data).unwrap_or_default().into())
    }

    fn on_model(&mut self, call: Call, data: &[u8]) -> Result<Vec<Tensor>> {
        let length = data.len() as u64;
        let made = self.ask(call, &[Array { code: "u1", shape: &[length], data }])?;
        // LiteRT has a copy of the weights by now, so this one's memory is given back.
        let release = FallocateFlags::PUNCH_HOLE | FallocateFlags::KEEP_SIZE;
        rustix::fs::fallocate(&self.shared, release, 0, length.max(1))?;
        Ok(made)
    }

    fn on_tensors(&mut self, call: Call, tensors: &[&Tensor]) -> Result<Vec<Tensor>> {
        let arrays = tensors.iter().map(|Tensor { shape, element, data }| Array {
            code: element.numpy(),
            shape,
            data,
        });
        self.ask(call, &Vec::from_iter(arrays))
    }

    fn ask(&mut self, call: Call, arrays: &[Array]) -> Result<Vec<Tensor>> {
        let mut offset = 0;
        for array in arrays {
            self.shared.write_all_at(array.data, offset as u64)?;
            offset += array.data.len().next_multiple_of(ALIGNMENT);
        }
        let layouts = arrays.iter().map(|array| (array.code, array.shape)).collect();
        let Answer { error, arrays } = self.exchange(&Question { call, arrays: layouts })?;
        if let Some(error) = error {
            bail!("LiteRT: {}", error.trim().replace('\n', "; "));
        }
        offset = 0;
        let tensor = |(code, shape): (String, Vec<u64>)| {
            let element = Element::of_numpy(&code)
                .with_context(|| format!("a result has the type {code}"))?;
            let length = shape.iter().product::<u64>() as usize * element.bytes();
            let data = self.read_shared(offset, length)?;
            offset += data.len().next_multiple_of(ALIGNMENT);
            Ok(Tensor { shape, element, data })
        };
        arrays.into_iter().map(tensor).collect()
    }

    /// Unlike `read_exact_at`, this does not need the buffer to be filled with zeros first.
    fn read_shared(&self, offset: usize, length: usize) -> Result<Vec<u8>> {
        let mut data = Vec::with_capacity(length);
        while data.len() < length {
            let next = (offset + data.len()) as u64;
            let count = rustix::io::pread(&self.shared, spare_capacity(&mut data), next)?;
            ensure!(count > 0, "LiteRT wrote less than it said");
        }
        data.truncate(length);
        Ok(data)
    }

    fn exchange(&mut self, question: &Question) -> Result<Answer> {
        let (question, mut answer) = (serde_json::to_string(question)? + "\n", String::new());
        let sent = self.socket.get_ref().write_all(question.as_bytes());
        match sent.and_then(|()| self.socket.read_line(&mut answer)) {
            Ok(_) if answer.ends_with('\n') => Ok(serde_json::from_str(&answer)?),
            _ => Err(self.last_words()),
        }
    }

    /// The last line of the log that is more than LiteRT's greeting.
    fn last_words(&self) -> anyhow::Error {
        let mut log = vec![0; self.log.metadata().map_or(0, |file| file.len()) as usize];
        let _ = self.log.read_exact_at(&mut log, 0);
        match String::from_utf8_lossy(&log).lines().rfind(|line| !line.starts_with("INFO:")) {
            Some(line) => anyhow!("LiteRT crashed: {line}"),
            None => anyhow!("LiteRT crashed"),
        }
    }
}
