//! What pieces encoded to lately. Both caches are bounded, and neither probes more than two
//! entries: pieces that collide only evict each other.

mod long;
mod short;

use bytemuck::{Pod, Zeroable};

pub use long::LongCache;
pub use short::{Key, ShortCache};

/// A piece's tokens. A few are held here; more lie in the [`LongCache`], from `ids[0]` on.
#[repr(C)]
#[derive(Clone, Copy, Default, Pod, Zeroable)]
pub struct Answer {
    pub ids: [u32; Answer::INLINE],
    pub count: u32,
}

impl Answer {
    pub const INLINE: usize = 3;

    #[inline(always)]
    pub fn single(id: u32) -> Self {
        Self { ids: [id, 0, 0], count: 1 }
    }

    #[inline(always)]
    pub fn is_inline(&self) -> bool {
        self.count as usize <= Self::INLINE
    }
}

/// A seed that text cannot be prepared against.
fn random_seed() -> u64 {
    use std::hash::{BuildHasher, RandomState};
    RandomState::new().hash_one(0)
}
