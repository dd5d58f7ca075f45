//! Scratch values, such as caches, for the threads that encode at the same time.

use std::sync::Mutex;

/// The most values that are kept. A new value is made only when all the others are in use.
const SLOTS: usize = 256;

/// Places for values that each serve one thread at a time.
pub struct Pool<T>(Vec<Mutex<Option<Box<T>>>>);

impl<T> Default for Pool<T> {
    fn default() -> Self {
        Self((0..SLOTS).map(|_| Mutex::new(None)).collect())
    }
}

impl<T> Pool<T> {
    /// Lends `work` a slot, which `work` fills if it is empty. This never waits for another thread,
    /// so it is safe after `fork`.
    #[inline]
    pub fn with<R>(&self, work: impl FnOnce(&mut Option<Box<T>>) -> R) -> R {
        let (mut kept, mut spare) = (self.0.iter().find_map(|slot| slot.try_lock().ok()), None);
        work(kept.as_deref_mut().unwrap_or(&mut spare))
    }
}
