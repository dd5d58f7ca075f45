//! Where an engine puts its tokens.

use omnitok_model::Encoder;

use crate::error::{Error, Result, interrupt, memory};

/// The longest piece. Merging it takes about ten times as much memory.
pub const MAX_PIECE_BYTES: usize = 128 << 20;

/// The most memory that encoding takes for each byte of a long piece.
const MEMORY_PER_BYTE: usize = 24;

/// The most text in a usual batch of pieces. The sink reserves room for a batch before it knows the
/// number of ids.
const BATCH_BYTES: usize = 32 << 10;

/// The encoder writes a few values past the last id.
const SLACK: usize = 64;

const IDS: &str = "the text's ids";

/// The ids so far, or only how many there are.
pub enum TokenSink {
    Count(usize),
    Ids(Vec<u32>),
}

impl TokenSink {
    /// A sink for ids. It reserves room for the ids of a usual text of this length, if that much
    /// memory is free.
    #[inline]
    pub fn for_ids(byte_count: usize) -> Self {
        let mut ids = Vec::new();
        let _ = ids.try_reserve_exact(byte_count / 3 + byte_count.min(BATCH_BYTES) + SLACK);
        Self::Ids(ids)
    }

    pub fn push(&mut self, id: u32) -> Result<()> {
        self.extend(&[id])
    }

    #[inline]
    pub fn extend(&mut self, more: &[u32]) -> Result<()> {
        match self {
            Self::Count(count) => *count += more.len(),
            Self::Ids(ids) => {
                memory::reserve(ids, more.len(), IDS)?;
                ids.extend_from_slice(more);
            }
        }
        Ok(())
    }

    /// An empty sink of the same kind.
    pub fn another(&self) -> Self {
        match self {
            Self::Count(_) => Self::Count(0),
            Self::Ids(_) => Self::Ids(Vec::new()),
        }
    }

    /// Adds what [`another`](Self::another) has gathered.
    pub fn append(&mut self, other: Self) -> Result<()> {
        if let Self::Count(count) = self {
            *count += other.count();
        }
        self.extend(&other.into_ids())
    }

    pub fn add_pieces(
        &mut self,
        encoder: &mut Encoder,
        text: &str,
        bounds: &[usize],
    ) -> Result<()> {
        check_pieces(bounds)?;
        match self {
            Self::Count(count) => *count += encoder.count(text, bounds),
            Self::Ids(ids) => {
                memory::reserve(ids, bounds[bounds.len() - 1] - bounds[0] + SLACK, IDS)?;
                encoder.encode(text, bounds, ids);
            }
        }
        interrupt::check()
    }

    /// Like [`add_pieces`](Self::add_pieces), for a text too short to need its checks.
    #[inline]
    pub fn add_few_pieces(&mut self, encoder: &mut Encoder, text: &str, bounds: &[usize]) {
        match self {
            Self::Count(count) => *count += encoder.count(text, bounds),
            Self::Ids(ids) => encoder.encode(text, bounds, ids),
        }
    }

    /// Adds the tokens of a text that a Unigram model takes whole.
    pub fn add_whole(&mut self, encoder: &mut Encoder, text: &str) -> Result<()> {
        let mut ids = Vec::new();
        memory::reserve(&mut ids, text.len(), IDS)?;
        encoder.encode_whole(text, &mut ids);
        interrupt::check()?;
        self.extend(&ids)
    }

    pub fn count(&self) -> usize {
        match self {
            Self::Count(count) => *count,
            Self::Ids(ids) => ids.len(),
        }
    }

    /// The ids, if they were kept.
    pub fn into_ids(self) -> Vec<u32> {
        match self {
            Self::Count(_) => Vec::new(),
            Self::Ids(ids) => ids,
        }
    }
}

pub fn piece_too_long() -> Error {
    let cause = format!("the text has an unbroken run of more than {} MiB", MAX_PIECE_BYTES >> 20);
    Error::Limit(format!("{cause}; check that it is text, or encode it in parts"))
}

/// Refuses a batch with a piece that is past the limit, or that there is no memory to encode.
#[inline]
pub fn check_pieces(bounds: &[usize]) -> Result<()> {
    if bounds[bounds.len() - 1] - bounds[0] < 1 << 16 {
        return Ok(());
    }
    let longest = bounds.windows(2).map(|piece| piece[1] - piece[0]).max().unwrap_or(0);
    if longest > MAX_PIECE_BYTES {
        return Err(piece_too_long());
    }
    memory::ensure(MEMORY_PER_BYTE * longest, "a long unbroken run in the text")
}
