//! Finds the types in a line of IR, and puts each into plain words.

use std::sync::LazyLock;

use regex::Regex;

use crate::numerics::TensorType;
use crate::numerics::numbers::{bits_of, is_float};
use crate::numerics::scheme::{Grain, Scheme};
use crate::text::{figure, plural};

/// A string or a name, which holds no type; or the start of a type.
static START: LazyLock<Option<Regex>> = LazyLock::new(|| {
    Regex::new(r#""[^"]*"|[%@^#][\w.$-]+|(![\w.]+|\b(?:tensor|memref|vector|complex|tuple)<|\b(?:index|none|[su]?i\d+|b?f\d+\w*)\b)|[\w.]+"#).ok()
});

/// Finds the outermost types of a line, in order.
pub fn find(line: &str) -> Vec<&str> {
    let (mut found, mut at) = (Vec::new(), 0);
    while let Some(parts) = START.as_ref().and_then(|start| start.captures_at(line, at)) {
        at = parts.get_match().end();
        if let Some(opening) = parts.get(1) {
            let name = opening.as_str().trim_end_matches('<');
            at = opening.start() + name.len() + bracketed(&line[opening.start() + name.len()..]);
            found.push(&line[opening.start()..at]);
            at = at.max(opening.end());
        }
    }
    found
}

/// The length of the `<…>` that a text starts with.
fn bracketed(text: &str) -> usize {
    let mut depth = 0;
    let mut arrowless =
        text.bytes().enumerate().filter(|&(at, byte)| byte != b'>' || !text[..at].ends_with('-'));
    let closing = arrowless.find(|&(_, byte)| {
        depth += i32::from(byte == b'<') - i32::from(byte == b'>');
        depth <= 0
    });
    closing.filter(|_| text.starts_with('<')).map_or(0, |(at, _)| at + 1)
}

/// Puts a type in words, if it is one that passwalk knows.
pub fn explain(spelling: &str) -> Option<String> {
    let (name, inside) = spelling
        .strip_suffix('>')
        .and_then(|unclosed| unclosed.split_once('<'))
        .unwrap_or((spelling, ""));
    let Shaped { sizes, element, rest } = split_shaped(inside);
    let holds = || {
        let each = if sizes.iter().all(|&size| size == "1") { "" } else { "each " };
        format!("{}, {each}{}", shape(&sizes), explain(element).unwrap_or(element.into()))
    };
    Some(match name {
        "tensor" => {
            let encoding = if rest.is_empty() { String::new() } else { format!(" Its encoding is {rest}.") };
            format!("a tensor of {}. A tensor is a value: it never changes, and has no address.{encoding}", holds())
        }
        "memref" => format!("a buffer of {}. It is memory, which stores change. {}", holds(), layout(rest)),
        "vector" => format!("a vector of {}. They are worked on at once, as in a SIMD register.", holds()),
        "complex" => format!("a complex number whose two parts are each {}", explain(inside)?),
        "tuple" => "several values that are passed as one".into(),
        "index" => "an integer for sizes and positions, as wide as the target's addresses".into(),
        "none" => "nothing: it stands for an operand that is left out".into(),
        "i1" => "a truth value".into(),
        "bf16" => "a 16-bit float with the range of f32 and fewer digits".into(),
        "!torch.vtensor" => return explain(&TensorType::of_torch(spelling)?.to_string()),
        "!llvm.ptr" => "an address, which does not say what it points at".into(),
        "!llvm.struct" if inside.starts_with("(ptr, ptr, i64") => {
            "a memref taken apart: where it was allocated, where its data starts, an offset, its sizes and its strides".into()
        }
        "!llvm.struct" | "!llvm.array" => "a group of values, laid out in memory as C would".into(),
        "!tf_executor.control" => "a control edge: it carries no data, and only makes one island wait for another".into(),
        "!tf_type.resource" => "a handle to something with state, such as a variable or a table".into(),
        "!tf_type.variant" => "any object of TensorFlow's runtime, most often a list of tensors".into(),
        "!tf_type.string" => "a string of bytes".into(),
        _ if let Some(scheme) = Scheme::parse(spelling) => quantized(&scheme),
        _ if is_float(spelling) => format!("a {}-bit float", bits_of(spelling)?),
        _ if spelling.starts_with("ui") => format!("an unsigned {}-bit integer", bits_of(spelling)?),
        _ if spelling.starts_with("si") => format!("a signed {}-bit integer", bits_of(spelling)?),
        _ => format!("an integer of {} bits; the op decides whether it has a sign", bits_of(spelling)?),
    })
}

/// What stands between the brackets of a tensor, a memref or a vector.
struct Shaped<'a> {
    sizes: Vec<&'a str>,
    element: &'a str,
    /// The layout, the memory space or the encoding.
    rest: &'a str,
}

fn split_shaped(mut inside: &str) -> Shaped<'_> {
    let mut sizes = Vec::new();
    while inside.starts_with(|first: char| "?*[".contains(first) || first.is_ascii_digit())
        && let Some((size, rest)) = inside.split_once('x')
    {
        sizes.push(size);
        inside = rest;
    }
    let name = inside.find(['<', ',']).unwrap_or(inside.len());
    let (element, rest) = inside.split_at(name + bracketed(&inside[name..]));
    Shaped { sizes, element, rest: rest.trim_start_matches([',', ' ']) }
}

fn shape(sizes: &[&str]) -> String {
    let count: Option<u64> =
        sizes.iter().try_fold(1u64, |count, size| count.checked_mul(size.parse().ok()?));
    match (sizes, count) {
        (["*"], _) => "elements in a shape that is not known, not even its rank".into(),
        ([] | [_], Some(count)) => plural(count as usize, "element"),
        (_, Some(count)) => format!("{} = {count} elements", sizes.join(" × ")),
        _ if sizes.contains(&"?") => {
            format!("{} elements (? is known only when it runs)", sizes.join(" × "))
        }
        _ => format!(
            "{} elements (a size in brackets is times the machine's vector length)",
            sizes.join(" × ")
        ),
    }
}

fn layout(rest: &str) -> String {
    let is_layout = ["strided<", "affine_map<", "#map"].iter().any(|start| rest.starts_with(start));
    let name = rest.find(['<', ',']).unwrap_or(rest.len());
    let (layout, space) =
        rest.split_at(if is_layout { name + bracketed(&rest[name..]) } else { 0 });
    let place = match layout
        .strip_prefix("strided<[")
        .and_then(|strided| strided.trim_end_matches('>').split_once(']'))
    {
        Some((strides, offset)) => {
            let steps = strides
                .split(',')
                .zip('i'..)
                .map(|(stride, index)| format!("{}·{index}", stride.trim()));
            let offset = offset.split_once(':').map(|(_, value)| value.trim().to_owned());
            format!(
                "Element (i, j, …) is at position {}.",
                Vec::from_iter(offset.into_iter().chain(steps)).join(" + ")
            )
        }
        None if is_layout => format!("The map {layout} gives each element's position."),
        None => "Its rows lie one after another, with no gaps.".into(),
    };
    match space.trim_start_matches([',', ' ']) {
        "" => place,
        space => format!("{place} It is in memory space {space}."),
    }
}

fn quantized(scheme: &Scheme) -> String {
    let stored = &scheme.storage;
    let start = format!(
        "a real number stored as an integer q from {} to {}",
        stored.lowest, stored.highest
    );
    let Some([low, high]) = scheme.range().map(|range| range.map(figure)) else {
        return format!("{start}, with its scale kept elsewhere");
    };
    match (&scheme.grain, scheme.slot(0)) {
        (Grain::Tensor, (scale, zero)) => {
            let shifted = if zero == 0.0 {
                "q".into()
            } else {
                format!("(q {} {})", if zero < 0.0 { '+' } else { '−' }, zero.abs())
            };
            format!(
                "{start}, which stands for {} × {shifted} and so covers {low} to {high}",
                figure(scale)
            )
        }
        (grain, _) => format!(
            "{start}, with {} ({grain}) that together cover {low} to {high}",
            plural(scheme.scales.len(), "scale")
        ),
    }
}
