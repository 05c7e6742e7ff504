//! The `derny` binary.

fn main() -> std::process::ExitCode {
    derny::main()
}
