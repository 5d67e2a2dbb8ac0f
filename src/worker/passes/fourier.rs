//! Writes the Fourier transforms that IREE cannot lower as products with a matrix.

use anyhow::{Context as _, Result};
use melior::Context;
use melior::ir::ValueLike;
use melior::ir::operation::OperationLike;

use super::splice::{ops_named, replace, splice};
use super::stablehlo::{Shaped, array, tensor};
use crate::edge::editing::Op;

/// IREE has only the real transform of one axis whose length is a power of two.
pub fn expand(context: &'static Context, module: Op) -> Result<()> {
    for op in ops_named(module, &["stablehlo.fft"]) {
        let (kind, lengths) = (op.attribute("fft_type")?.to_string(), array(op, "fft_length"));
        let (takes_reals, gives_reals) = (kind.contains(" RFFT"), kind.contains("IRFFT"));
        if takes_reals && matches!(lengths[..], [length] if length > 1 && length.count_ones() == 1)
        {
            continue;
        }
        let (input, output) = (op.operand(0)?, op.result(0)?.into());
        let unknown = "the sizes of a stablehlo.fft are not all known";
        let (from, to) = Shaped::of(input).zip(Shaped::of(output)).context(unknown)?;
        let float = if from.element.contains("f64") { "f64" } else { "f32" };
        let (mut sizes, given) = (from.sizes.clone(), input.r#type());
        let mut parts = tensor(&sizes, float);
        let mut ops = match takes_reals {
            true => format!(
                "%re0 = stablehlo.convert %in : {parts}\n%im0 = stablehlo.constant dense<0.0> : {parts}\n"
            ),
            false => format!(
                "%re0 = stablehlo.real %in : ({given}) -> {parts}
                 %im0 = stablehlo.imag %in : ({given}) -> {parts}\n"
            ),
        };
        // A product moves its axis to the end, so the axes are in order again after the last.
        let axis = sizes.len() - lengths.len();
        for (step, &length) in lengths.iter().enumerate() {
            let matrix = Matrix {
                rows: sizes.remove(axis),
                columns: to.sizes[axis + step],
                length,
                is_inverse: kind.contains(" I"),
                is_half: gives_reals && step + 1 == lengths.len(),
            };
            sizes.push(matrix.columns);
            let old = std::mem::replace(&mut parts, tensor(&sizes, float));
            ops += &matrix.ops(step, float);
            for (part, wave) in [("re", "cos"), ("re", "sin"), ("im", "cos"), ("im", "sin")] {
                ops += &format!(
                    "%{part}_{wave}{step} = stablehlo.dot_general %{part}{step}, %{wave}{step},
                         contracting_dims = [{axis}] x [0] : ({old}, {}) -> {parts}\n",
                    tensor(&[matrix.rows, matrix.columns], float)
                );
            }
            ops += &format!(
                "%re{next} = stablehlo.subtract %re_cos{step}, %im_sin{step} : {parts}
                 %im{next} = stablehlo.add %re_sin{step}, %im_cos{step} : {parts}\n",
                next = step + 1
            );
        }
        let (last, result) = (lengths.len(), output.r#type().to_string());
        ops += &match gives_reals {
            true => format!("%out = stablehlo.convert %re{last} : {result}"),
            false => format!("%out = stablehlo.complex %re{last}, %im{last} : {result}"),
        };
        replace(op, splice(context, op, input, &ops, &result)?)?;
    }
    Ok(())
}

/// The transform of one axis.
struct Matrix {
    rows: i64,
    columns: i64,
    length: i64,
    is_inverse: bool,
    /// Whether the input is half of a real signal's spectrum, so that most rows count twice.
    is_half: bool,
}

impl Matrix {
    /// Defines `%cos` and `%sin`, numbered by the step. Each looks its values up in one period.
    fn ops(&self, step: usize, float: &str) -> String {
        let Self { rows, columns, length, .. } = *self;
        let (turn, scale) = if self.is_inverse { (1.0, 1.0 / length as f64) } else { (-1.0, 1.0) };
        let (period, matrix) = (tensor(&[length], float), tensor(&[rows, columns], float));
        let wave = |(name, function): (&str, fn(f64) -> f64)| {
            let angles =
                (0..length).map(|at| turn * std::f64::consts::TAU * at as f64 / length as f64);
            let values =
                Vec::from_iter(angles.map(|angle| format!("{:.17e}", scale * function(angle))));
            format!(
                "%{name}_period{step} = arith.constant dense<[{values}]> : {period}
                 %{name}_empty{step} = tensor.empty() : {matrix}
                 %{name}{step} = linalg.generic {{indexing_maps = [affine_map<(d0, d1) -> (d0, d1)>],
                     iterator_types = [\"parallel\", \"parallel\"]}} outs(%{name}_empty{step} : {matrix}) {{
                   ^element(%unused: {float}):
                     %row = linalg.index 0 : index
                     %column = linalg.index 1 : index
                     %length = arith.constant {length} : index
                     %product = arith.muli %row, %column : index
                     %at = arith.remui %product, %length : index
                     %value = tensor.extract %{name}_period{step}[%at] : {period}
                     %twice_row = arith.addi %row, %row : index
                     %wrapped = arith.remui %twice_row, %length : index
                     %zero = arith.constant 0 : index
                     %has_mirror = arith.cmpi ne, %wrapped, %zero : index
                     %weight = arith.constant {weight}.0 : {float}
                     %weighted = arith.mulf %value, %weight : {float}
                     %entry = arith.select %has_mirror, %weighted, %value : {float}
                     linalg.yield %entry : {float}
                 }} -> {matrix}\n",
                values = values.join(", "),
                weight = 1 + u8::from(self.is_half),
            )
        };
        [("cos", f64::cos as fn(f64) -> f64), ("sin", f64::sin)].map(wave).concat()
    }
}
