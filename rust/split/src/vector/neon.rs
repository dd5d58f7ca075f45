//! 64-bit Arm. This module is compiled only for targets that always have NEON.
#![allow(unsafe_code)]

use std::arch::aarch64::*;

use super::{Instructions, Vector};
use crate::block::BLOCK;

#[derive(Clone, Copy)]
pub struct Neon;

impl Instructions for Neon {
    type Vector = Bytes;

    #[inline(always)]
    fn load(self, bytes: &[u8; BLOCK]) -> Bytes {
        // SAFETY: the target has NEON, and the load reads exactly the 64 bytes.
        Bytes(unsafe { vld4q_u8(bytes.as_ptr()) })
    }
}

/// The bytes dealt round four registers: lane `i` of register `r` holds byte `4 * i + r`.
#[derive(Clone, Copy)]
pub struct Bytes(uint8x16x4_t);

impl Bytes {
    /// Gathers the top bit of what `test` gives for each byte.
    #[inline(always)]
    fn mask(self, test: impl Fn(uint8x16_t) -> uint8x16_t) -> u64 {
        let uint8x16x4_t(a, b, c, d) = self.0;
        // SAFETY: the target has NEON.
        unsafe {
            // Shift four flags into each lane's top half, copy them to its bottom half, and
            // keep the middle byte of each two lanes.
            let (ab, cd) = (vsriq_n_u8::<1>(test(b), test(a)), vsriq_n_u8::<1>(test(d), test(c)));
            let nibbles = vsriq_n_u8::<2>(cd, ab);
            let doubled = vreinterpretq_u16_u8(vsriq_n_u8::<4>(nibbles, nibbles));
            vget_lane_u64::<0>(vreinterpret_u64_u8(vshrn_n_u16::<4>(doubled)))
        }
    }
}

impl Vector for Bytes {
    #[inline(always)]
    fn equal(self, byte: u8) -> u64 {
        // SAFETY: the target has NEON.
        self.mask(|bytes| unsafe { vceqq_u8(bytes, vdupq_n_u8(byte)) })
    }

    #[inline(always)]
    fn between(self, low: u8, high: u8) -> u64 {
        // SAFETY: the target has NEON.
        self.mask(|bytes| unsafe {
            vcleq_u8(vsubq_u8(bytes, vdupq_n_u8(low)), vdupq_n_u8(high - low))
        })
    }

    #[inline(always)]
    fn high(self) -> u64 {
        self.mask(|bytes| bytes)
    }
}
