//! A compiled model, ready for any number of threads.

use crate::encoder::{Encoder, Workspace};
use crate::hardware::{chunk_at, prefetch};
use crate::model::Error;
use crate::pool::Pool;
use crate::tables::{Method, Tables};
use crate::tiling::{self, Tiler};
use crate::trie;

/// Appends a piece's normalized form to a string.
pub type Normalizer = dyn Fn(&str, &mut String) + Send + Sync;

/// Compiled tables, and any scores that take the place of theirs.
type Block = (Box<dyn AsRef<[u8]> + Send + Sync>, Option<Vec<f64>>);

self_cell::self_cell!(
    struct OwnedTables {
        owner: Block,
        #[covariant]
        dependent: Tables,
    }
);

impl OwnedTables {
    fn open(block: Block) -> Result<Self, Error> {
        Self::try_new(block, |(compiled, scores)| {
            let tables = Tables::read((**compiled).as_ref())?;
            Ok(Tables { scores: scores.as_deref().unwrap_or(tables.scores), ..tables })
        })
    }
}

/// Compiled tables, and a cache of at most 17 MB for each thread that encodes at the same time.
pub struct Bpe {
    tables: OwnedTables,
    normalizer: Option<Box<Normalizer>>,
    workspaces: Pool<Workspace>,
}

impl Bpe {
    /// Uses the bytes that [`Model::compile`](crate::Model::compile) made, in place.
    ///
    /// They must be aligned to 8 and undamaged: only their layout is checked, so that loading
    /// reads no more than the header.
    pub fn new(compiled: impl AsRef<[u8]> + Send + Sync + 'static) -> Result<Self, Error> {
        let tables = OwnedTables::open((Box::new(compiled), None))?;
        Ok(Self { tables, normalizer: None, workspaces: Pool::default() })
    }

    /// Like [`new`](Self::new), for a [`TrieModel`](crate::TrieModel) whose pieces are normalized
    /// before they are divided. The caches hold pieces as they were before normalizing, so only an
    /// uncached piece is normalized.
    pub fn with_normalizer(
        compiled: impl AsRef<[u8]> + Send + Sync + 'static,
        normalizer: Box<Normalizer>,
    ) -> Result<Self, Error> {
        Ok(Self { normalizer: Some(normalizer), ..Self::new(compiled)? })
    }

    /// Makes a Unigram model divide text as if it lacked these tokens. They still decode.
    pub fn avoiding(self, ids: &[u32]) -> Result<Self, Error> {
        let mut scores = self.tables().scores.to_vec();
        ids.iter().for_each(|&id| scores[id as usize] = f64::NEG_INFINITY);
        let tables = OwnedTables::open((self.tables.into_owner().0, Some(scores)))?;
        Ok(Self { tables, normalizer: self.normalizer, workspaces: Pool::default() })
    }

    /// Lends `work` an encoder. It never waits for another thread, so it is safe after `fork`.
    pub fn with_encoder<R>(
        &self,
        work: impl FnOnce(&mut Encoder) -> R,
    ) -> omnitok_error::Result<R> {
        self.workspaces.with(|place| {
            let workspace = match place {
                Some(workspace) => workspace,
                empty => empty.insert(
                    Workspace::new().ok_or(omnitok_error::Error::Memory("a cache of pieces"))?,
                ),
            };
            let normalizer = self.normalizer.as_deref();
            Ok(work(&mut Encoder { tables: self.tables(), workspace, normalizer }))
        })
    }

    /// One more than the highest id.
    pub fn id_count(&self) -> usize {
        self.tables().root() as usize
    }

    /// WordPiece treats a word with more characters than this as unknown.
    pub fn max_word_chars(&self) -> Option<usize> {
        match self.tables().method {
            Method::WordPiece { max_word_chars, .. } => Some(max_word_chars as usize),
            _ => None,
        }
    }

    /// A token's bytes, or `None` for a gap or an id out of range.
    #[inline]
    pub fn token(&self, id: u32) -> Option<&[u8]> {
        Some(self.tables().token(id)).filter(|token| !token.is_empty())
    }

    /// The number of a token's bytes, which is known without loading them.
    #[inline]
    pub fn token_len(&self, id: u32) -> usize {
        self.tables().token(id).len()
    }

    /// Appends the bytes of each id, and stops at an unused id or one that is `set_aside`. Returns
    /// how many ids it decoded.
    #[inline]
    pub fn decode(
        &self,
        ids: &[u32],
        set_aside: impl Fn(u32) -> bool,
        bytes: &mut Vec<u8>,
    ) -> usize {
        /// How many ids ahead a token's bytes are prefetched. Its bounds are prefetched twice as
        /// far ahead.
        const LOOKAHEAD: usize = 16;
        /// A copy of a fixed size is much quicker, even if most of it is dropped again.
        const COPIED: usize = 16;
        let Tables { token_bounds, token_bytes, .. } = *self.tables();
        for (at, &id) in ids.iter().enumerate() {
            if let Some(&[soon, .., later]) = ids.get(at + LOOKAHEAD..at + 2 * LOOKAHEAD) {
                prefetch(token_bounds.as_ptr().wrapping_add(later as usize));
                let start = token_bounds.get(soon as usize).copied().unwrap_or(0);
                prefetch(token_bytes.as_ptr().wrapping_add(start as usize));
            }
            let Some(&[start, end, ..]) = token_bounds.get(id as usize..) else { return at };
            let (start, end) = (start as usize, end as usize);
            if start >= end || set_aside(id) {
                return at;
            }
            match chunk_at::<COPIED>(token_bytes, start) {
                Some(chunk) if end - start <= COPIED => {
                    let len = bytes.len() + (end - start);
                    bytes.extend_from_slice(chunk);
                    bytes.truncate(len);
                }
                _ => bytes.extend_from_slice(&token_bytes[start..end]),
            }
        }
        ids.len()
    }

    /// The id of `piece`, if it encodes to a single token. For a model with a trie, any token that
    /// spells `piece` is returned.
    pub fn whole_piece(&self, piece: &[u8]) -> Option<u32> {
        match self.tables().method {
            Method::MergeBytes | Method::MergeChars => self.tables().whole_piece(piece),
            Method::Tiling => tiling::find(self.tables(), piece),
            _ => trie::find(self.tables(), str::from_utf8(piece).ok()?),
        }
    }

    /// Appends the ids of a [`TilingModel`](crate::TilingModel) for bytes as they stand, with no
    /// normalizer and no cache.
    pub fn tile(&self, bytes: &[u8], ids: &mut Vec<u32>) {
        Tiler::default().tile(self.tables(), bytes, ids);
    }

    #[inline]
    fn tables(&self) -> &Tables<'_> {
        self.tables.borrow_dependent()
    }
}
