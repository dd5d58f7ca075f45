//! Work spread over all cores. The threads last for one call: a pool would hang after `fork`.

use std::cell::Cell;
use std::num::NonZero;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;

/// The text that repays starting a thread: about a quarter of a millisecond of work.
const BYTES_PER_THREAD: usize = if cfg!(test) { 16 } else { 64 << 10 };

thread_local! {
    /// Whether this thread is doing a share of some work, which already has all the cores.
    static IS_SHARING: Cell<bool> = const { Cell::new(false) };
}

/// How many threads new work may have: `OMNITOK_THREADS`, or else one for each core.
pub fn thread_count() -> usize {
    static CHOSEN: LazyLock<Option<NonZero<usize>>> =
        LazyLock::new(|| std::env::var("OMNITOK_THREADS").ok()?.parse().ok());
    if IS_SHARING.get() {
        return 1;
    }
    CHOSEN.or_else(|| thread::available_parallelism().ok()).map_or(1, usize::from)
}

/// The result of `work` on each item, in order. The items hold `byte_count` bytes of text.
pub fn map<T: Sync, R: Send>(
    items: &[T],
    byte_count: usize,
    work: impl Fn(&T) -> R + Sync,
) -> Vec<R> {
    let useful = items.len().min(byte_count / BYTES_PER_THREAD);
    if useful < 2 {
        return items.iter().map(work).collect();
    }
    let thread_count = useful.min(thread_count());
    // Many shares for each thread even out their loads; one for each item would contend.
    let shares: Vec<&[T]> = items.chunks(items.len().div_ceil(thread_count * 256)).collect();
    let next = AtomicUsize::new(0);
    let take_shares = || {
        let mut done = Vec::new();
        let was_sharing = IS_SHARING.replace(true);
        loop {
            let index = next.fetch_add(1, Ordering::Relaxed);
            let Some(share) = shares.get(index) else {
                IS_SHARING.set(was_sharing);
                return done;
            };
            done.push((index, share.iter().map(&work).collect::<Vec<R>>()));
        }
    };
    let mut done = thread::scope(|scope| {
        // If the system refuses a thread, the others take its shares.
        let spawn = |_| thread::Builder::new().spawn_scoped(scope, take_shares).ok();
        let helpers: Vec<_> = (1..thread_count).filter_map(spawn).collect();
        let mut done = take_shares();
        for helper in helpers {
            done.extend(helper.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
        }
        done
    });
    done.sort_unstable_by_key(|&(index, _)| index);
    done.into_iter().flat_map(|(_, results)| results).collect()
}
