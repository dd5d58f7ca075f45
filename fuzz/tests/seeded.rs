//! Each target on its seeds and on seeded mutations of them, in a process with a cache of its own.

use std::process::Command;

const ROUNDS: usize = 1000;

#[test]
fn each_target_holds_for_mutations_of_its_seeds() {
    for target in omnitok_fuzz::TARGETS {
        let cache = tempfile::tempdir().unwrap();
        let output = Command::new(env!("CARGO_BIN_EXE_omnitok-fuzz"))
            .env("OMNITOK_FUZZ_TARGET", target.name)
            .env("OMNITOK_CACHE_DIR", cache.path())
            .arg(ROUNDS.to_string())
            .output()
            .unwrap();
        let [stdout, stderr] =
            [&output.stdout, &output.stderr].map(|it| String::from_utf8_lossy(it));
        assert!(output.status.success(), "{}: {stderr}", target.name);
        let checked_count: usize = stdout.trim().parse().unwrap();
        assert!(checked_count > ROUNDS / 5, "{} checked only {checked_count}", target.name);
    }
}
