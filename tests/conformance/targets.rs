//! Runs code for other CPUs under qemu-user, called from C that GCC has compiled for them.

#[path = "../c_caller/mod.rs"]
mod c_caller;

fn check(triple: &str, emulator: &str) {
    for flags in ["", "--recipe cpu --no-lower -O0"] {
        let flags = format!("{flags} --target {triple}");
        c_caller::check(&flags, &format!("{triple}-gcc"), Some(emulator));
    }
}

#[test]
fn c_can_call_code_for_32_bit_arm() {
    check("arm-linux-gnueabihf", "qemu-arm");
}

#[test]
fn c_can_call_code_for_risc_v() {
    check("riscv64-linux-gnu", "qemu-riscv64");
}

#[test]
fn c_can_call_code_for_32_bit_x86() {
    check("i686-linux-gnu", "qemu-i386");
}
