//! What users give the shell command and the Neovim plugin, read the same way for both: which
//! files a folder holds, the text of a file, and an amount such as `8k`.

mod amount;
mod filter;
mod git;
mod text;
mod walk;

pub use amount::parse_amount;
pub use filter::Filter;
pub use text::{FileText, read_text};
pub use walk::{Entry, Walk};

/// Why a file could not be read, without the error's number.
pub fn cause(error: &std::io::Error) -> String {
    let message = error.to_string();
    message.split(" (os error").next().unwrap_or_default().to_owned()
}
