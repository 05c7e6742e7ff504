//! Derny's one-pass compiler (internal).
