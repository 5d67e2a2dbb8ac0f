//! Speaks to this worker's LiteRT process. `src/engine/litert/server.py` is the other end.

use std::fs::File;
use std::io::{self, BufReader, BufWriter, Read, Write};
use std::os::fd::OwnedFd;
use std::os::unix::fs::FileExt;
use std::os::unix::net::UnixStream;

use anyhow::{Context, Result, anyhow, bail};
use passwalk::engine::protocol::{Bytes, Kernels, LitertJob, SignatureCall};
use passwalk::numerics::{Element, Tensor};
use serde::{Deserialize, Serialize};

/// The model that a job loads. Programs have the numbers below it.
const LOADED: usize = u32::MAX as usize;

pub struct Litert {
    socket: BufReader<UnixStream>,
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
    pub fn new([socket, pipe, log]: [OwnedFd; 3]) -> Self {
        Self { socket: BufReader::new(socket.into()), _pipe: pipe, log: log.into() }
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
        self.ask(call, &[Array { code: "u1", shape: &[data.len() as u64], data }])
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
        let header = self.send(call, arrays).and_then(|()| {
            let length = self.receive(size_of::<u64>() as u64)?;
            self.receive(u64::from_le_bytes(length.try_into().unwrap_or_default()))
        });
        let answer: Answer = serde_json::from_slice(&header.map_err(|_| self.last_words())?)?;
        if let Some(error) = answer.error {
            bail!("LiteRT: {}", error.trim().replace('\n', "; "));
        }
        let tensor = |(code, shape): (String, Vec<u64>)| {
            let element = Element::of_numpy(&code)
                .with_context(|| format!("a result has the type {code}"))?;
            let data = self.receive(shape.iter().product::<u64>() * element.bytes() as u64)?;
            Ok(Tensor { shape, element, data })
        };
        answer.arrays.into_iter().map(tensor).collect()
    }

    fn send(&self, call: Call, arrays: &[Array]) -> io::Result<()> {
        let shapes = arrays.iter().map(|array| (array.code, array.shape)).collect();
        let header = serde_json::to_vec(&Question { call, arrays: shapes })?;
        let mut writer = BufWriter::with_capacity(1 << 16, self.socket.get_ref());
        writer.write_all(&(header.len() as u64).to_le_bytes())?;
        writer.write_all(&header)?;
        arrays.iter().try_for_each(|array| writer.write_all(array.data))?;
        writer.flush()
    }

    fn receive(&mut self, length: u64) -> io::Result<Vec<u8>> {
        // Reading to the end of a limit spares the buffer its zeros.
        let mut bytes = Vec::with_capacity(length as usize);
        let read = self.socket.by_ref().take(length).read_to_end(&mut bytes)?;
        if read as u64 == length { Ok(bytes) } else { Err(io::ErrorKind::UnexpectedEof.into()) }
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
