//! The elements of a tensor or a constant, read as numbers whatever their type.

use half::{bf16, f16};

#[derive(Clone, Copy)]
pub struct Numbers<'a> {
    data: &'a [u8],
    kind: Encoding,
    /// Zero for a splat, which stores one element for all.
    stride: usize,
}

#[derive(Clone, Copy, PartialEq)]
enum Encoding {
    Half,
    Brain,
    Single,
    Double,
    /// MLIR gives a narrow integer a whole byte.
    Integer {
        bits: u32,
        is_signed: bool,
    },
}

/// The width of an integer or a float type, in MLIR's syntax.
pub fn bits_of(element: &str) -> Option<u32> {
    let number = element.trim_start_matches(['s', 'u', 'b', 't']).strip_prefix(['i', 'f'])?;
    number.split('E').next()?.parse().ok()
}

pub fn is_float(element: &str) -> bool {
    element.starts_with(['f', 'b', 't']) && bits_of(element).is_some()
}

impl<'a> Numbers<'a> {
    /// `None` for an unknown type, or data that is neither `count` elements nor one.
    pub fn new(data: &'a [u8], element: &str, count: u64) -> Option<Self> {
        let bits = bits_of(element).filter(|bits| (1..=64).contains(bits))?;
        let kind = match element {
            "f16" => Encoding::Half,
            "bf16" => Encoding::Brain,
            "f32" => Encoding::Single,
            "f64" => Encoding::Double,
            _ if is_float(element) => return None,
            _ => Encoding::Integer { bits, is_signed: bits > 1 && !element.starts_with('u') },
        };
        let width = bits.div_ceil(8) as usize;
        let is_whole = count.checked_mul(width as u64) == Some(data.len() as u64);
        (is_whole || data.len() == width).then_some(Self {
            data,
            kind,
            stride: if is_whole { width } else { 0 },
        })
    }

    /// MLIR's integers need not say whether they have a sign.
    pub fn with_sign(mut self, has_sign: bool) -> Self {
        if let Encoding::Integer { is_signed, .. } = &mut self.kind {
            *is_signed = has_sign;
        }
        self
    }

    pub fn is_splat(&self) -> bool {
        self.stride == 0
    }

    #[inline]
    pub fn get(&self, index: usize) -> f64 {
        fn first<const COUNT: usize>(bytes: &[u8]) -> [u8; COUNT] {
            bytes.first_chunk().copied().unwrap_or([0; COUNT])
        }
        let bytes = &self.data[index * self.stride..];
        match self.kind {
            Encoding::Single => f32::from_le_bytes(first(bytes)).into(),
            Encoding::Double => f64::from_le_bytes(first(bytes)),
            Encoding::Half => f16::from_le_bytes(first(bytes)).into(),
            Encoding::Brain => bf16::from_le_bytes(first(bytes)).into(),
            Encoding::Integer { bits, is_signed } => {
                let high_first = bytes[..bits.div_ceil(8) as usize].iter().rev();
                let word =
                    high_first.fold(0, |word, &byte| word << 8 | u64::from(byte)) << (64 - bits);
                match is_signed {
                    true => (word as i64 >> (64 - bits)) as f64,
                    false => (word >> (64 - bits)) as f64,
                }
            }
        }
    }
}

/// A number as MLIR prints it. Infinities and NaNs are the bits of a float or a double.
pub fn parse_number(text: &str) -> Option<f64> {
    match text.trim().strip_prefix("0x") {
        Some(bits) if bits.len() <= 8 => {
            Some(f32::from_bits(u32::from_str_radix(bits, 16).ok()?).into())
        }
        Some(bits) => Some(f64::from_bits(u64::from_str_radix(bits, 16).ok()?)),
        None => text.trim().parse().ok(),
    }
}
