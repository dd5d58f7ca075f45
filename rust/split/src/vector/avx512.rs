//! x86-64 with AVX-512 and VBMI2, chosen at run time. A [`Bytes`] is made only by an [`Avx512`],
//! so holding either proves that the instructions exist.
#![allow(unsafe_code)]

use std::arch::is_x86_feature_detected as has;
use std::arch::x86_64::*;
use std::mem::transmute;

use once_cell::race::OnceBool;

use super::avx2::{Avx2, opaque};
use super::{Instructions, Job, Vector, is_limited_to, simd_is_on};
use crate::block::{BASIC_PLANE, BLOCK, Narrowed};

/// Each byte holds its own index.
const INDEXES: __m512i = {
    let (mut bytes, mut at) = ([0; BLOCK], 0);
    while at < BLOCK {
        bytes[at] = at as u8;
        at += 1;
    }
    vector(bytes)
};

/// Proof that the processor has AVX2, BMI2 and these parts of AVX-512: F, BW, DQ, VL, VBMI and
/// VBMI2. Intel's have had them since Ice Lake, and AMD's since Zen 4.
#[derive(Debug, Clone, Copy)]
pub struct Avx512(());

impl Avx512 {
    /// Returns the proof, unless the instructions are missing or `OMNITOK_SIMD` is `avx2` or `off`.
    #[inline]
    pub fn detect() -> Option<Self> {
        static IS_USABLE: OnceBool = OnceBool::new();
        let is_usable = || {
            let basics = has!("avx512f") && has!("avx512bw") && has!("avx512dq");
            let bytes = has!("avx512vl") && has!("avx512vbmi") && has!("avx512vbmi2");
            basics && bytes && Avx2::detect().is_some() && simd_is_on() && !is_limited_to("avx2")
        };
        IS_USABLE.get_or_init(is_usable).then_some(Self(()))
    }

    pub(super) fn run(self, job: &mut impl Job) {
        #[target_feature(enable = "avx512vl,avx512vbmi2,bmi1,bmi2,lzcnt,popcnt")]
        fn run(simd: Avx512, job: &mut impl Job) {
            job.run(simd);
        }
        // SAFETY: `self` proves each feature that the function enables.
        unsafe { run(self, job) }
    }

    /// Loads up to a block from `bytes[start..]`, followed by zeros, and a bit for each byte read.
    #[inline(always)]
    fn load_from(self, bytes: &[u8], start: usize) -> (__m512i, u64) {
        let len = bytes.len().saturating_sub(start).min(BLOCK);
        // SAFETY: `self` proves the instructions, and the mask keeps the load within the slice.
        unsafe {
            let mask = _bzhi_u64(u64::MAX, len as u32);
            (_mm512_maskz_loadu_epi8(mask, bytes.as_ptr().wrapping_add(start).cast()), mask)
        }
    }

    /// Gathers the first 32 bytes that `mask` selects from `bytes[start..]`, in two halves.
    #[inline(always)]
    fn select(self, mask: u64, bytes: &[u8], start: usize) -> [__m128i; 2] {
        // SAFETY: `self` proves the instructions.
        unsafe {
            let selected = _mm512_maskz_compress_epi8(mask, self.load_from(bytes, start).0);
            [_mm512_castsi512_si128(selected), _mm512_extracti32x4_epi32::<1>(selected)]
        }
    }

    /// Looks up the classes of 16 characters of two or three bytes. The three arguments hold their
    /// first, second and third bytes.
    #[inline(always)]
    fn classes(self, first: __m128i, second: __m128i, third: __m128i) -> __m128i {
        // SAFETY: `self` proves the instructions. Each index is below 2¹⁶, and the table has three
        // more bytes than that, so each four bytes that are gathered lie within it.
        unsafe {
            let all = _mm512_set1_epi32;
            let first = _mm512_cvtepu8_epi32(first);
            let second = _mm512_and_si512(_mm512_cvtepu8_epi32(second), all(0x3F));
            let third = _mm512_and_si512(_mm512_cvtepu8_epi32(third), all(0x3F));
            let high_bits = _mm512_slli_epi32::<6>(_mm512_and_si512(first, all(0x1F)));
            let of_two = _mm512_or_si512(high_bits, second);
            let has_three = _mm512_cmpge_epu32_mask(first, all(0xE0));
            let points =
                _mm512_mask_or_epi32(of_two, has_three, _mm512_slli_epi32::<6>(of_two), third);
            let indexes = _mm512_and_si512(points, all(0xFFFF));
            _mm512_cvtepi32_epi8(_mm512_i32gather_epi32::<1>(indexes, BASIC_PLANE.as_ptr().cast()))
        }
    }
}

impl Instructions for Avx512 {
    type Vector = Bytes;

    #[inline(always)]
    fn load(self, bytes: &[u8; BLOCK]) -> Bytes {
        Bytes(vector(*bytes))
    }

    #[inline(always)]
    fn load_few(self, bytes: &[u8]) -> Bytes {
        Bytes(self.load_from(bytes, 0).0)
    }

    #[inline(always)]
    fn write_positions(
        self,
        mask: u64,
        base: usize,
        offsets: Option<&[u8; BLOCK]>,
        out: &mut [usize; BLOCK],
    ) {
        /// Nearly every block has no more pieces than this.
        const LIKELY: usize = 24;
        let (likely, rest) = out.split_at_mut(LIKELY);
        // SAFETY: `self` proves the instructions, and each store fills one group of eight.
        unsafe {
            let offsets = offsets.map_or(INDEXES, |offsets| vector(*offsets));
            let mut selected = _mm512_maskz_compress_epi8(mask, offsets);
            let base = _mm512_set1_epi64(base as i64);
            for (part, is_needed) in [(likely, true), (rest, mask.count_ones() > LIKELY as u32)] {
                if !is_needed {
                    break;
                }
                for group in part.as_chunks_mut::<8>().0 {
                    let eight = _mm512_cvtepu8_epi64(_mm512_castsi512_si128(selected));
                    _mm512_storeu_si512(group.as_mut_ptr().cast(), _mm512_add_epi64(eight, base));
                    selected = _mm512_alignr_epi64::<1>(selected, selected);
                }
            }
        }
    }

    /// Takes 64 bytes at a time. It replaces the first byte of each wide character by its class,
    /// drops the character's other bytes, and appends the result to the block. It gives up at a
    /// character of four bytes.
    #[inline(always)]
    fn narrow(self, text: &str) -> Option<Narrowed> {
        let (text, mut base, mut len) = (text.as_bytes(), 0, 0);
        // SAFETY: `self` proves the instructions, and any vector is a valid array of bytes.
        unsafe {
            let (mut bytes, mut offsets) = (_mm512_setzero_si512(), _mm512_setzero_si512());
            while len < BLOCK && base < text.len() {
                let (window, present) = self.load_from(text, base);
                if Bytes(window).between(0xF0, 0xFF) != 0 {
                    return None;
                }
                let starts = present & !Bytes(window).between(0x80, 0xBF);
                let wide = starts & Bytes(window).high();
                // At most 32 wide characters start in a window.
                let first = self.select(wide, text, base);
                let second = self.select(wide, text, base + 1);
                let third = self.select(wide, text, base + 2);
                let mut classes =
                    _mm512_zextsi128_si512(self.classes(first[0], second[0], third[0]));
                if wide.count_ones() > 16 {
                    let more = self.classes(first[1], second[1], third[1]);
                    classes = _mm512_inserti32x4::<1>(classes, more);
                }
                let narrowed = _mm512_mask_expand_epi8(window, wide, classes);
                let places = _mm512_add_epi8(INDEXES, _mm512_set1_epi8(base as i8));
                let free = u64::MAX << len;
                let narrowed = _mm512_maskz_compress_epi8(starts, narrowed);
                bytes = _mm512_mask_expand_epi8(bytes, free, narrowed);
                let places = _mm512_maskz_compress_epi8(starts, places);
                offsets = _mm512_mask_expand_epi8(offsets, free, places);
                (base, len) = (base + BLOCK, len + starts.count_ones() as usize);
            }
            let [bytes, byte_offsets] =
                transmute::<[__m512i; 2], [[u8; BLOCK]; 2]>([bytes, offsets]);
            Some(Narrowed { bytes, byte_offsets, len: len.min(BLOCK) })
        }
    }
}

#[derive(Clone, Copy)]
pub struct Bytes(__m512i);

impl Vector for Bytes {
    #[inline(always)]
    fn equal(self, byte: u8) -> u64 {
        // SAFETY: `self` proves the instructions.
        opaque(unsafe { _mm512_cmpeq_epi8_mask(self.0, _mm512_set1_epi8(byte as i8)) })
    }

    #[inline(always)]
    fn between(self, low: u8, high: u8) -> u64 {
        // SAFETY: `self` proves the instructions.
        opaque(unsafe {
            let distance = _mm512_sub_epi8(self.0, _mm512_set1_epi8(low as i8));
            _mm512_cmple_epu8_mask(distance, _mm512_set1_epi8((high - low) as i8))
        })
    }

    #[inline(always)]
    fn high(self) -> u64 {
        // SAFETY: `self` proves the instructions.
        opaque(unsafe { _mm512_movepi8_mask(self.0) })
    }
}

#[inline(always)]
const fn vector(bytes: [u8; BLOCK]) -> __m512i {
    // SAFETY: the sizes are equal, and any bytes are a valid vector.
    unsafe { transmute(bytes) }
}
