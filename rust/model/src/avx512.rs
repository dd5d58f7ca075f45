//! The cache's first probe with AVX-512. A vector holds the keys or the entries of four pieces.
//!
//! It computes just what the portable loop in `cache` does, which is its reference.
#![allow(unsafe_code)]

use std::arch::x86_64::*;
use std::mem::{MaybeUninit, transmute};

use omnitok_split::Avx512;

use crate::hardware::prefetch;
use crate::key::{Entry, SlotHash};
use crate::packed::PackedIds;

/// How many vectors of keys are made before the first is compared. Their entries arrive meanwhile.
const LAG: usize = 16;

/// Probes each piece's primary slot, as [`Cache::read`](crate::cache::Cache::read) says.
#[inline]
pub fn read(
    _: Avx512,
    (entries, hash): (&[Entry], SlotHash),
    (text, bounds): (&[u8], &[usize]),
    packed: &mut [PackedIds],
    misses: &mut Vec<u32>,
) {
    let padded_len = (bounds.len() - 1).next_multiple_of(4);
    assert!(packed.len() >= padded_len && hash.slot_count() == entries.len());
    misses.reserve(padded_len + 4);
    // SAFETY: the first argument proves the features. The lines above ensure the sizes.
    unsafe { read_all(entries, hash, text, bounds, packed, misses) }
}

/// The keys of four pieces, and the byte offsets of their slots, which are at the even indexes.
#[derive(Clone, Copy)]
struct Probe {
    keys: __m512i,
    slots: [usize; 8],
}

/// # Safety
///
/// `hash` must be for `entries`. With the number of pieces rounded up to a multiple of four,
/// `packed` must have that length, and `misses` must have room for four more than that.
#[target_feature(enable = "avx512bw,avx512dq,avx512vl,avx512vbmi,bmi1,bmi2,popcnt")]
unsafe fn read_all(
    entries: &[Entry],
    hash: SlotHash,
    text: &[u8],
    bounds: &[usize],
    packed: &mut [PackedIds],
    misses: &mut Vec<u32>,
) {
    let (len, table) = (bounds.len() - 1, entries.as_ptr().cast::<u8>());
    let [head, tail] = hash.factors.map(|factor| factor as i64);
    let (factors, shift) = (_mm512_set4_epi64(tail, head, tail, head), u64::from(hash.shift));
    let locate = |keys| {
        let products = _mm512_mullo_epi64(keys, factors);
        let sums = _mm512_add_epi64(products, _mm512_bsrli_epi128::<8>(products));
        let indexes = _mm512_srlv_epi64(sums, _mm512_set1_epi64(shift as i64));
        // SAFETY: any vector is a valid array of integers.
        let slots = unsafe { transmute::<__m512i, [usize; 8]>(_mm512_slli_epi64::<4>(indexes)) };
        Probe { keys, slots }
    };

    let (mut indexes, mut miss_count) = (_mm256_setr_epi32(0, 0, 1, 0, 2, 0, 3, 0), misses.len());
    // SAFETY: each slot is within the table, since `hash` is for it. The caller promises room for
    // the four values and the eight indexes that are stored.
    let mut compare = |first: usize, probe: &Probe| unsafe {
        let entry = |at: usize| _mm_loadu_si128(table.add(probe.slots[2 * at]).cast());
        let found = join([entry(0), entry(1), entry(2), entry(3)]);
        let values = _mm512_permutexvar_epi32(_mm512_set4_epi32(15, 11, 7, 3), found);
        _mm_storeu_si128(packed.as_mut_ptr().add(first).cast(), _mm512_castsi512_si128(values));
        // The key of a long piece has a fourth word, so it equals no entry without its value.
        let without_values = _mm512_and_si512(found, _mm512_set4_epi32(0, -1, -1, -1));
        let halves = _mm512_cmpneq_epi64_mask(without_values, probe.keys);
        let missing = (halves | halves >> 1) & 0x55;
        let listed = _mm256_maskz_compress_epi32(missing, indexes);
        _mm256_storeu_si256(misses.as_mut_ptr().add(miss_count).cast(), listed);
        miss_count += missing.count_ones() as usize;
        indexes = _mm256_add_epi32(indexes, _mm256_set1_epi32(4));
    };

    let (mut ring, probe_count) = ([MaybeUninit::<Probe>::uninit(); LAG], len.div_ceil(4));
    for number in 0..probe_count {
        let place = &mut ring[number % LAG];
        if number >= LAG {
            // SAFETY: the loop wrote this place `LAG` turns ago.
            compare(4 * (number - LAG), unsafe { place.assume_init_ref() });
        }
        let probe = place.write(locate(keys(text, &bounds[4 * number..])));
        for at in 0..4 {
            // A plain read would be compiled to a slow extraction from a vector.
            // SAFETY: the pointer comes from a reference.
            prefetch(table.wrapping_add(unsafe { std::ptr::read_volatile(&probe.slots[2 * at]) }));
        }
    }
    for number in probe_count.saturating_sub(LAG)..probe_count {
        // SAFETY: the last `LAG` turns of the loop wrote these places.
        compare(4 * number, unsafe { ring[number % LAG].assume_init_ref() });
    }
    // SAFETY: `compare` has stored `miss_count` indexes.
    unsafe { misses.set_len(miss_count) };
    // The last vector's spare keys may have missed too.
    let spare = misses.iter().rev().take(3).filter(|&&index| index as usize >= len).count();
    misses.truncate(miss_count - spare);
}

/// Makes the keys of the first four pieces. A long piece gets its first 16 bytes, inverted.
#[inline]
#[target_feature(enable = "avx512bw,avx512vl,avx512vbmi,bmi2")]
fn keys(text: &[u8], bounds: &[usize]) -> __m512i {
    const ONES: u128 = u128::MAX / 0xFF;
    // SAFETY: any bytes are a valid vector.
    const PLACES: __m512i =
        unsafe { transmute([0x0F0E_0D0C_0B0A_0908_0706_0504_0302_0100_u128; 4]) };
    // SAFETY: as above. Each key's 16 bytes name the lowest byte of its piece's length.
    const LENGTHS: __m512i = unsafe { transmute([0, 8 * ONES, 16 * ONES, 24 * ONES]) };

    let Some(five) = bounds.first_chunk::<5>() else { return last_keys(text, bounds) };
    // SAFETY: each load reads four of the five bounds.
    let four = |at: usize| unsafe { _mm256_loadu_si256(five[at..].as_ptr().cast()) };
    let (starts, ends) = (four(0), four(1));
    let limit = _mm256_set1_epi64x(text.len().saturating_sub(15) as i64);
    if _mm256_cmpge_epu64_mask(starts, limit) != 0 {
        return last_keys(text, five);
    }
    // SAFETY: 16 bytes of the text follow each start.
    let load = |at: usize| unsafe { _mm_loadu_si128(text.as_ptr().add(five[at]).cast()) };
    let bytes = join([load(0), load(1), load(2), load(3)]);
    let lengths = _mm256_min_epu64(_mm256_sub_epi64(ends, starts), _mm256_set1_epi64x(16));
    let lengths = _mm512_permutexvar_epi8(LENGTHS, _mm512_zextsi256_si512(lengths));
    _mm512_maskz_sub_epi8(_mm512_cmplt_epu8_mask(PLACES, lengths), _mm512_set1_epi8(-1), bytes)
}

/// Does the same for up to four pieces near the end of the text or of the batch.
#[inline]
#[target_feature(enable = "avx512bw,avx512vl,bmi2")]
fn last_keys(text: &[u8], bounds: &[usize]) -> __m512i {
    let key = |at: usize| {
        let bound = |at: usize| bounds[at.min(bounds.len() - 1)];
        let piece = &text[bound(at)..bound(at + 1)];
        let mask = _bzhi_u32(0xFFFF, piece.len().min(16) as u32) as u16;
        // SAFETY: the mask keeps the load within the piece.
        let bytes = unsafe { _mm_maskz_loadu_epi8(mask, piece.as_ptr().cast()) };
        _mm_maskz_sub_epi8(mask, _mm_set1_epi8(-1), bytes)
    };
    join([key(0), key(1), key(2), key(3)])
}

#[inline]
#[target_feature(enable = "avx512f")]
fn join([first, second, third, fourth]: [__m128i; 4]) -> __m512i {
    let half = _mm512_inserti32x4::<1>(_mm512_zextsi128_si512(first), second);
    _mm512_inserti32x4::<3>(_mm512_inserti32x4::<2>(half, third), fourth)
}
