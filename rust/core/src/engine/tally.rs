//! Where an engine puts its tokens.

use omnitok_bpe::Encoder;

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

    pub fn add_pieces(&mut self, encoder: &mut Encoder, text: &str, bounds: &[usize]) {
        match self {
            Self::Count(count) => *count += encoder.count(text, bounds),
            Self::Ids(ids) => encoder.encode(text, bounds, ids),
        }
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
