//! From pieces to ids, over flat tables. This crate knows no vocabulary and no file format.
//!
//! A [`Model`] is compiled once into a block of bytes, which [`Bpe`] then uses in place: from
//! the heap, from a mapped file or from the executable. Text arrives already split into pieces.
//! A [`TrieModel`] puts WordPiece or Unigram behind the same tables and caches, and a
//! [`TilingModel`] does so for Claude.
//!
//! ```
//! use omnitok_model::{Bpe, Model};
//!
//! let tokens = ["a", "b", "ab", "abb"].map(|token| token.as_bytes().to_vec());
//! let bpe = Bpe::new(Model::from_ranks(tokens.to_vec()).compile()?)?;
//! let mut ids = Vec::new();
//! bpe.with_encoder(|encoder| encoder.encode("abbaab", &[0, 4, 6], &mut ids))?;
//! assert_eq!(ids, [3, 0, 2]);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod arena;
#[cfg(target_arch = "x86_64")]
mod avx512;
mod bpe;
mod cache;
mod compile;
mod encoder;
mod hardware;
mod hash;
mod key;
mod merge;
mod model;
mod packed;
mod perfect_hash;
mod pool;
mod tables;
#[cfg(test)]
mod tests;
mod tiling;
mod trie;
mod whole_char;

pub use bpe::{Bpe, Normalizer};
pub use encoder::Encoder;
pub use hardware::{Pages, prefetch};
pub use model::{Alphabet, Error, MAX_TOKENS, Merges, Model};
pub use pool::Pool;
pub use tables::Compiled;
pub use tiling::TilingModel;
pub use trie::{Division, TrieModel};
