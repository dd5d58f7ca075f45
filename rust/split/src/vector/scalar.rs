//! The reference implementation, without SIMD, for every other processor and for tests.

use super::{Instructions, Vector};
use crate::block::BLOCK;

#[derive(Clone, Copy)]
pub struct Scalar;

impl Instructions for Scalar {
    type Vector = Bytes;

    fn load(self, bytes: &[u8; BLOCK]) -> Bytes {
        Bytes(*bytes)
    }
}

#[derive(Clone, Copy)]
pub struct Bytes([u8; BLOCK]);

impl Bytes {
    fn mask(self, test: impl Fn(u8) -> bool) -> u64 {
        // The multiplication gathers the low bits of eight bytes into the top byte.
        let gather =
            |word| (u64::from_le_bytes(word).wrapping_mul(0x0102_0408_1020_4080) >> 56) as u8;
        let flags = self.0.map(|byte| u8::from(test(byte)));
        u64::from_le_bytes(std::array::from_fn(|i| gather(flags.as_chunks().0[i])))
    }
}

impl Vector for Bytes {
    fn equal(self, byte: u8) -> u64 {
        self.mask(|other| other == byte)
    }

    fn between(self, low: u8, high: u8) -> u64 {
        self.mask(|byte| (low..=high).contains(&byte))
    }

    fn high(self) -> u64 {
        self.mask(|byte| !byte.is_ascii())
    }
}
