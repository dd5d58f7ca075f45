//! The ways in which a template ends early. Ours travel through minijinja as the source of its error.

use std::error::Error as _;
use std::fmt::Display;

use minijinja::{Error, ErrorKind};
use omnitok_error::Error as Cause;

use crate::print::quoted;

pub type Result<T> = std::result::Result<T, Error>;

/// A template chooses parts of its error messages, so their length is capped.
const MAX_MESSAGE_CHARS: usize = 2000;

/// Makes the error for what would be an exception in Python.
pub fn failure(reason: impl Display) -> Error {
    Error::new(ErrorKind::InvalidOperation, reason.to_string())
}

/// Makes the error for the template's own objection to a chat.
pub fn refusal(message: &str) -> Error {
    carry(Cause::Argument(format!("refuses these messages: {}", shown(message))))
}

/// Makes the error for what Jinja's sandbox forbids.
pub fn forbidden(action: impl Display) -> Error {
    carry(Cause::Format(format!("does what a template may not: it {action}")))
}

/// Makes the error for a feature that jinja2 has and this crate lacks.
pub fn unsupported(feature: impl Display) -> Error {
    carry(Cause::Unsupported(format!("uses {feature}, which omnitok does not support")))
}

/// Makes the error for a limit. `excess` completes "the chat template".
pub fn limit(excess: impl Display) -> Error {
    carry(Cause::Limit(excess.to_string()))
}

pub fn out_of_steps() -> Error {
    limit("runs for too long")
}

pub fn too_deep() -> Error {
    limit("nests too deeply")
}

pub fn carry(cause: Cause) -> Error {
    Error::from(ErrorKind::InvalidOperation).with_source(cause)
}

/// Turns minijinja's error into omnitok's, with a message that names the model.
pub fn explain(error: &Error, model: &str) -> Cause {
    let whose = format!("the chat template of {}", quoted(model));
    let advice = "pass another as chat_template";
    let mut sources = std::iter::successors(error.source(), |&source| source.source());
    let detail = error.detail().map_or_else(|| error.kind().to_string(), str::to_owned);
    let line = error.line().unwrap_or(1);
    match (sources.find_map(|source| source.downcast_ref()), error.kind()) {
        (Some(Cause::Argument(it)), _) => Cause::Argument(format!("{whose} {it}")),
        (Some(Cause::Format(it)), _) => Cause::Format(format!("{whose} {it}")),
        (Some(Cause::Unsupported(it)), _) => Cause::Unsupported(format!("{whose} {it}; {advice}")),
        (Some(Cause::Limit(it)), _) => Cause::Limit(format!("{whose} {it}; {advice}")),
        (Some(other), _) => other.clone(),
        (None, ErrorKind::OutOfFuel) => explain(&out_of_steps(), model),
        // minijinja has no kind for these two.
        _ if detail.contains("recursion limit") => explain(&too_deep(), model),
        _ if detail == "range has too many elements" => {
            explain(&limit("makes a range of more than 100,000 numbers"), model)
        }
        (None, ErrorKind::SyntaxError | ErrorKind::BadEscape) => {
            Cause::Format(format!("{whose} is not valid Jinja, at line {line}: {}", shown(&detail)))
        }
        (None, _) => Cause::Argument(format!(
            "{whose} fails on these messages, at line {line}: {}",
            shown(&detail)
        )),
    }
}

/// Quotes a template's text, so that it cannot drive the terminal that shows it.
fn shown(text: &str) -> String {
    quoted(&text.chars().take(MAX_MESSAGE_CHARS).collect::<String>())
}
