//! Turns a model's names into identifiers that C and C++ accept.

use rustc_hash::FxHashSet;

/// The keywords of both languages, and the lowercase macros of compilers and standard headers.
const RESERVED: &str = "alignas alignof and and_eq asm assert auto bitand bitor bool break case catch \
    char class co_await co_return co_yield compl complex concept const const_cast consteval constexpr \
    constinit continue decltype default delete do double dynamic_cast else enum errno explicit export \
    extern false float for friend goto i386 if imaginary inline int linux long math_errhandling mips \
    mutable namespace new noexcept noreturn not not_eq nullptr operator or or_eq pixel powerpc private \
    protected public register reinterpret_cast requires restrict return short signed sizeof sparc static \
    static_assert static_cast stderr stdin stdout struct sun switch template this thread_local throw true \
    try typedef typeid typename typeof typeof_unqual union unix unsigned using vector virtual void \
    volatile wchar_t while xor xor_eq";

/// The identifiers of one parameter list or one struct.
#[derive(Default)]
pub struct Scope(FxHashSet<String>);

impl Scope {
    /// An identifier like the name that is not yet in use. `fallback` is for a name with no letters.
    pub fn add(&mut self, name: &str, fallback: &str) -> String {
        let words =
            name.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
        let mut base = Vec::from_iter(words).join("_");
        if base.is_empty() {
            base = fallback.into();
        } else if base.starts_with(|c: char| c.is_ascii_digit()) {
            base = format!("{}_{base}", fallback.trim_end_matches(|c: char| c.is_ascii_digit()));
        }
        // A name in capitals may be a macro, as `EOF` and `I` are.
        if !base.contains(|c: char| c.is_ascii_lowercase()) {
            base.make_ascii_lowercase();
        }
        let is_type =
            base.ends_with("_t") || base.starts_with("memref_") || base.starts_with("mlir_ciface_");
        if is_type || RESERVED.split(' ').any(|word| word == base) {
            base.push('_');
        }
        let (mut identifier, mut count) = (base.clone(), 1);
        while !self.0.insert(identifier.clone()) {
            count += 1;
            identifier = format!("{}_{count}", base.trim_end_matches('_'));
        }
        identifier
    }
}
