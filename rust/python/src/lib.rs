//! `omnitok._native`. It converts arguments, releases the GIL, calls the core once and converts
//! the result. The package wraps it, and `_native.pyi` gives its types.

mod buffer;
mod capsules;
mod catalog;
mod chat;
mod chat_callbacks;
mod chat_rows;
mod column;
mod decoder;
mod document;
mod encoding;
mod errors;
mod ids;
mod info;
mod input;
mod inputs;
mod instructions;
mod lists;
mod load;
mod lock;
mod pdf;
mod request;
mod rows;
mod strings;
mod surrogates;
mod text;
mod tokenizer;
mod trim;
mod utf8;
mod vocab;

/// The native backend of omnitok. It is private: use the `omnitok` package.
#[pyo3::pymodule]
mod _native {
    #[pymodule_export]
    use super::buffer::Buffer;
    #[pymodule_export]
    use super::catalog::{catalog_entry, catalog_model, catalog_names};
    #[pymodule_export]
    use super::chat::Chats;
    #[pymodule_export]
    use super::chat_rows::{chat_fingerprint, count_chats, encode_chats};
    #[pymodule_export]
    use super::column::{CountColumn, IdColumn, count_column, encode_column};
    #[pymodule_export]
    use super::{
        decoder::StreamDecoder, document::Document, info::ModelInfo, info::companion_files,
        info::shown_name, load::load, request::Parts, request::Request, tokenizer::Counter,
        tokenizer::Tokenizer, vocab::Vocab,
    };
    #[pymodule_export]
    use super::{inputs::Rows, inputs::model_inputs, load::load_from_memory};

    #[pymodule_export]
    use super::encoding::{BaseTokenizer, Encoding};
    #[pymodule_export]
    use super::input::{Files, Reader, last_cut, parse_amount};
    #[pymodule_export]
    use super::instructions::count_instructions;

    #[pymodule_export]
    use super::request::{request_groups, request_shape};

    #[pymodule_init]
    fn init(module: &pyo3::Bound<pyo3::types::PyModule>) -> pyo3::PyResult<()> {
        omnitok::set_pdf_reader(crate::pdf::read);
        crate::lock::count_forks(module.py())?;
        crate::lists::Layout::detect(module.py())?;
        crate::strings::detect(module.py())
    }
}
