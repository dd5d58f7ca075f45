//! x86-64 with AVX2, chosen at run time. A [`Bytes`] is made only by an [`Avx2`], so holding
//! either proves that the instructions exist.
#![allow(unsafe_code)]

use std::arch::is_x86_feature_detected as has;
use std::arch::x86_64::*;

use super::{Instructions, Job, Vector};
use crate::block::BLOCK;

/// Proof that the processor has AVX2 and the bit instructions that came with it.
#[derive(Debug, Clone, Copy)]
pub struct Avx2(());

impl Avx2 {
    pub fn detect() -> Option<Self> {
        let found = has!("avx2") && has!("bmi1") && has!("bmi2") && has!("lzcnt") && has!("popcnt");
        found.then_some(Self(()))
    }

    pub fn run(self, job: &mut impl Job) {
        #[target_feature(enable = "avx2,bmi1,bmi2,lzcnt,popcnt")]
        fn run(simd: Avx2, job: &mut impl Job) {
            job.run(simd);
        }
        // SAFETY: `self` proves each feature that the function enables.
        unsafe { run(self, job) }
    }
}

impl Instructions for Avx2 {
    type Vector = Bytes;

    #[inline(always)]
    fn load(self, bytes: &[u8; BLOCK]) -> Bytes {
        // SAFETY: the sizes are equal, and any bytes are a valid vector.
        Bytes(unsafe { std::mem::transmute::<[u8; BLOCK], [__m256i; 2]>(*bytes) })
    }
}

#[derive(Clone, Copy)]
pub struct Bytes([__m256i; 2]);

impl Vector for Bytes {
    #[inline(always)]
    fn equal(self, byte: u8) -> u64 {
        let [a, b] = self.0;
        // SAFETY: `self` proves AVX2.
        unsafe {
            let byte = _mm256_set1_epi8(byte as i8);
            Self([_mm256_cmpeq_epi8(a, byte), _mm256_cmpeq_epi8(b, byte)]).high()
        }
    }

    #[inline(always)]
    fn between(self, low: u8, high: u8) -> u64 {
        let [a, b] = self.0;
        // SAFETY: `self` proves AVX2.
        unsafe {
            // The comparison is signed, so move the range to the bottom of `i8` first.
            let shift = _mm256_set1_epi8(0x80_u8.wrapping_sub(low) as i8);
            let limit = _mm256_set1_epi8((0x80 + (high - low) + 1) as i8);
            let (a, b) = (_mm256_add_epi8(a, shift), _mm256_add_epi8(b, shift));
            Self([_mm256_cmpgt_epi8(limit, a), _mm256_cmpgt_epi8(limit, b)]).high()
        }
    }

    #[inline(always)]
    fn high(self) -> u64 {
        let [a, b] = self.0;
        // SAFETY: `self` proves AVX2.
        let (a, b) = unsafe { (_mm256_movemask_epi8(a), _mm256_movemask_epi8(b)) };
        opaque(u64::from(a as u32) | u64::from(b as u32) << 32)
    }
}

/// Hides where a mask came from. LLVM would move the algebra on it back into vectors and then
/// extract the bits one at a time, which doubles the cost of splitting.
#[inline(always)]
pub fn opaque(mut mask: u64) -> u64 {
    // SAFETY: the assembly is a comment.
    unsafe {
        std::arch::asm!("/* {0} */", inout(reg) mask, options(pure, nomem, nostack, preserves_flags))
    };
    mask
}
