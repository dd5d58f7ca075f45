//! The count that follows edits.

/// A text and its count.
pub struct Document;
