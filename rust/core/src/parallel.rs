//! Work spread over all cores. The threads last for one call: a pool would hang after `fork`.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::num::NonZero;
use std::ops::Range;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::mpsc;
use std::thread;

use once_cell::race::OnceBox;

use crate::error::{Result, interrupt, memory};

/// How much text a thread takes at a time. It is about a quarter of a millisecond of work, which is
/// enough to be worth starting a thread.
const SHARE_BYTES: usize = if cfg!(test) { 16 } else { 64 << 10 };

/// Results are handed over after this much text. Python takes its lock for each delivery.
const DELIVERY_BYTES: usize = if cfg!(test) { 32 } else { 768 << 10 };

/// The fixed cost of an item, as the number of bytes of text that would take as long.
const ITEM_BYTES: usize = if cfg!(test) { 1 } else { 32 };

/// With less memory free than this, one thread does the rest of the work. More threads would pile
/// up results until an allocation failed, which ends the process.
const HEADROOM_BYTES: usize = 40 << 20;

/// How many shares are done between two checks for free memory. Checking for every share would cost
/// a tenth of the time.
const CHECKED_SHARES: usize = 16;

thread_local! {
    /// Whether this thread is doing a share of some work. That work already uses all the cores, so
    /// nested work starts no threads.
    static IS_SHARING: Cell<bool> = const { Cell::new(false) };
}

/// How many threads new work may have: `OMNITOK_THREADS`, or else one for each core.
pub fn thread_count() -> usize {
    static CHOSEN: OnceBox<Option<NonZero<usize>>> = OnceBox::new();
    if IS_SHARING.get() {
        return 1;
    }
    let choose = || std::env::var("OMNITOK_THREADS").ok()?.parse().ok();
    let chosen = *CHOSEN.get_or_init(|| Box::new(choose()));
    chosen.or_else(|| thread::available_parallelism().ok()).map_or(1, usize::from)
}

/// Runs `work` on each item, on all cores. `deliver` gets the results in order, some at a time. It
/// runs on the calling thread while the other threads go on, and an error from it stops them all.
pub fn for_each<T: Sync, R: Send, E>(
    items: &[T],
    byte_count: impl Fn(&T) -> usize,
    work: impl Fn(&T) -> R + Sync,
    mut deliver: impl FnMut(Vec<R>) -> Result<(), E>,
) -> Result<(), E> {
    for_each_share(
        items.len(),
        |index| byte_count(&items[index]),
        |share| items[share].iter().map(&work).collect::<Vec<R>>(),
        |found| deliver(found.into_iter().flatten().collect()),
    )
}

/// Like [`for_each`], but `work` gets the indices of several neighbouring items at a time, and
/// gives one result for them.
pub fn for_each_share<R: Send, E>(
    item_count: usize,
    byte_count: impl Fn(usize) -> usize,
    work: impl Fn(Range<usize>) -> R + Sync,
    mut deliver: impl FnMut(Vec<R>) -> Result<(), E>,
) -> Result<(), E> {
    let shares = shares(item_count, byte_count);
    if shares.len() < 2 {
        return deliver(vec![work(0..item_count)]);
    }
    // If one item is most of the work, run the items in turn, so that it can use all the cores
    // itself.
    let sizes = || shares.iter().map(|share| share.byte_count);
    let is_lopsided = 3 * sizes().max().unwrap_or(0) > 2 * sizes().sum::<usize>();
    let thread_count = if is_lopsided { 1 } else { shares.len().min(thread_count()) };
    let next = AtomicUsize::new(0);
    let do_a_share = || {
        let index = next.fetch_add(1, Ordering::Relaxed);
        let _sharing = (thread_count > 1).then(Sharing::begin);
        Some((index, work(shares.get(index)?.indices.clone())))
    };
    let lacks_room = AtomicBool::new(false);
    let do_a_share_ahead = || {
        let is_due = next.load(Ordering::Relaxed).is_multiple_of(CHECKED_SHARES);
        if is_due && thread_count > 1 && memory::ensure(HEADROOM_BYTES, "threads").is_err() {
            lacks_room.store(true, Ordering::Relaxed);
        }
        if lacks_room.load(Ordering::Relaxed) { None } else { do_a_share() }
    };
    thread::scope(|scope| {
        let (sender, receiver) = mpsc::channel();
        for _ in 1..thread_count {
            // A thread ends when the receiver is dropped. If the system refuses to start one, the
            // other threads take its shares.
            let (sender, do_a_share) = (sender.clone(), &do_a_share_ahead);
            let help = move || while do_a_share().is_some_and(|done| sender.send(done).is_ok()) {};
            let _ = thread::Builder::new().spawn_scoped(scope, help);
        }
        drop(sender);

        let (mut early, mut ready) = (BTreeMap::new(), Vec::new());
        let (mut done_count, mut ready_bytes) = (0, 0);
        let receive = || receiver.try_recv().ok().or_else(do_a_share_ahead);
        while let Some((index, result)) =
            receive().or_else(|| receiver.recv().ok()).or_else(do_a_share)
        {
            early.insert(index, result);
            while let Some(result) = early.remove(&done_count) {
                ready.push(result);
                ready_bytes += shares[done_count].byte_count;
                done_count += 1;
                if ready_bytes >= DELIVERY_BYTES || done_count == shares.len() {
                    deliver(std::mem::take(&mut ready))?;
                    ready_bytes = 0;
                }
            }
        }
        Ok(())
    })
}

/// All the results of [`for_each`], or else the first error. The user can interrupt it.
pub fn try_map<T: Sync, R: Send>(
    items: &[T],
    byte_count: impl Fn(&T) -> usize,
    work: impl Fn(&T) -> Result<R> + Sync,
) -> Result<Vec<R>> {
    let mut all = Vec::with_capacity(items.len());
    for_each(items, byte_count, work, |results| {
        results.into_iter().try_for_each(|result| result.map(|result| all.push(result)))?;
        interrupt::check()
    })?;
    Ok(all)
}

/// Neighbouring items that one thread takes together.
struct Share {
    indices: Range<usize>,
    byte_count: usize,
}

fn shares(item_count: usize, byte_count: impl Fn(usize) -> usize) -> Vec<Share> {
    let (mut shares, mut start, mut filled) = (Vec::new(), 0, 0);
    for end in 1..=item_count {
        filled += byte_count(end - 1) + ITEM_BYTES;
        if filled >= SHARE_BYTES || end == item_count {
            shares.push(Share { indices: start..end, byte_count: filled });
            (start, filled) = (end, 0);
        }
    }
    shares
}

/// Keeps [`IS_SHARING`] set for as long as it lives.
struct Sharing;

impl Sharing {
    fn begin() -> Self {
        IS_SHARING.set(true);
        Self
    }
}

impl Drop for Sharing {
    fn drop(&mut self) {
        IS_SHARING.set(false);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn results_come_in_order_whatever_the_sizes() {
        for seed in 0..200 {
            let rng = &mut fastrand::Rng::with_seed(seed);
            let sizes: Vec<usize> = (0..rng.usize(..100)).map(|_| rng.usize(..40)).collect();
            assert_eq!(try_map(&sizes, |&size| size, |&size| Ok(size)).unwrap(), sizes);
        }
    }

    #[test]
    fn each_large_item_is_delivered_by_itself() {
        let mut sizes = Vec::new();
        let deliver = |results: Vec<()>| {
            sizes.push(results.len());
            Ok::<(), ()>(())
        };
        for_each(&[(); 9], |_| DELIVERY_BYTES, |_| (), deliver).unwrap();
        assert_eq!(sizes, [1; 9]);
    }

    #[test]
    fn an_error_from_a_delivery_is_the_last() {
        let mut deliveries = 0;
        let deliver = |_| {
            deliveries += 1;
            Err("stop")
        };
        assert_eq!(for_each(&[(); 1000], |_| SHARE_BYTES, |_| (), deliver), Err("stop"));
        assert_eq!(deliveries, 1);
    }
}
