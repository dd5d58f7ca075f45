//! Turns a lack of memory into an error. In Rust a failed allocation ends the process, so a step
//! whose memory grows with its input first asks whether there is that much.

use std::hint::black_box;

use crate::{Error, Result};

/// A process that lacks less than this cannot go on in any case.
const SMALL_BYTES: usize = 1 << 20;

/// Fails unless so many bytes can be allocated now. `purpose` completes "no memory for".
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
