use fastrand::Rng;
use omnitok_split::Pattern;

use super::*;

const PARTS: &[&str] = &[
    "a", "word", "A", "S", "ſ", "ß", "é", "\u{301}", "中", "あ", "ア", "1", "234", "²", " ", "  ",
    "\n", "\r", "\t", "\u{85}", "\u{A0}", "\u{180E}", "\u{1C}", "\u{2028}", "'", "'s", "'LL", ".",
    "/", "-", "_", "😀", "\0",
];

fn matches(regex: &Regex, text: &str) -> Result<Vec<Range<usize>>> {
    let mut found = Vec::new();
    let keep = |range, _: &mut WorkLimit| {
        found.push(range);
        Ok(())
    };
    regex.for_each_match(text, &mut WorkLimit::new(), keep)?;
    Ok(found)
}

fn texts() -> impl Iterator<Item = String> {
    let mut rng = Rng::with_seed(0);
    (0..2000).map(move |_| (0..rng.usize(..14)).map(|_| *rng.choice(PARTS).unwrap()).collect())
}

#[test]
fn the_dfa_finds_what_both_backtracking_engines_find() {
    let published = [Pattern::Gpt2, Pattern::Llama3, Pattern::O200k, Pattern::DeepSeek];
    let others =
        [r"[\p{Han}]+|[\p{L}&&[^\p{Han}]]+|\s+(?!\S)|\s", r"\d|.{1,3}", " [^ ]*", "(a|aw)(o)?"];
    let chars: Vec<char> = (char::MIN..=char::MAX).step_by(3).collect();
    for pattern in published.iter().flat_map(|pattern| pattern.regexes()).chain(&others) {
        let dfa = Regex::Dfa(Dfa::new(pattern).expect(pattern).into());
        for dialect in [Dialect::Tiktoken, Dialect::Oniguruma] {
            let reference = Regex::backtracking(pattern, dialect).unwrap();
            for text in texts().chain(chars.chunks(500).map(String::from_iter)) {
                let is_same = matches(&dfa, &text).unwrap() == matches(&reference, &text).unwrap();
                assert!(is_same, "{pattern} on {:?}", text.chars().take(50).collect::<String>());
            }
        }
    }
}

#[test]
fn syntax_that_dialects_read_differently_is_left_to_them() {
    for pattern in [
        r"a++",
        r"a{2}?",
        r"\w",
        r"^a",
        r"(?i:ss)",
        r"(?i)a",
        "[[:alpha:]]",
        r"\xE9",
        "a*",
        "(a*)+b",
    ] {
        assert!(Dfa::new(pattern).is_none(), "{pattern}");
    }
}

#[test]
fn trying_each_position_finds_what_onigurumas_search_finds() {
    for pattern in [r"\w+(?=\s)|\s", r"\p{L}*", r"(?<=a)|\b", r"^.|.$", r"\s\K\S"] {
        let Ok(Regex::Oniguruma(onig)) = Regex::backtracking(pattern, Dialect::Oniguruma) else {
            panic!("{pattern} is valid");
        };
        let searched: Vec<Vec<_>> = texts()
            .map(|text| onig.find_iter(&text).map(|(start, end)| start..end).collect())
            .collect();
        let regex = Regex::Oniguruma(onig);
        for (text, expected) in texts().zip(searched) {
            assert_eq!(matches(&regex, &text).unwrap(), expected, "{pattern} on {text:?}");
        }
    }
}
