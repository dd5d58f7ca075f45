//! `omnitok._native`. It converts arguments, releases the GIL, calls the core once and converts
//! the result. The package wraps it, and `_native.pyi` gives its types.

mod errors;
mod ids;
mod text;
mod tokenizer;

/// The native backend of omnitok. It is private: use the `omnitok` package.
#[pyo3::pymodule]
mod _native {
    #[pymodule_export]
    use super::tokenizer::{Counter, Tokenizer};
}
