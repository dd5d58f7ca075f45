//! SentencePiece's models, by the numbers of the fields in its `ModelProto`.

use super::{TEXTS, byte_token, charsmap, each_byte};
use crate::files::pack;

/// Each token's text and type, which a GGUF numbers alike.
pub const PIECES: [(&str, u8); 10] = [
    ("<unk>", 2),
    ("<s>", 3),
    ("</s>", 3),
    ("<u>", 4),
    ("\u{2581}a", 1),
    ("ab", 1),
    ("\u{2581}ab", 1),
    ("\u{2581}", 1),
    ("a", 1),
    ("b", 1),
];

pub fn sentencepiece() -> Vec<Vec<u8>> {
    let scored =
        PIECES.iter().zip(0u8..).map(|(&(text, kind), id)| piece(text, -f32::from(id), kind));
    let pieces: Vec<u8> = scored.flatten().collect();
    let model = |algorithm: u8, bytes: &[u8], normalizer: &[u8]| {
        [&pieces, bytes, &field(2, &[3 << 3, algorithm]), &field(3, normalizer)].concat()
    };
    let keeps_spaces = [3 << 3, 1, 4 << 3, 0];
    let config = br#"{"add_eos_token":true,"added_tokens_decoder":{"300":{"content":"<mask>"}}}"#;
    let config = ("tokenizer_config.json", &config[..]);
    vec![
        pack(TEXTS[0], &[("model", &model(2, b"$pieces", &keeps_spaces)), config]),
        pack(TEXTS[1], &[("model", &model(2, b"", &keeps_spaces))]),
        pack(TEXTS[0], &[("model", &model(1, b"", &field(2, &charsmap(16))))]),
        pack(TEXTS[2], &[("model", &model(1, b"$pieces", &[]))]),
    ]
}

pub fn abbreviations() -> Vec<(&'static str, Vec<u8>)> {
    vec![("$pieces", each_byte("", |byte| piece(&byte_token(byte), 0.0, 6)))]
}

fn piece(text: &str, score: f32, kind: u8) -> Vec<u8> {
    let (text, score) = (field(1, text.as_bytes()), score.to_le_bytes());
    field(1, &[&text[..], &[2 << 3 | 5], &score, &[3 << 3, kind]].concat())
}

/// A field of fewer than 128 bytes.
fn field(number: u8, bytes: &[u8]) -> Vec<u8> {
    [&[number << 3 | 2, bytes.len() as u8], bytes].concat()
}
