//! What users give the shell command and the Neovim plugin, read the same way for both.
//!
//! A [`Selector`] turns the paths that a user names into [`Input`]s, a [`Reader`] turns an input
//! into text, and [`count_files`] counts that text. [`instructions`] finds the files that coding
//! agents load.

mod amount;
mod count;
mod decode;
mod filter;
mod git;
mod ignore_files;
pub mod instructions;
mod pipe;
mod read;
mod select;
mod walk;

pub use amount::parse_amount;
pub use count::{CountOptions, FileCount, Model, count_files};
pub use decode::{Decode, Doubt};
pub use filter::Filter;
pub use read::{Input, NamedEncoding, ReadOptions, Reader};
pub use select::{Selection, Selector};

/// Says why a file could not be read, without the error's number.
fn cause(error: &std::io::Error) -> String {
    let message = error.to_string();
    message.split(" (os error").next().unwrap_or_default().to_owned()
}
