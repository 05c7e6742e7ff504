//! Derny's class-file parser and bytecode analyses (internal).
