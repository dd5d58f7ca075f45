//! What the encoder asks of the machine: prefetches, bit scans, huge pages and newer
//! instructions. None of them changes a result.
#![allow(unsafe_code)]

use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};

use bytemuck::Pod;
use memmap2::MmapMut;

/// Starts loading the cache line at `address`.
#[inline(always)]
pub fn prefetch<T>(address: *const T) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: a prefetch never faults, whatever the address, and every x86-64 has SSE.
    unsafe {
        std::arch::x86_64::_mm_prefetch(address.cast(), std::arch::x86_64::_MM_HINT_T0);
    }
    #[cfg(target_arch = "aarch64")]
    // SAFETY: a prefetch never faults, whatever the address, and changes no register.
    unsafe {
        std::arch::asm!("prfm pldl1keep, [{}]", in(reg) address, options(nostack, readonly));
    }
    let _ = address;
}

/// `bytes[start..].first_chunk()`, in one comparison and not three.
#[inline(always)]
pub fn chunk_at<const N: usize>(bytes: &[u8], start: usize) -> Option<&[u8; N]> {
    let fits = start < bytes.len().saturating_sub(N - 1);
    // SAFETY: if it fits, `start + N` is at most the length.
    fits.then(|| unsafe { &*bytes.as_ptr().add(start).cast() })
}

/// The positions of the bits that are set, lowest first.
#[inline(always)]
pub fn ones(mut mask: u64) -> impl ExactSizeIterator<Item = usize> {
    (0..mask.count_ones()).map(move |_| {
        let position = mask.trailing_zeros() as usize % 64;
        mask &= mask.wrapping_sub(1);
        position
    })
}

/// A bit for each of the first `len` items that passes the test. It compiles to vector code.
#[inline(always)]
pub fn bits_where<T: Copy>(items: &[T; 32], len: usize, test: impl Fn(T) -> bool) -> u64 {
    let mut bits = 0;
    for (at, &item) in items.iter().enumerate() {
        bits |= u32::from(test(item)) << at;
    }
    u64::from(bits) & ((1 << len.min(32)) - 1)
}

/// Runs `work`, compiled for AVX2 and BMI where the processor has them. Only code that is
/// inlined into `work` benefits, which is why the hot functions are `#[inline(always)]`.
#[inline(always)]
pub fn with_best_instructions<R>(work: impl FnOnce() -> R) -> R {
    #[cfg(target_arch = "x86_64")]
    {
        use std::arch::is_x86_feature_detected as has;

        use once_cell::race::OnceBool;

        #[target_feature(enable = "avx2,bmi1,bmi2,lzcnt,popcnt")]
        fn with_avx2<R>(work: impl FnOnce() -> R) -> R {
            work()
        }
        static USES_AVX2: OnceBool = OnceBool::new();
        let has_all =
            || has!("avx2") && has!("bmi1") && has!("bmi2") && has!("lzcnt") && has!("popcnt");
        if USES_AVX2.get_or_init(|| has_all() && omnitok_split::simd_is_on()) {
            // SAFETY: the processor has each feature that the function enables.
            return unsafe { with_avx2(work) };
        }
    }
    work()
}

/// A zeroed array on its own pages, which take memory only once they are used. It asks the system
/// for huge pages. Those spare the TLB, and getting one takes a tenth of the time of 512 small
/// pages.
pub struct Pages<T>(MmapMut, PhantomData<T>);

impl<T: Pod> Pages<T> {
    /// The length of a huge page.
    pub const HUGE: usize = (2 << 20) / size_of::<T>();

    /// An array of `len` items, if there is memory for it. Those before `small_len` are on small pages.
    pub fn zeroed(len: usize, small_len: usize) -> Option<Self> {
        let map = MmapMut::map_anon(len * size_of::<T>()).ok()?;
        // Taking the last of the memory would make the next small allocation end the process.
        omnitok_error::memory::ensure(4 << 20, "buffers").ok()?;
        let small_bytes = size_of::<T>() * small_len.min(len);
        #[cfg(target_os = "linux")]
        let _ = map.advise_range(memmap2::Advice::HugePage, small_bytes, map.len() - small_bytes);
        let _ = small_bytes;
        Some(Self(map, PhantomData))
    }
}

impl<T: Pod> Deref for Pages<T> {
    type Target = [T];

    #[inline(always)]
    fn deref(&self) -> &[T] {
        bytemuck::cast_slice(&self.0)
    }
}

impl<T: Pod> DerefMut for Pages<T> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut [T] {
        bytemuck::cast_slice_mut(&mut self.0)
    }
}
