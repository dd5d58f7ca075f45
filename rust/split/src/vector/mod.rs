//! What splitting asks of SIMD: chiefly, 64 bytes in and a 64-bit mask out. The crate's `unsafe`
//! code is in the modules below, one for each instruction set.

#[cfg(target_arch = "x86_64")]
mod avx2;
#[cfg(target_arch = "x86_64")]
mod avx512;
#[cfg(all(target_arch = "aarch64", target_feature = "neon"))]
mod neon;
mod scalar;

use once_cell::race::{OnceBool, OnceBox};

#[cfg(target_arch = "x86_64")]
pub use avx512::Avx512;

use crate::block::{BLOCK, Narrowed};

/// False if `OMNITOK_SIMD=off` asks for portable code in place of every fast path that depends on
/// the processor or the interpreter. The variable is read once.
#[inline]
pub fn simd_is_on() -> bool {
    static IS_ON: OnceBool = OnceBool::new();
    IS_ON.get_or_init(|| !is_limited_to("off"))
}

fn is_limited_to(limit: &str) -> bool {
    std::env::var_os("OMNITOK_SIMD").is_some_and(|value| value == limit)
}

/// A block of bytes. Bit `i` of each result is about byte `i`.
pub trait Vector: Copy {
    fn equal(self, byte: u8) -> u64;
    /// The bytes from `low` to `high`, inclusive. The two must be less than 127 apart.
    fn between(self, low: u8, high: u8) -> u64;
    /// The bytes that are not ASCII.
    fn high(self) -> u64;
}

/// An instruction set. A value of such a type proves that the processor has it. The provided
/// methods are portable, and a set replaces those for which it has better instructions.
pub trait Instructions: Copy {
    type Vector: Vector;

    fn load(self, bytes: &[u8; BLOCK]) -> Self::Vector;

    /// Loads fewer bytes than a block, followed by zeros.
    #[inline(always)]
    fn load_few(self, bytes: &[u8]) -> Self::Vector {
        let mut padded = [0; BLOCK];
        padded[..bytes.len()].copy_from_slice(bytes);
        self.load(&padded)
    }

    /// Writes the position of each character that `mask` selects. It is `base` plus the
    /// character's entry in `offsets`, or plus its index if there are none.
    ///
    /// The positions are written in groups of a fixed size, which saves a branch for each. So the
    /// rest of `out` may be overwritten too.
    #[inline(always)]
    fn write_positions(
        self,
        mut mask: u64,
        base: usize,
        offsets: Option<&[u8; BLOCK]>,
        out: &mut [usize; BLOCK],
    ) {
        let (likely, rest) = out.split_at_mut(16);
        let mut fill = |group: &mut [usize]| {
            for position in group {
                *position = base + offset(offsets, mask.trailing_zeros());
                mask &= mask.wrapping_sub(1);
            }
            mask != 0
        };
        let _ = fill(likely) && rest.as_chunks_mut::<8>().0.iter_mut().all(|group| fill(group));
    }

    /// Does the work of [`Narrowed::new`] for any pattern but DeepSeek's, or else returns `None`.
    #[inline(always)]
    fn narrow(self, _text: &str) -> Option<Narrowed> {
        None
    }
}

/// Where the character of this index starts in its block. Without `offsets`, each is one byte.
#[inline(always)]
pub fn offset(offsets: Option<&[u8; BLOCK]>, index: u32) -> usize {
    offsets.map_or(index as usize, |offsets| offsets[index as usize % BLOCK].into())
}

/// Work that is compiled once for each instruction set.
pub trait Job {
    fn run(&mut self, simd: impl Instructions);
}

/// An instruction set that this processor has.
#[derive(Debug, Clone, Copy)]
pub enum Simd {
    Scalar,
    #[cfg(target_arch = "x86_64")]
    Avx2(avx2::Avx2),
    #[cfg(target_arch = "x86_64")]
    Avx512(Avx512),
    #[cfg(all(target_arch = "aarch64", target_feature = "neon"))]
    Neon,
}

impl Simd {
    /// The instruction sets that this processor can run, with the fastest last.
    pub fn available() -> Vec<Self> {
        let mut all = vec![Self::Scalar];
        #[cfg(target_arch = "x86_64")]
        all.extend(avx2::Avx2::detect().map(Self::Avx2));
        #[cfg(target_arch = "x86_64")]
        all.extend(Avx512::detect().map(Self::Avx512));
        #[cfg(all(target_arch = "aarch64", target_feature = "neon"))]
        all.extend([Self::Neon]);
        all
    }

    #[inline]
    pub fn chosen() -> Self {
        static CHOSEN: OnceBox<Simd> = OnceBox::new();
        let best = || Simd::available().pop().filter(|_| simd_is_on()).unwrap_or(Simd::Scalar);
        *CHOSEN.get_or_init(|| Box::new(best()))
    }

    pub fn run(self, job: &mut impl Job) {
        match self {
            Self::Scalar => job.run(scalar::Scalar),
            #[cfg(target_arch = "x86_64")]
            Self::Avx2(avx2) => avx2.run(job),
            #[cfg(target_arch = "x86_64")]
            Self::Avx512(avx512) => avx512.run(job),
            #[cfg(all(target_arch = "aarch64", target_feature = "neon"))]
            Self::Neon => job.run(neon::Neon),
        }
    }
}
