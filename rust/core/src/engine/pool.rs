//! Scratch values, such as caches, for the threads that encode at the same time.

use std::sync::Mutex;

/// The most values that are kept. One is made only when all before it are in use.
const SLOTS: usize = 64;

pub struct Pool<T>(Vec<Mutex<Option<Box<T>>>>);

impl<T> Pool<T> {
    pub fn new() -> Self {
        Self((0..SLOTS).map(|_| Mutex::new(None)).collect())
    }

    /// Lends `work` a value. It never waits for another thread, so it is safe after `fork`.
    pub fn with<R>(&self, make: impl FnOnce() -> T, work: impl FnOnce(&mut T) -> R) -> R {
        let (mut kept, mut spare) = (self.0.iter().find_map(|slot| slot.try_lock().ok()), None);
        work(kept.as_deref_mut().unwrap_or(&mut spare).get_or_insert_with(|| make().into()))
    }
}
