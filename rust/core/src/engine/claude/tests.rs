//! The splitter, the cache and the safe cuts, against encoding a text whole.

use fastrand::Rng;

use super::*;

#[rustfmt::skip]
const PARTS: &[&str] = &[
    " ", " ", " ", "\n", "\r\n", "\r", "\t", "'", "'", "s", "ll", "word", "A", "NASA", "1", ",", "=",
    "é", "İ", "Ⓐ", "ᄀ", "\u{1161}", "\u{958}", "\u{301}", "\u{338}", "\u{E4D}", "\u{E32}", "中", "。",
    "😀", "\u{FE0F}", "’", "“", "—", "×", "²", "٣", "१", "\u{A0}", "\u{3000}", "\u{E000}", "\x01", "\0",
];

#[test]
fn pieces_and_safe_cuts_give_the_ids_of_the_whole() {
    let (rng, mut cut_count) = (&mut Rng::with_seed(1), 0);
    for row in omnitok_catalog::CATALOG.claude.encodings.values() {
        let (_, tables) =
            omnitok_vocab::TABLES.iter().find(|(name, _)| *name == row.pieces).unwrap();
        let engine = Claude::new(row, Arc::new(Claude::open(row, tables).unwrap()));
        for _ in 0..20_000 {
            let palette = rng.choose_multiple(PARTS, 7);
            let text: String = (0..rng.usize(1..14)).map(|_| *palette[rng.usize(..7)]).collect();
            let part = |bytes: Range<usize>| Part {
                continued: bytes.start > 0,
                text: &text[bytes],
                parse_special: true,
            };
            let mut whole = TokenSink::Ids(Vec::new());
            engine.run_whole(part(0..text.len()), true, &mut whole).unwrap();
            let whole = whole.into_ids();

            let neighbours = text.chars().zip(text.char_indices().skip(1));
            let cuts = neighbours.filter(|&(before, (_, after))| engine.can_cut(before, after));
            for at in cuts.map(|(_, (at, _))| at).chain([text.len()]) {
                let mut halves = TokenSink::Ids(Vec::new());
                engine.run(part(0..at), &mut halves).unwrap();
                engine.run(part(at..text.len()), &mut halves).unwrap();
                assert_eq!(halves.into_ids(), whole, "{text:?} cut at {at}");
                cut_count += usize::from(at < text.len());
            }
        }
    }
    assert!(cut_count > 20_000, "only {cut_count} cuts were tried");
}
