//! The one error type. A variant is something that a caller would handle differently; its
//! message names the input, what was wrong with it and what to try.
//!
//! Two errors can strike any long job, and have a module each: [`interrupt`] and [`memory`].

pub mod interrupt;
pub mod memory;

/// What can go wrong while loading or using a tokenizer.
#[derive(Debug, Clone, thiserror::Error)]
pub enum Error {
    /// No model goes by this name.
    #[error("{0}")]
    ModelNotFound(String),
    /// The request is understood, but omnitok cannot answer it exactly.
    #[error("{0}")]
    Unsupported(String),
    /// A model's files could not be fetched.
    #[error("{0}")]
    Download(String),
    /// An argument has a value that makes no sense.
    #[error("{0}")]
    Argument(String),
    /// A value in a request is of the wrong type.
    #[error("{0}")]
    Type(String),
    /// The input is past a stated limit.
    #[error("{0}")]
    Limit(String),
    /// The system has no memory for the job.
    #[error("there is no memory for {0}; free some, or give the input in parts")]
    Memory(&'static str),
    /// The user asked to stop; see [`interrupt`].
    #[error("it was interrupted")]
    Interrupted,
    /// A tokenizer's files are not what they should be.
    #[error("{0}")]
    Format(String),
    /// An id that the vocabulary does not have.
    #[error("{model} has no token with id {id}; decode with the model that made these ids")]
    UnknownId {
        /// The id as the caller wrote it, which need not fit any integer type.
        id: String,
        /// The tokenizer's name.
        model: String,
    },
}

/// A result with omnitok's [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;
