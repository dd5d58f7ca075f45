//! Runs the target that `OMNITOK_FUZZ_TARGET` names: under libFuzzer if `fuzz/run` built it, and
//! else on as many seeded mutations as its argument says.

#![cfg_attr(fuzzing, no_main)]

#[cfg(fuzzing)]
mod libfuzzer;

#[cfg(not(fuzzing))]
fn main() {
    use bstr::ByteSlice;

    let target = omnitok_fuzz::chosen();
    let rounds = std::env::args().nth(1).and_then(|rounds| rounds.parse().ok());
    let check = |input: &[u8]| {
        std::panic::catch_unwind(|| (target.check)(input))
            .unwrap_or_else(|_| panic!("the input was {:?}", input.as_bstr()))
    };
    let seeds = (target.seeds)();
    for seed in &seeds {
        assert!(check(seed), "this seed is refused: {:?}", seed.as_bstr());
    }
    let rng = &mut fastrand::Rng::with_seed(1);
    let mutations = seeds.iter().cycle().take(rounds.expect("give a number of rounds"));
    let mutations = mutations.map(|seed| omnitok_fuzz::mutate(seed, rng, splice));
    println!("{}", mutations.filter(|input| check(input)).count());
}

/// Replaces a few bytes with a random one, or with others of the same input.
#[cfg(not(fuzzing))]
fn splice(bytes: &mut Vec<u8>, rng: &mut fastrand::Rng) {
    let mut stretch = || {
        let start = rng.usize(..=bytes.len());
        start..bytes.len().min(start + rng.usize(..4))
    };
    let (old, new) = (stretch(), bytes[stretch()].to_vec());
    bytes.splice(old, if rng.bool() { new } else { vec![rng.u8(..)] });
}
