//! Where an engine puts its tokens.

use omnitok_model::Encoder;

use crate::error::{Error, Result};

/// The longest piece. Merging it takes about ten times as much memory.
pub const MAX_PIECE_BYTES: usize = 128 << 20;

/// The ids so far, or only how many there are.
pub enum TokenSink {
    Count(usize),
    Ids(Vec<u32>),
}

impl TokenSink {
    /// A sink for ids, with room for those of a usual text of this length if there is so much.
    pub fn for_ids(byte_count: usize) -> Self {
        let mut ids = Vec::new();
        let _ = ids.try_reserve_exact(byte_count / 3 + 64);
        Self::Ids(ids)
    }

    pub fn push(&mut self, id: u32) {
        match self {
            Self::Count(count) => *count += 1,
            Self::Ids(ids) => ids.push(id),
        }
    }

    pub fn extend(&mut self, ids: &[u32]) {
        ids.iter().for_each(|&id| self.push(id));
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
        match self {
            Self::Count(count) => *count += other.count(),
            Self::Ids(ids) => {
                reserve(ids, other.count())?;
                ids.append(&mut other.into_ids());
            }
        }
        Ok(())
    }

    pub fn add_pieces(
        &mut self,
        encoder: &mut Encoder,
        text: &str,
        bounds: &[usize],
    ) -> Result<()> {
        if bounds[bounds.len() - 1] - bounds[0] > MAX_PIECE_BYTES
            && bounds.windows(2).any(|piece| piece[1] - piece[0] > MAX_PIECE_BYTES)
        {
            return Err(piece_too_long());
        }
        match self {
            Self::Count(count) => *count += encoder.count(text, bounds),
            Self::Ids(ids) => {
                // This is where the ids of a long text outgrow the memory, which would abort.
                reserve(ids, 2 * bounds.len())?;
                encoder.encode(text, bounds, ids);
            }
        }
        Ok(())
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

fn reserve(ids: &mut Vec<u32>, additional: usize) -> Result<()> {
    ids.try_reserve(additional).map_err(|_| {
        Error::Limit(
            "there is no memory for the text's ids; count it, or encode it in parts".into(),
        )
    })
}
