//! What clang assumes for a triple. LLVM alone assumes the least, such as no floating-point unit.

#[derive(Debug, Default)]
pub struct TargetDefaults {
    pub triple: String,
    pub cpu: &'static str,
    pub features: &'static str,
    /// Empty where LLVM derives the right one from the triple and the CPU.
    pub abi: &'static str,
}

impl TargetDefaults {
    /// `triple` is in LLVM's normal form. A CPU that the user has chosen brings its own features.
    pub fn of(triple: &str, chosen_cpu: Option<&str>) -> Self {
        let (arch, system) = triple.split_once('-').unwrap_or((triple, ""));
        if (arch.starts_with("arm") && !arch.starts_with("arm64")) || arch.starts_with("thumb") {
            return Self::of_arm(arch, system, chosen_cpu);
        }
        let is_bare = system.split('-').all(|part| ["", "unknown", "none", "elf"].contains(&part));
        let (is_apple, is_android) = (system.starts_with("apple"), system.contains("android"));
        let is_mac = system.contains("macos") || system.contains("darwin");
        let (cpu, features, abi) = match arch {
            "riscv32" if is_bare => ("generic-rv32", "+m,+a,+c", ""),
            "riscv64" if is_bare => ("generic-rv64", "+m,+a,+c", ""),
            "riscv32" => ("generic-rv32", "+m,+a,+f,+d,+c", "ilp32d"),
            "riscv64" if is_android => ("generic-rv64", "+m,+a,+f,+d,+c,+b,+v", "lp64d"),
            "riscv64" => ("generic-rv64", "+m,+a,+f,+d,+c", "lp64d"),
            "x86_64" if is_apple => ("core2", "", ""),
            "x86_64" if is_android => ("x86-64", "+sse4.2,+popcnt,+cx16", ""),
            "x86_64" => ("x86-64", "", ""),
            "i386" | "i686" if is_android => ("i686", "+ssse3", ""),
            "i386" | "i686" => ("i686", "", ""),
            "aarch64" | "arm64" if is_mac => ("apple-m1", "", ""),
            "aarch64" | "arm64" if is_apple => ("apple-a7", "", ""),
            // The older kind of call needs memory that can be both written and run.
            "powerpc" if !is_bare => ("ppc", "+secure-plt", ""),
            "powerpc64" => ("ppc64", "", ""),
            "powerpc64le" => ("ppc64le", "", ""),
            "s390x" => ("z196", "", ""),
            "mips" | "mipsel" => ("mips32r2", "+fpxx,+nooddspreg", ""),
            "mips64" | "mips64el" => ("mips64r2", "", ""),
            "loongarch64" => ("loongarch64", "+f,+d,+lsx,+ual", "lp64d"),
            "hexagon" => ("hexagonv68", "", ""),
            _ => ("", "", ""),
        };
        // Of the CPUs for a system, only a RISC-V one says by itself whether it has floats.
        let is_chosen = chosen_cpu.is_some_and(|cpu| !cpu.starts_with("generic"));
        let (features, abi) = match is_chosen && arch.starts_with("riscv") {
            true => ("", ""),
            false => (features, abi),
        };
        Self { triple: triple.into(), cpu, features, abi }
    }

    fn of_arm(arch: &str, system: &str, chosen_cpu: Option<&str>) -> Self {
        let chosen_cpu = chosen_cpu.filter(|&cpu| cpu != "generic");
        let is_hard = system.ends_with("hf");
        let (mut mode, version) = arch.split_at(if arch.starts_with("arm") { 3 } else { 5 });
        let (order, version) = version.split_at(if version.starts_with("eb") { 2 } else { 0 });
        let version = match version {
            "" if chosen_cpu.is_some() => "",
            "" if is_hard || system.contains("android") => "v7",
            "" => "v5te",
            version => version,
        };
        // The microcontrollers have only the Thumb instructions.
        if version.contains('m') || chosen_cpu.is_some_and(|cpu| cpu.starts_with("cortex-m")) {
            mode = "thumb";
        }
        let (cpu, unit) = match version {
            "v6m" => ("cortex-m0", "+strict-align"),
            "v7m" => ("cortex-m3", ""),
            "v7em" => ("cortex-m4", ""),
            "v8m.main" => ("", "+fp-armv8d16"),
            "v8.1m.main" => ("", "+fp-armv8d16sp,+fullfp16"),
            _ if version.starts_with("v7") => ("", "+vfp3d16,-d32,-neon"),
            _ if version.starts_with("v8") || version.starts_with("v9") => ("", "+fp-armv8,+neon"),
            _ => ("", "+vfp2,+strict-align"),
        };
        let has_own_rules = ["apple", "windows", "android"].iter().any(|os| system.contains(os));
        let features = match (is_hard, chosen_cpu) {
            _ if has_own_rules => "",
            (true, None) => unit,
            (true, Some(_)) => "",
            (false, _) if unit.contains("strict") => "+soft-float,+strict-align",
            (false, _) => "+soft-float",
        };
        Self { triple: format!("{mode}{order}{version}-{system}"), cpu, features, abi: "" }
    }
}
