//! Spells out what StableHLO does at the edges of a tensor, which IREE's lowering leaves out.

use anyhow::{Context as _, Result, ensure};
use melior::Context;
use melior::ir::operation::OperationLike;
use melior::ir::{Attribute, ValueLike};
use passwalk::numerics::scheme::Storage;

use super::splice::{ops_named, retype_result, splice, splice_with};
use super::stablehlo::{Shaped, array, numbers, tensor};
use crate::edge::editing::{self, Op};

pub fn make_explicit(context: &'static Context, module: Op) -> Result<()> {
    let named = |name| ops_named(module, &[name]).into_iter();
    named("stablehlo.gather").try_for_each(|op| clamp_gather(context, op))?;
    named("stablehlo.reduce_window").try_for_each(|op| pad_window(context, op))?;
    named("stablehlo.scatter").try_for_each(|op| flatten_scatter(context, op))
}

/// IREE turns a gather of whole rows into a lookup that does not clamp its indices.
fn clamp_gather(context: &'static Context, op: Op) -> Result<()> {
    let [axis] = numbers(op, "dimension_numbers", "start_index_map = [", &[']'])[..] else {
        return Ok(());
    };
    let (source, indices) = (op.operand(0)?, op.operand(1)?);
    let (Some(source), Some(shaped)) = (Shaped::of(source), Shaped::of(indices)) else {
        return Ok(());
    };
    let last = source.sizes[axis as usize] - array(op, "slice_sizes")[axis as usize];
    let last = Storage::named(&shaped.element).map_or(last, |storage| last.min(storage.highest));
    let index = indices.r#type().to_string();
    let ops = format!(
        "%first = stablehlo.constant dense<0> : {index}
         %last = stablehlo.constant dense<{last}> : {index}
         %out = stablehlo.clamp %first, %in, %last : {index}"
    );
    editing::set_operand(op, 1, splice(context, op, indices, &ops, &index)?);
    Ok(())
}

/// IREE takes any window that spans one whole axis for a running total from the front, whatever
/// its padding. With the padding made an op, only a true running total has that form.
fn pad_window(context: &'static Context, op: Op) -> Result<()> {
    let Some(input) = Shaped::of(op.operand(0)?).filter(|_| op.result_count() == 1) else {
        return Ok(());
    };
    let window = array(op, "window_dimensions");
    let mut padding = numbers(op, "padding", "dense<", &['>']);
    if padding.len() < 2 {
        padding = vec![padding.first().copied().unwrap_or(0); 2 * window.len()];
    }
    let spans = window.iter().zip(&input.sizes).all(|(width, size)| *width == 1 || width == size);
    let is_running = window.iter().filter(|&&width| width > 1).count() == 1
        && window.iter().flat_map(|width| [width - 1, 0]).eq(padding.iter().copied());
    // Its running totals of unsigned integers do not compile.
    let is_running = is_running && !input.element.starts_with('u');
    let is_dilated = array(op, "base_dilations").iter().any(|&dilation| dilation != 1);
    if !spans || is_running || is_dilated {
        return Ok(());
    }
    let [low, high] = [0, 1].map(|end| Vec::from_iter(padding.chunks(2).map(|pair| pair[end])));
    let sizes =
        input.sizes.iter().zip(padding.chunks(2)).map(|(size, ends)| size + ends[0] + ends[1]);
    let padded = tensor(&Vec::from_iter(sizes), &input.element);
    let operands = [op.operand(0)?, op.operand(1)?];
    let ops = format!(
        "%out = stablehlo.pad %in, %in1, low = {low:?}, high = {high:?}, interior = {:?} : ({}, {}) -> {padded}",
        vec![0; window.len()],
        operands[0].r#type(),
        operands[1].r#type()
    );
    editing::set_operand(op, 0, splice_with(context, op, &operands, &ops, &padded)?);
    editing::mutable(op).remove_attribute("padding");
    Ok(())
}

/// IREE lowers only some forms of scatter, and writes outside the buffer where XLA drops an update.
/// This scatters single elements into a flat copy, whose one extra element takes those updates.
fn flatten_scatter(context: &'static Context, op: Op) -> Result<()> {
    let count = op.result_count();
    let shaped = |at: usize| {
        Shaped::of(op.operand(at)?).context("the sizes of a stablehlo.scatter are not all known")
    };
    let (target, indices, updates) = (shaped(0)?, shaped(count)?, shaped(count + 1)?);
    let (length, updated) = (target.count(), updates.count());
    ensure!(length < i32::MAX.into(), "a stablehlo.scatter has too many elements");
    if length == 0 || updated == 0 {
        op.results()
            .zip(op.operands())
            .for_each(|(new, old)| editing::replace_uses(new.into(), old));
        editing::erase(op);
        return Ok(());
    }
    let rewrite = |at: usize, ops: &str, new_type: &str| {
        editing::set_operand(op, at, splice(context, op, op.operand(at)?, ops, new_type)?);
        anyhow::Ok(())
    };
    rewrite(count, &positions(op, &target, &indices, &updates), &tensor(&[updated, 1], "i32"))?;
    for at in 0..count {
        let element = shaped(at)?.element;
        let [whole, flat, one, longer] = [&target.sizes[..], &[length], &[1], &[length + 1]]
            .map(|sizes| tensor(sizes, &element));
        let lengthen = format!(
            "%flat = stablehlo.reshape %in : ({whole}) -> {flat}
             %spare = stablehlo.slice %flat [0:1] : ({flat}) -> {one}
             %out = stablehlo.concatenate %flat, %spare, dim = 0 : ({flat}, {one}) -> {longer}"
        );
        rewrite(at, &lengthen, &longer)?;
        let element = shaped(count + 1 + at)?.element;
        let (from, to) = (tensor(&updates.sizes, &element), tensor(&[updated], &element));
        rewrite(count + 1 + at, &format!("%out = stablehlo.reshape %in : ({from}) -> {to}"), &to)?;

        let restore = format!(
            "%flat = stablehlo.slice %in [0:{length}] : ({longer}) -> {flat}
             %out = stablehlo.reshape %flat : ({flat}) -> {whole}"
        );
        retype_result(context, op, at, &longer, &restore)?;
    }
    let by_element = "#stablehlo.scatter<inserted_window_dims = [0], \
                      scatter_dims_to_operand_dims = [0], index_vector_dim = 1>";
    for (name, text) in
        [(SCATTER_AXES, by_element), ("unique_indices", "false"), ("indices_are_sorted", "false")]
    {
        let value = Attribute::parse(context, text).context("StableHLO is missing")?;
        editing::mutable(op).set_attribute(name, value);
    }
    Ok(())
}

const SCATTER_AXES: &str = "scatter_dimension_numbers";

/// Ops that find, for each element of the updates, where it goes in the flat copy.
fn positions(op: Op, target: &Shaped, indices: &Shaped, updates: &Shaped) -> String {
    let axes = |name: &str| -> Vec<usize> {
        let list = numbers(op, SCATTER_AXES, &format!("{name} = "), &[']', '>']);
        list.into_iter().map(|axis| axis as usize).collect()
    };
    let (window_axes, inserted) = (axes("update_window_dims"), axes("inserted_window_dims"));
    let (batched, index_batches) =
        (axes("input_batching_dims"), axes("scatter_indices_batching_dims"));
    let indexed = axes("scatter_dims_to_operand_dims");
    let vector_axis = axes("index_vector_dim").first().copied().unwrap_or(0);
    let wide = tensor(&indices.sizes, "i64");

    let mut body = String::from(
        "%zero = arith.constant 0 : i64\n%sum0 = arith.constant 0 : i64\n%fits0 = arith.constant true\n",
    );
    for axis in 0..updates.sizes.len() {
        body += &format!(
            "%at{axis} = linalg.index {axis} : index
             %long{axis} = arith.index_cast %at{axis} : index to i64\n"
        );
    }
    let outer = Vec::from_iter((0..updates.sizes.len()).filter(|axis| !window_axes.contains(axis)));
    let mut windows = window_axes.iter();
    for (axis, size) in target.sizes.iter().enumerate() {
        let batch = batched.iter().position(|&other| other == axis).map(|at| index_batches[at]);
        let (offset, width) = match batch {
            Some(batch) => (format!("%long{}", outer[batch - usize::from(batch > vector_axis)]), 1),
            None if !inserted.contains(&axis)
                && let Some(&window) = windows.next() =>
            {
                (format!("%long{window}"), updates.sizes[window])
            }
            None => ("%zero".into(), 1),
        };
        body += &match indexed.iter().position(|&other| other == axis) {
            None => format!("%start{axis} = arith.constant 0 : i64\n"),
            Some(part) => {
                let mut place = Vec::from_iter(outer.iter().map(|axis| format!("%at{axis}")));
                if vector_axis < indices.sizes.len() {
                    place.insert(vector_axis, format!("%part{axis}"));
                }
                format!(
                    "%part{axis} = arith.constant {part} : index
                     %start{axis} = tensor.extract %wide[{}] : {wide}\n",
                    place.join(", ")
                )
            }
        };
        body += &format!(
            "%last{axis} = arith.constant {last} : i64
             %inside{axis} = arith.cmpi ule, %start{axis}, %last{axis} : i64
             %fits{next} = arith.andi %fits{axis}, %inside{axis} : i1
             %size{axis} = arith.constant {size} : i64
             %row{axis} = arith.muli %sum{axis}, %size{axis} : i64
             %column{axis} = arith.addi %start{axis}, {offset} : i64
             %sum{next} = arith.addi %row{axis}, %column{axis} : i64\n",
            last = size - width,
            next = axis + 1
        );
    }
    let loops = Vec::from_iter((0..updates.sizes.len()).map(|axis| format!("d{axis}"))).join(", ");
    let (all, list) = (tensor(&updates.sizes, "i32"), tensor(&[updates.count(), 1], "i32"));
    format!(
        "%wide = stablehlo.convert %in : ({given}) -> {wide}
         %empty = tensor.empty() : {all}
         %all = linalg.generic
             {{indexing_maps = [affine_map<({loops}) -> ({loops})>], iterator_types = [{iterators}]}}
             outs(%empty : {all}) {{
           ^element(%unused: i32):
             {body}%spare = arith.constant {spare} : i64
             %position = arith.select %fits{rank}, %sum{rank}, %spare : i64
             %short = arith.trunci %position : i64 to i32
             linalg.yield %short : i32
         }} -> {all}
         %out = stablehlo.reshape %all : ({all}) -> {list}",
        given = tensor(&indices.sizes, &indices.element),
        iterators = vec!["\"parallel\""; updates.sizes.len()].join(", "),
        spare = target.count(),
        rank = target.sizes.len(),
    )
}
