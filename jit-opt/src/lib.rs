//! Derny's optimizing compiler (internal).
