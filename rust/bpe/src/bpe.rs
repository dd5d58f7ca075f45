//! A compiled model, ready for any number of threads.

use std::sync::Mutex;

use crate::encoder::{Encoder, Workspace};
use crate::hardware::prefetch;
use crate::model::Error;
use crate::tables::{Method, Tables};
use crate::trie;

/// The most workspaces that are kept. One is made only when all before it are in use.
const MAX_WORKSPACES: usize = 256;

/// Appends a piece's normalized form to an empty string.
pub type Normalizer = dyn Fn(&str, &mut String) + Send + Sync;

self_cell::self_cell!(
    struct OwnedTables {
        owner: Box<dyn AsRef<[u8]> + Send + Sync>,
        #[covariant]
        dependent: Tables,
    }
);

/// Compiled tables, and a cache of at most 8 MB for each thread that encodes at the same time.
pub struct Bpe {
    tables: OwnedTables,
    normalizer: Option<Box<Normalizer>>,
    workspaces: Vec<Mutex<Option<Box<Workspace>>>>,
}

impl Bpe {
    /// Uses the bytes that [`Model::compile`](crate::Model::compile) made, in place.
    ///
    /// They must be aligned to 8 and undamaged: only their layout is checked, so that loading
    /// reads no more than the header.
    pub fn new(compiled: impl AsRef<[u8]> + Send + Sync + 'static) -> Result<Self, Error> {
        let tables =
            OwnedTables::try_new(Box::new(compiled), |block| Tables::read((**block).as_ref()))?;
        Ok(Self {
            tables,
            normalizer: None,
            workspaces: (0..MAX_WORKSPACES).map(|_| Mutex::new(None)).collect(),
        })
    }

    /// Like [`new`](Self::new), for a [`TrieModel`](crate::TrieModel) whose pieces are normalized
    /// before they are divided. The caches hold raw pieces, so only a new one pays for that.
    pub fn with_normalizer(
        compiled: impl AsRef<[u8]> + Send + Sync + 'static,
        normalizer: Box<Normalizer>,
    ) -> Result<Self, Error> {
        Ok(Self { normalizer: Some(normalizer), ..Self::new(compiled)? })
    }

    /// Lends `work` an encoder. It never waits for another thread, so it is safe after `fork`.
    pub fn with_encoder<R>(&self, work: impl FnOnce(&mut Encoder) -> R) -> R {
        let mut kept = self.workspaces.iter().find_map(|slot| slot.try_lock().ok());
        let mut spare = None;
        let workspace =
            kept.as_deref_mut().unwrap_or(&mut spare).get_or_insert_with(Workspace::new);
        work(&mut Encoder {
            tables: self.tables(),
            workspace,
            normalizer: self.normalizer.as_deref(),
        })
    }

    /// One more than the highest id.
    pub fn id_count(&self) -> usize {
        self.tables().root() as usize
    }

    /// A token's bytes, or `None` for a gap or an id out of range.
    #[inline]
    pub fn token(&self, id: u32) -> Option<&[u8]> {
        Some(self.tables().token(id)).filter(|token| !token.is_empty())
    }

    /// Starts loading the tokens that a decoder will soon want, given the ids after the current.
    #[inline]
    pub fn prefetch_tokens(&self, upcoming: &[u32]) {
        const LOOKAHEAD: usize = 16;
        if let Some(&[soon, .., later]) = upcoming.get(LOOKAHEAD..2 * LOOKAHEAD) {
            prefetch(self.tables().token_bounds.as_ptr().wrapping_add(later as usize));
            prefetch(self.tables().token(soon).as_ptr());
        }
    }

    /// The token that `piece` encodes to, if it encodes to just one that spells it. In a trie, any
    /// token that spells it.
    pub fn whole_piece(&self, piece: &[u8]) -> Option<u32> {
        match self.tables().method {
            Method::MergeBytes | Method::MergeChars => self.tables().whole_piece(piece),
            _ => trie::find(self.tables(), str::from_utf8(piece).ok()?),
        }
    }

    #[inline]
    fn tables(&self) -> &Tables<'_> {
        self.tables.borrow_dependent()
    }
}
