//! The entry points that libFuzzer calls.

use std::sync::LazyLock;

use libfuzzer_sys::{fuzz_mutator, fuzz_target, fuzzer_mutate};
use omnitok_fuzz::Target;

static TARGET: LazyLock<&Target> = LazyLock::new(omnitok_fuzz::chosen);

fuzz_target!(init: start(), |input: &[u8]| {
    (TARGET.check)(input);
});

fuzz_mutator!(|buffer: &mut [u8], len: usize, max_len: usize, seed: u32| {
    let rng = &mut fastrand::Rng::with_seed(seed.into());
    let input = omnitok_fuzz::mutate(&buffer[..len], rng, |bytes, _| {
        let len = bytes.len();
        bytes.resize(len + 64, 0);
        let len = fuzzer_mutate(bytes, len, len + 64);
        bytes.truncate(len);
    });
    let len = input.len().min(max_len);
    buffer[..len].copy_from_slice(&input[..len]);
    len
});

fn start() {
    // libFuzzer's hook would abort on the panics of `tokenizers`, which omnitok turns into errors.
    // One that nothing catches still ends the run.
    std::panic::set_hook(Box::new(|panic| {
        if panic.location().is_some_and(|at| std::path::Path::new(at.file()).is_relative()) {
            eprintln!("{panic}");
        }
    }));
    let corpus = std::env::var("OMNITOK_FUZZ_CORPUS").expect("fuzz/run sets it");
    for (number, seed) in (TARGET.seeds)().iter().enumerate() {
        std::fs::write(format!("{corpus}/seed-{number}"), seed).expect("the corpus is a folder");
    }
}
