//! Remembers the last few results of costly work, such as compiling a template.

use std::sync::{Arc, RwLock};

use crate::error::Result;

const CAPACITY: usize = 32;

/// A cache that never waits for its lock. A forked child may find the lock held for ever, and in
/// that case it simply redoes the work.
pub struct Cache<V>(RwLock<Vec<(String, Arc<V>)>>);

impl<V> Default for Cache<V> {
    fn default() -> Self {
        Self(RwLock::default())
    }
}

impl<V> Cache<V> {
    pub fn get_or_make(&self, key: &str, make: impl FnOnce() -> Result<V>) -> Result<Arc<V>> {
        if let Ok(entries) = self.0.try_read()
            && let Some((_, value)) = entries.iter().find(|(known, _)| known == key)
        {
            return Ok(value.clone());
        }
        let value = Arc::new(make()?);
        if let Ok(mut entries) = self.0.try_write() {
            entries.truncate(CAPACITY - 1);
            entries.insert(0, (key.to_owned(), value.clone()));
        }
        Ok(value)
    }
}
