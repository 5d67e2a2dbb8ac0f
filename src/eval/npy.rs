//! NumPy's files.

use std::io::{Cursor, Read, Write};
use std::path::Path;

use anyhow::{Context, Result, ensure};
use npyz::{DType, NpyHeader, Order};
use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, ZipWriter};

use crate::numerics::{Element, Tensor};

const WRONG_LENGTH: &str = "its data does not have the length of its shape";

/// An array that is read a part at a time, in row-major order.
pub struct Array<'a> {
    pub shape: Vec<u64>,
    pub element: Element,
    is_big_endian: bool,
    data: Box<dyn Read + 'a>,
}

impl<'a> Array<'a> {
    pub fn open(mut file: impl Read + 'a) -> Result<Self> {
        let header = NpyHeader::from_reader(&mut file)?;
        let code = match header.dtype() {
            DType::Plain(code) => code.to_string(),
            other => other.descr(),
        };
        let element = code.get(1..).and_then(Element::of_numpy);
        let (shape, element) =
            (header.shape().to_vec(), element.with_context(|| format!("its type is {code}"))?);
        let is_big_endian = code.starts_with('>');
        let mut array = Self { shape: shape.clone(), element, is_big_endian, data: Box::new(file) };
        if header.order() == Order::Fortran {
            let (columns, width) = (array.take(shape.clone())?.data, element.bytes());
            let strides: Vec<i64> =
                (0..shape.len()).map(|axis| shape[..axis].iter().product::<u64>() as i64).collect();
            let offsets = Tensor::offsets(&shape, &strides);
            let rows = offsets.flat_map(|at| &columns[at as usize * width..][..width]).copied();
            array.data = Box::new(Cursor::new(Vec::from_iter(rows)).chain(array.data));
            array.is_big_endian = false;
        }
        Ok(array)
    }

    /// The next elements, as many as fill this shape.
    pub fn take(&mut self, shape: Vec<u64>) -> Result<Tensor> {
        let width = self.element.bytes();
        let length = shape.iter().try_fold(width as u64, |length, &size| length.checked_mul(size));
        let mut data = Vec::new();
        self.data.by_ref().take(length.unwrap_or(0)).read_to_end(&mut data)?;
        ensure!(length == Some(data.len() as u64), WRONG_LENGTH);
        if self.is_big_endian {
            data.chunks_mut(width).for_each(<[u8]>::reverse);
        }
        Ok(Tensor { shape, element: self.element, data })
    }

    pub fn take_all(mut self) -> Result<Tensor> {
        let tensor = self.take(self.shape.clone())?;
        ensure!(self.data.read(&mut [0])? == 0, WRONG_LENGTH);
        Ok(tensor)
    }
}

pub fn read(path: &Path) -> Result<Tensor> {
    let file = std::fs::read(path).with_context(|| format!("cannot read {}", path.display()))?;
    parse(&file).with_context(|| format!("{} is not a .npy file that can be used", path.display()))
}

pub fn parse(file: &[u8]) -> Result<Tensor> {
    Array::open(file)?.take_all()
}

/// A .npz file.
pub fn archive<'a>(arrays: impl IntoIterator<Item = (&'a str, &'a Tensor)>) -> Result<Vec<u8>> {
    let mut writer = ZipWriter::new(Cursor::new(Vec::new()));
    for (name, tensor) in arrays {
        let options = SimpleFileOptions::default()
            .compression_method(CompressionMethod::Stored)
            .large_file(tensor.data.len() >= 1 << 31);
        writer.start_file(format!("{name}.npy"), options)?;
        writer.write_all(&bytes(tensor))?;
    }
    Ok(writer.finish()?.into_inner())
}

pub fn bytes(tensor: &Tensor) -> Vec<u8> {
    let shape: String = tensor.shape.iter().map(|size| format!("{size},")).collect();
    let header = format!(
        "{{'descr': '<{}', 'fortran_order': False, 'shape': ({shape})}}",
        tensor.element.numpy()
    );
    // The data starts at a multiple of 64.
    let header =
        format!("{header:width$}\n", width = (header.len() + 11).next_multiple_of(64) - 11);
    [
        b"\x93NUMPY\x01\x00",
        &(header.len() as u16).to_le_bytes()[..],
        header.as_bytes(),
        &tensor.data,
    ]
    .concat()
}
