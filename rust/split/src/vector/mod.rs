//! 64 bytes in, a 64-bit mask out: all that splitting asks of SIMD. The crate's `unsafe` code
//! is in the modules below, one for each instruction set.

#[cfg(target_arch = "x86_64")]
mod avx2;
#[cfg(all(target_arch = "aarch64", target_feature = "neon"))]
mod neon;
mod scalar;

use once_cell::race::{OnceBool, OnceBox};

use crate::block::BLOCK;

/// False if `OMNITOK_SIMD=off` asks for portable code in place of every fast path that depends on
/// the processor or the interpreter. The variable is read once.
#[inline]
pub fn simd_is_on() -> bool {
    static IS_ON: OnceBool = OnceBool::new();
    IS_ON.get_or_init(|| std::env::var_os("OMNITOK_SIMD").is_none_or(|value| value != "off"))
}

/// A block of bytes. Bit `i` of each result is about byte `i`.
pub trait Vector: Copy {
    fn equal(self, byte: u8) -> u64;
    /// The bytes from `low` to `high`, inclusive. The two must be less than 127 apart.
    fn between(self, low: u8, high: u8) -> u64;
    /// The bytes that are not ASCII.
    fn high(self) -> u64;
}

/// Work that is compiled once for each instruction set.
pub trait Job {
    fn run<V: Vector>(&mut self, load: impl Fn(&[u8; BLOCK]) -> V);
}

/// An instruction set that this processor has.
#[derive(Debug, Clone, Copy)]
pub enum Simd {
    Scalar,
    #[cfg(target_arch = "x86_64")]
    Avx2(avx2::Detected),
    #[cfg(all(target_arch = "aarch64", target_feature = "neon"))]
    Neon,
}

impl Simd {
    /// The instruction sets that this processor can run, with the fastest last.
    pub fn available() -> Vec<Self> {
        let mut all = vec![Self::Scalar];
        #[cfg(target_arch = "x86_64")]
        all.extend(avx2::Detected::new().map(Self::Avx2));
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
            Self::Scalar => job.run(scalar::Scalar::load),
            #[cfg(target_arch = "x86_64")]
            Self::Avx2(detected) => detected.run(job),
            #[cfg(all(target_arch = "aarch64", target_feature = "neon"))]
            Self::Neon => job.run(neon::Neon::load),
        }
    }
}
