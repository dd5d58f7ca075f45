//! Where an engine puts its tokens.

use omnitok_bpe::Encoder;

use crate::error::{Error, Result};

/// The ids so far, or only how many there are.
pub enum Tally {
    Count(usize),
    Ids(Vec<u32>),
}

impl Tally {
    pub fn push(&mut self, id: u32) {
        match self {
            Self::Count(count) => *count += 1,
            Self::Ids(ids) => ids.push(id),
        }
    }

    pub fn extend(&mut self, ids: &[u32]) {
        ids.iter().for_each(|&id| self.push(id));
    }

    /// An empty tally of the same kind.
    pub fn another(&self) -> Self {
        match self {
            Self::Count(_) => Self::Count(0),
            Self::Ids(_) => Self::Ids(Vec::new()),
        }
    }

    /// Adds what [`another`](Self::another) has gathered.
    pub fn append(&mut self, other: Self) {
        match self {
            Self::Count(count) => *count += other.count(),
            Self::Ids(ids) => ids.append(&mut other.into_ids()),
        }
    }

    pub fn add_pieces(
        &mut self,
        encoder: &mut Encoder,
        text: &str,
        bounds: &[usize],
    ) -> Result<()> {
        if bounds[bounds.len() - 1] - bounds[0] > Encoder::MAX_SPAN_BYTES {
            let limit =
                "the text has unbroken runs of more than 2 GiB together; encode it in parts";
            return Err(Error::Limit(limit.into()));
        }
        match self {
            Self::Count(count) => *count += encoder.count(text, bounds),
            Self::Ids(ids) => encoder.encode(text, bounds, ids),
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
