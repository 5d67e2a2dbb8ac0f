/// A model is hundreds of megabytes. This reuses such buffers, and asks for huge pages.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    passwalk::cli::main()
}
