//! Compiled tokenizers on disk.
