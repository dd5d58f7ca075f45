//! Splits text into pieces as the regexes of common tokenizers do, without a regex engine.
//!
//! `plain` matches one piece at a time and reads like the regexes. `masks` finds the pieces of
//! 64 characters at once, and leaves to `plain` whatever it cannot be sure of. No pattern looks
//! behind, so either can take over wherever a piece starts.
//!
//! ```
//! use omnitok_split::{Pattern, Pieces};
//!
//! let mut pieces = Pieces::new(Pattern::O200k, "We're 1234!");
//! assert_eq!(pieces.next_batch(), Some(&[0, 5, 6, 9, 10, 11][..]));
//! assert_eq!(pieces.next_batch(), None);
//! ```

mod block;
mod class;
pub mod claude;
mod masks;
mod pattern;
mod pieces;
mod plain;
#[cfg(test)]
mod tests;
mod vector;

pub use class::Class;
pub use pattern::Pattern;
pub use pieces::Pieces;
#[cfg(target_arch = "x86_64")]
pub use vector::Avx512;
pub use vector::simd_is_on;
