//! A file of the cache, mapped into memory.

#![allow(unsafe_code)]

use std::fs::File;
use std::io;
use std::path::Path;

use memmap2::{Mmap, MmapOptions};

pub struct Mapped {
    map: Mmap,
    start: usize,
}

impl Mapped {
    pub(super) fn open(path: &Path) -> io::Result<Self> {
        let file = File::open(path)?;
        // SAFETY: the cache never changes a file once it has its name. It only replaces or
        // removes one, and neither affects a mapping.
        let map = unsafe { MmapOptions::new().populate().map(&file) }?;
        Ok(Self { map, start: 0 })
    }

    pub(super) fn skip(self, byte_count: usize) -> Self {
        Self { start: self.start + byte_count, ..self }
    }
}

impl AsRef<[u8]> for Mapped {
    fn as_ref(&self) -> &[u8] {
        &self.map[self.start..]
    }
}
