//! NumPy's files.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use npyz::{DType, NpyHeader, Order};

use crate::engine::protocol::{Element, Tensor};

pub fn read(path: &Path) -> Result<Tensor> {
    let file = std::fs::read(path).with_context(|| format!("cannot read {}", path.display()))?;
    parse(&file).with_context(|| format!("{} is not a .npy file that can be used", path.display()))
}

pub fn parse(mut file: &[u8]) -> Result<Tensor> {
    let header = NpyHeader::from_reader(&mut file)?;
    let code = match header.dtype() {
        DType::Plain(code) => code.to_string(),
        other => other.descr(),
    };
    let element =
        code.get(1..).and_then(Element::of_numpy).with_context(|| format!("its type is {code}"))?;
    let shape = header.shape().to_vec();
    let length =
        shape.iter().try_fold(element.bytes() as u64, |length, &size| length.checked_mul(size));
    ensure!(length == Some(file.len() as u64), "its data does not have the length of its shape");

    let mut data = file.to_vec();
    if header.order() == Order::Fortran {
        let strides: Vec<i64> =
            (0..shape.len()).map(|axis| shape[..axis].iter().product::<u64>() as i64).collect();
        data = Tensor::offsets(&shape, &strides)
            .flat_map(|at| &file[at as usize * element.bytes()..][..element.bytes()])
            .copied()
            .collect();
    }
    if code.starts_with('>') {
        data.chunks_mut(element.bytes()).for_each(<[u8]>::reverse);
    }
    Ok(Tensor { shape, element, data })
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
