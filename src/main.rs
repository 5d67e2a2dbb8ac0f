fn main() -> std::process::ExitCode {
    passwalk::cli::main()
}
