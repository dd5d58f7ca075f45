//! Which tokens, and how many? The core of omnitok, shared by its Python and Lua bindings.
//!
//! Data flows one way: a name leads to a `source`, which gives an `engine` what it needs to
//! turn text into ids. [`Tokenizer`] is the one face of it all.
//!
//! ```
//! use omnitok::{LoadOptions, Options};
//!
//! let tokenizer = omnitok::from_pretrained("gpt-4o", &LoadOptions::default())?;
//! let encoding = tokenizer.encode("Hello, world!".into(), Options::default())?;
//! assert_eq!((encoding.tokens, encoding.num_chars), (vec![13225, 11, 2375, 0], 13));
//! # Ok::<(), omnitok::Error>(())
//! ```

mod budget;
mod decoder;
mod document;
mod engine;
mod error;
mod formats;
mod load;
mod parallel;
mod source;
mod store;
mod stream;
mod text;
mod tokenizer;

pub use budget::{Chunk, Keep, Sliceable};
pub use decoder::StreamDecoder;
pub use document::Document;
pub use error::{Error, Result};
pub use load::{LoadOptions, from_pretrained};
pub use stream::Stream;
pub use text::Text;
pub use tokenizer::{Encoding, Options, Tokenizer, Vocab};
