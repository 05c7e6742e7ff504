//! The `derny` binary.
fn main() {}
