//! The functions that LLVM calls where a CPU lacks an instruction, written in LLVM IR.
//!
//! A C compiler brings these in its runtime library, but an older one lacks some, and a shared
//! library that LLD links has none. So the code gets private copies of those that it calls.

use std::collections::BTreeMap;

use object::{Object, ObjectSymbol};

/// The routines that have been defined so far, by name.
#[derive(Default)]
pub struct Runtime(BTreeMap<String, String>);

#[derive(Clone, Copy)]
struct Float {
    name: &'static str,
    bits: u32,
    fraction: u32,
}

const BFLOAT: Float = Float { name: "bfloat", bits: 16, fraction: 7 };
const HALF: Float = Float { name: "half", bits: 16, fraction: 10 };
const SINGLE: Float = Float { name: "float", bits: 32, fraction: 23 };
const DOUBLE: Float = Float { name: "double", bits: 64, fraction: 52 };

/// A function of `%a`, and perhaps `%b`, that returns `%out`.
struct Routine {
    inputs: Vec<String>,
    result: String,
    body: String,
}

/// What an object calls and does not define. `None` for a format that cannot be read here.
pub fn undefined_symbols(bytes: &[u8]) -> Option<Vec<String>> {
    let file = object::File::parse(bytes).ok()?;
    let prefix = if file.format() == object::BinaryFormat::MachO { "_" } else { "" };
    let names = file.symbols().filter(ObjectSymbol::is_undefined).flat_map(|symbol| symbol.name());
    let from_linker = ["", "_GLOBAL_OFFSET_TABLE_", ".TOC.", "_gp_disp", "_fltused"];
    let mut names: Vec<String> = names
        .filter(|name| !from_linker.contains(name))
        .map(|name| name.strip_prefix(prefix).unwrap_or(name).into())
        .collect();
    names.sort();
    Some(names)
}

impl Runtime {
    /// Defines those of the functions that it knows, and returns whether any is new.
    pub fn provide(&mut self, names: &[String], triple: &str) -> bool {
        let count = self.0.len();
        // The code generator takes them for external ones. On some targets, such as PowerPC, a
        // call of that kind cannot reach an internal function.
        let linkage =
            match is_one_of(triple, &["x86_64", "i686", "arm", "thumb", "aarch64", "riscv"]) {
                true => "internal",
                false => "weak hidden",
            };
        for name in names.iter().filter(|name| !is_for_halves(name) || knows_halves(triple)) {
            let Some(Routine { inputs, result, body }) = routine(name) else { continue };
            // Arm's own routines take floats in integer registers, on hard-float systems too.
            let is_arm = name.starts_with("__aeabi_") || name.starts_with("__gnu_");
            let convention = if is_arm { "arm_aapcscc " } else { "" };
            let inputs = inputs.iter().zip(["%a", "%b"]).map(|(ty, name)| format!("{ty} {name}"));
            let inputs = Vec::from_iter(inputs).join(", ");
            let definition = format!(
                "define {linkage} {convention}{result} @{name}({inputs}) nounwind {{
                 start:\n{body}\nret {result} %out\n}}\n"
            );
            self.0.insert(name.clone(), definition);
        }
        self.0.len() > count
    }

    pub fn llvm_ir(&self) -> String {
        self.0.values().map(String::as_str).collect()
    }
}

fn is_for_halves(name: &str) -> bool {
    ["hf", "bf", "2h", "h2"].iter().any(|part| name.contains(part))
}

/// Whether LLVM passes 16-bit floats to these routines as it passes a `half` to any function.
/// Apple's x86 does not.
fn knows_halves(triple: &str) -> bool {
    let is_x86 = is_one_of(triple, &["x86_64", "i386", "i686"]) && !triple.contains("apple");
    is_x86 || is_one_of(triple, &["arm", "thumb", "aarch64", "riscv", "powerpc"])
}

fn is_one_of(triple: &str, architectures: &[&str]) -> bool {
    architectures.iter().any(|architecture| triple.starts_with(architecture))
}

fn routine(name: &str) -> Option<Routine> {
    use Division::{Both, Quotient, Remainder};
    Some(match name.strip_prefix("__").unwrap_or(name) {
        "roundevenf" => round_to_even(SINGLE),
        "roundeven" => round_to_even(DOUBLE),
        "truncsfbf2" => narrow(SINGLE, BFLOAT),
        "truncdfbf2" => narrow(DOUBLE, BFLOAT),
        "truncsfhf2" | "gnu_f2h_ieee" | "aeabi_f2h" => narrow(SINGLE, HALF),
        "truncdfhf2" | "aeabi_d2h" => narrow(DOUBLE, HALF),
        "extendhfsf2" | "gnu_h2f_ieee" | "aeabi_h2f" => widen_half(SINGLE),
        "extendhfdf2" => widen_half(DOUBLE),
        "powisf2" => power(SINGLE),
        "powidf2" => power(DOUBLE),
        "divsi3" | "aeabi_idiv" => divide(32, true, Quotient),
        "udivsi3" | "aeabi_uidiv" => divide(32, false, Quotient),
        "modsi3" => divide(32, true, Remainder),
        "umodsi3" => divide(32, false, Remainder),
        "aeabi_idivmod" => divide(32, true, Both),
        "aeabi_uidivmod" => divide(32, false, Both),
        "divdi3" => divide(64, true, Quotient),
        "udivdi3" => divide(64, false, Quotient),
        "moddi3" => divide(64, true, Remainder),
        "umoddi3" => divide(64, false, Remainder),
        "aeabi_ldivmod" => divide(64, true, Both),
        "aeabi_uldivmod" => divide(64, false, Both),
        "floatdisf" | "aeabi_l2f" => long_to_float(true, SINGLE),
        "floatdidf" | "aeabi_l2d" => long_to_float(true, DOUBLE),
        "floatundisf" | "aeabi_ul2f" => long_to_float(false, SINGLE),
        "floatundidf" | "aeabi_ul2d" => long_to_float(false, DOUBLE),
        "fixsfdi" | "fixunssfdi" | "aeabi_f2lz" | "aeabi_f2ulz" => float_to_long(SINGLE),
        "fixdfdi" | "fixunsdfdi" | "aeabi_d2lz" | "aeabi_d2ulz" => float_to_long(DOUBLE),
        _ => return None,
    })
}

impl Float {
    fn bias(self) -> u64 {
        (1 << (self.bits - self.fraction - 2)) - 1
    }

    fn infinity(self) -> u64 {
        (2 * self.bias() + 1) << self.fraction
    }

    /// The instruction that converts another float to this one.
    fn cast_from(self, other: Self) -> &'static str {
        match self.bits.cmp(&other.bits) {
            std::cmp::Ordering::Less => "fptrunc",
            std::cmp::Ordering::Equal => "bitcast",
            std::cmp::Ordering::Greater => "fpext",
        }
    }
}

/// Rounds to the nearest, and ties to even. A carry out of the fraction raises the exponent.
fn narrow(from: Float, to: Float) -> Routine {
    let int = format!("i{}", from.bits);
    let (rebias, dropped) = (from.bias() - to.bias(), from.fraction - to.fraction);
    let body = format!(
        "%bits = bitcast {from_name} %a to {int}
         %magnitude = and {int} %bits, {magnitude_mask}
         %field = lshr {int} %magnitude, {fraction}
         %exponent = call {int} @llvm.umax.{int}({int} %field, {int} 1)
         %lowered = call {int} @llvm.umin.{int}({int} %exponent, {int} {least_normal})
         %steps = sub {int} %lowered, 1
         %excess = shl {int} %steps, {fraction}
         %value = sub {int} %magnitude, %excess
         %far = sub {int} {far}, %lowered
         %shift = call {int} @llvm.umin.{int}({int} %far, {int} {all})
         %kept = lshr {int} %value, %shift
         %odd = and {int} %kept, 1
         %unit = shl {int} 1, %shift
         %half_unit = lshr {int} %unit, 1
         %below_half = sub {int} %half_unit, 1
         %nudge = add {int} %below_half, %odd
         %nudged = add {int} %value, %nudge
         %rounded = lshr {int} %nudged, %shift
         %capped = call {int} @llvm.umin.{int}({int} %rounded, {int} {infinity})
         %is_nan = icmp ugt {int} %magnitude, {from_infinity}
         %unsigned = select i1 %is_nan, {int} {nan}, {int} %capped
         %top = lshr {int} %bits, {to_top}
         %sign = and {int} %top, 32768
         %signed = or {int} %unsigned, %sign
         %short = trunc {int} %signed to i16
         %out = bitcast i16 %short to half",
        from_name = from.name,
        magnitude_mask = (1u64 << (from.bits - 1)) - 1,
        fraction = from.fraction,
        least_normal = rebias + 1,
        far = u64::from(dropped) + rebias + 1,
        all = from.fraction + 2,
        infinity = to.infinity(),
        from_infinity = from.infinity(),
        nan = to.infinity() | 1 << (to.fraction - 1),
        to_top = from.bits - 16,
    );
    // Some targets return a `bfloat` widened to a float, where their caller expects 16 bits.
    Routine { inputs: vec![from.name.into()], result: HALF.name.into(), body }
}

/// Moves the fields into a float's. A subnormal half is shifted until it has a leading one.
fn widen_half(to: Float) -> Routine {
    let body = format!(
        "%short = bitcast half %a to i16
         %bits = zext i16 %short to i32
         %magnitude = and i32 %bits, 32767
         %zeros = call i32 @llvm.ctlz.i32(i32 %magnitude, i1 false)
         %missing = call i32 @llvm.usub.sat.i32(i32 %zeros, i32 21)
         %shift = add i32 %missing, 13
         %moved = shl i32 %magnitude, %shift
         %is_special = icmp uge i32 %magnitude, 31744
         %finite_rebias = sub i32 112, %missing
         %rebias = select i1 %is_special, i32 224, i32 %finite_rebias
         %exponent = shl i32 %rebias, 23
         %nonzero = add i32 %moved, %exponent
         %is_zero = icmp eq i32 %magnitude, 0
         %unsigned = select i1 %is_zero, i32 0, i32 %nonzero
         %low_sign = and i32 %bits, 32768
         %sign = shl i32 %low_sign, 16
         %signed = or i32 %unsigned, %sign
         %single = bitcast i32 %signed to float
         %out = {} float %single to {}",
        to.cast_from(SINGLE),
        to.name
    );
    Routine { inputs: vec![HALF.name.into()], result: to.name.into(), body }
}

/// Only a recent libm has this. `nearbyint` does the same in the default rounding mode.
fn round_to_even(Float { name: float, bits, .. }: Float) -> Routine {
    let body = format!("%out = call {float} @llvm.nearbyint.f{bits}({float} %a)");
    Routine { inputs: vec![float.into()], result: float.into(), body }
}

/// Squares and multiplies.
fn power(Float { name: float, .. }: Float) -> Routine {
    let body = format!(
        "%count = call i32 @llvm.abs.i32(i32 %b, i1 false)
         br label %loop
         loop:
         %left = phi i32 [%count, %start], [%rest, %loop]
         %base = phi {float} [%a, %start], [%square, %loop]
         %product = phi {float} [1.0, %start], [%next, %loop]
         %is_odd = trunc i32 %left to i1
         %times = fmul {float} %product, %base
         %next = select i1 %is_odd, {float} %times, {float} %product
         %square = fmul {float} %base, %base
         %rest = lshr i32 %left, 1
         %is_done = icmp eq i32 %rest, 0
         br i1 %is_done, label %done, label %loop
         done:
         %inverse = fdiv {float} 1.0, %next
         %is_negative = icmp slt i32 %b, 0
         %out = select i1 %is_negative, {float} %inverse, {float} %next"
    );
    Routine { inputs: vec![float.into(), "i32".into()], result: float.into(), body }
}

enum Division {
    Quotient,
    Remainder,
    Both,
}

/// Long division of the magnitudes. The divisor is doubled as far as it fits, then halved again.
fn divide(bits: u32, is_signed: bool, wanted: Division) -> Routine {
    let int = format!("i{bits}");
    let pair = format!("{{{int}, {int}}}");
    let (result, ending) = match wanted {
        Division::Quotient => (int.clone(), format!("%out = add {int} %quotient, 0")),
        Division::Remainder => (int.clone(), format!("%out = add {int} %remainder, 0")),
        Division::Both => (
            pair.clone(),
            format!(
                "%first = insertvalue {pair} poison, {int} %quotient, 0
                 %out = insertvalue {pair} %first, {int} %remainder, 1"
            ),
        ),
    };
    let sign = |value| match is_signed {
        true => format!("ashr {int} {value}, {}", bits - 1),
        false => format!("and {int} {value}, 0"),
    };
    let body = format!(
        "%a_sign = {a_sign}
         %b_sign = {b_sign}
         %a_flipped = xor {int} %a, %a_sign
         %b_flipped = xor {int} %b, %b_sign
         %dividend = sub {int} %a_flipped, %a_sign
         %divisor = sub {int} %b_flipped, %b_sign
         %limit = lshr {int} %dividend, 1
         br label %grow
         grow:
         %multiple = phi {int} [%divisor, %start], [%doubled, %grow]
         %steps = phi i32 [0, %start], [%more_steps, %grow]
         %doubled = shl {int} %multiple, 1
         %more_steps = add i32 %steps, 1
         %less = sub {int} %multiple, 1
         %can_double = icmp ult {int} %less, %limit
         br i1 %can_double, label %grow, label %subtract
         subtract:
         %part = phi {int} [%multiple, %grow], [%halved, %subtract]
         %left = phi i32 [%steps, %grow], [%fewer, %subtract]
         %rest = phi {int} [%dividend, %grow], [%new_rest, %subtract]
         %digits = phi {int} [0, %grow], [%new_digits, %subtract]
         %fits = icmp uge {int} %rest, %part
         %reduced = sub {int} %rest, %part
         %new_rest = select i1 %fits, {int} %reduced, {int} %rest
         %digit = zext i1 %fits to {int}
         %shifted = shl {int} %digits, 1
         %new_digits = or {int} %shifted, %digit
         %halved = lshr {int} %part, 1
         %fewer = sub i32 %left, 1
         %is_done = icmp eq i32 %left, 0
         br i1 %is_done, label %done, label %subtract
         done:
         %sign = xor {int} %a_sign, %b_sign
         %flipped_digits = xor {int} %new_digits, %sign
         %quotient = sub {int} %flipped_digits, %sign
         %flipped_rest = xor {int} %new_rest, %a_sign
         %remainder = sub {int} %flipped_rest, %a_sign
         {ending}",
        a_sign = sign("%a"),
        b_sign = sign("%b"),
    );
    Routine { inputs: vec![int.clone(), int], result, body }
}

/// Adds the two halves as doubles. So that a float is rounded only once, the bits that a double
/// would drop are first gathered into one.
fn long_to_float(is_signed: bool, to: Float) -> Routine {
    let body = format!(
        "%upper = lshr i64 %a, 32
         %high = trunc i64 %upper to i32
         %low = trunc i64 %a to i32
         %centered = add i32 %high, {center}
         %is_long = icmp uge i32 %centered, {exact}
         %is_gathered = and i1 %is_long, {is_single}
         %tail = and i32 %low, 2047
         %carry = add i32 %tail, 2047
         %marked = or i32 %low, %carry
         %gathered = and i32 %marked, -2048
         %kept = select i1 %is_gathered, i32 %gathered, i32 %low
         %high_part = {convert} i32 %high to double
         %low_part = uitofp i32 %kept to double
         %scaled = fmul double %high_part, 4294967296.0
         %sum = fadd double %scaled, %low_part
         %out = {cast} double %sum to {float}",
        center = u32::from(is_signed) << 21,
        exact = 1 << (21 + u32::from(is_signed)),
        is_single = to.bits == 32,
        convert = if is_signed { "sitofp" } else { "uitofp" },
        cast = to.cast_from(DOUBLE),
        float = to.name,
    );
    Routine { inputs: vec!["i64".into()], result: to.name.into(), body }
}

/// Converts the magnitude in two halves, which serves signed and unsigned results alike.
fn float_to_long(from: Float) -> Routine {
    let body = format!(
        "%wide = {} {} %a to double
         %magnitude = call double @llvm.fabs.f64(double %wide)
         %upper = fdiv double %magnitude, 4294967296.0
         %high = fptoui double %upper to i32
         %whole = uitofp i32 %high to double
         %taken = fmul double %whole, 4294967296.0
         %lower = fsub double %magnitude, %taken
         %low = fptoui double %lower to i32
         %long_high = zext i32 %high to i64
         %long_low = zext i32 %low to i64
         %shifted = shl i64 %long_high, 32
         %unsigned = or i64 %shifted, %long_low
         %negated = sub i64 0, %unsigned
         %is_negative = fcmp olt double %wide, 0.0
         %out = select i1 %is_negative, i64 %negated, i64 %unsigned",
        DOUBLE.cast_from(from),
        from.name
    );
    Routine { inputs: vec![from.name.into()], result: "i64".into(), body }
}
