//! Which tokens, and how many? The core of omnitok, shared by its Python and Lua bindings.
//!
//! Data flows one way: `load` takes a name to files, `formats` turns those into a `spec` and a
//! [`ModelInfo`], and an `engine` built from the spec turns text into ids. A [`Tokenizer`] holds
//! the result. `tools/check_layers.py` says which module may use which.
//!
//! ```
//! use omnitok::LoadOptions;
//!
//! let tokenizer = omnitok::from_pretrained("gpt-4o", &LoadOptions::default())?;
//! let encoding = tokenizer.encode("Hello, world!".into(), tokenizer.options(None, false))?;
//! assert_eq!((encoding.tokens, encoding.num_chars), (vec![13225, 11, 2375, 0], 13));
//! # Ok::<(), omnitok::Error>(())
//! ```

mod budget;
mod cache;
mod chat;
mod chat_rows;
mod column;
mod document;
mod engine;
mod formats;
mod load;
mod markdown;
pub mod parallel;
mod request;
mod spec;
mod text;
mod tokenizer;

use omnitok_error as error;

pub use budget::{Chunk, Keep, TextFormat};
pub use chat::{Assembler, ChatBackend, ChatEncoding, ChatModel, ChatOptions, ChatToken, Chats};
pub use chat_rows::{ChatCounts, RowError};
pub use column::{Field, IdColumn, InputOptions, ModelInputs, Pad, Padding, Side, Truncation};
pub use document::{Buffer, Document, Position, Section, Unit};
pub use error::{Error, Result, interrupt, memory};
pub use formats::Overrides;
pub use load::LoadOptions;
pub use omnitok_catalog::CATALOG;
pub use omnitok_fetch::{FetchOptions, shown as shown_name};
pub use request::{
    Counter, Json, KeepHistory, Opened, PartKind, Patch, Request, RequestCount, RequestGroup,
    RequestOptions, RequestPart, Server, Shape, TrimOptions, Written,
};
pub use request::{PdfPage, set_pdf_reader};
pub use spec::{ChatInfo, Framing, ModelInfo, SpecialIds};
pub use text::{Sliceable, Text};
pub use tokenizer::{
    Encoding, Encodings, Options, Stream, StreamDecoder, Tokenizer, Vocab, from_memory,
    from_pretrained,
};
