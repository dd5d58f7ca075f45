//! Turns a lack of memory into an error. In Rust a failed allocation ends the process, so a step
//! whose memory grows with its input first asks whether there is that much.

use std::hint::black_box;

use crate::{Error, Result};

/// Smaller sizes are not checked, since a process without this much memory cannot go on anyway.
const SMALL_BYTES: usize = 1 << 20;

/// Fails unless `byte_count` bytes can be allocated now. `purpose` completes the message "no memory
/// for".
#[inline]
pub fn ensure(byte_count: usize, purpose: &'static str) -> Result<()> {
    if byte_count < SMALL_BYTES {
        return Ok(());
    }
    let mut trial = Vec::<u8>::new();
    trial.try_reserve_exact(byte_count).map_err(|_| Error::Memory(purpose))?;
    black_box(trial);
    Ok(())
}

/// Makes room for more items, or fails.
#[inline]
pub fn reserve<T>(items: &mut Vec<T>, additional: usize, purpose: &'static str) -> Result<()> {
    items.try_reserve(additional).map_err(|_| Error::Memory(purpose))
}
