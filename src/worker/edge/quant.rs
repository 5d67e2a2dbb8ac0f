//! Quantized types of any width. MLIR's parser refuses those above 32 bits.

use anyhow::Result;
use melior::Context;
use melior::ir::r#type::IntegerType;
use melior::ir::{Type, TypeLike};
use mlir_sys::MlirType;

use super::optional::c_function;

const SIGNED: u32 = 1;

/// Signed, with zero points of 0. With several scales, they are along axis 0.
pub fn symmetric_type(
    context: &'static Context,
    bits: u32,
    scales: &[f64],
) -> Result<Type<'static>> {
    let (storage, expressed) = (IntegerType::new(context, bits), Type::float32(context));
    let (lowest, highest) = (i64::MIN >> (64 - bits), i64::MAX >> (64 - bits));
    let (storage, expressed, points) =
        (storage.to_raw(), expressed.to_raw(), vec![0; scales.len()]);
    // SAFETY: the signatures are those of MLIR's C API, the `quant` dialect is loaded since the
    // module has its types, and the lists are as long as is said.
    unsafe {
        Ok(Type::from_raw(match *scales {
            [scale] => {
                c_function!(mlirUniformQuantizedTypeGet(u32, MlirType, MlirType, f64, i64, i64, i64) -> MlirType)(
                    SIGNED, storage, expressed, scale, 0, lowest, highest,
                )
            }
            _ => c_function!(
                mlirUniformQuantizedPerAxisTypeGet(
                    u32,
                    MlirType,
                    MlirType,
                    usize,
                    *const f64,
                    *const i64,
                    i32,
                    i64,
                    i64,
                ) -> MlirType
            )(
                SIGNED,
                storage,
                expressed,
                scales.len(),
                scales.as_ptr(),
                points.as_ptr(),
                0,
                lowest,
                highest,
            ),
        }))
    }
}
