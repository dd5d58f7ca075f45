//! The formats that are JSON, and the files that Transformers keeps beside them.

use omnitok_split::Pattern;
use serde_json::{Value, json};

use super::{MERGED, TEXTS, base64, byte_char, byte_token, charsmap, each_byte};
use crate::files::pack;

const SPACE: &str = "\u{2581}";

pub fn json() -> Vec<Vec<u8>> {
    let specs = [byte_level(), metaspace(), words()].concat();
    let mut folders: Vec<Vec<(&str, String)>> =
        specs.iter().map(|spec| vec![("tokenizer.json", spec.to_string())]).collect();
    folders.extend([tekken(), grok()].map(|file| vec![("model", file.to_string())]));
    folders.push(vocab_json());
    let seed = |(files, text): (&Vec<(&str, String)>, &&str)| {
        pack(text, &Vec::from_iter(files.iter().map(|(name, file)| (*name, file.as_bytes()))))
    };
    folders.iter().zip(TEXTS.iter().cycle()).map(seed).collect()
}

pub fn abbreviations() -> Vec<(&'static str, Vec<u8>)> {
    let each = |entry: fn(u8) -> Value| each_byte(",", |byte| entry(byte).to_string());
    let ids = |spell: fn(u8) -> String| each_byte(",", |id| format!("{}:{id}", json!(spell(id))));
    vec![
        (r#""$chars":0"#, ids(byte_char)),
        (r#""$bytes":0"#, ids(byte_token)),
        (r#""$tekken""#, each(|byte| json!({"rank": byte, "token_bytes": base64([byte])}))),
        (r#""$grok""#, each(|byte| json!({"token": byte, "bytes": [byte]}))),
        ("$charsmap", base64(charsmap(256)).into()),
    ]
}

fn added(text: &str, special: bool) -> Value {
    json!({"id": 0, "content": text, "special": special, "normalized": !special,
           "lstrip": text == "<mask>", "rstrip": false, "single_word": false})
}

fn byte_level_vocab() -> Value {
    json!({"$chars": 0, "ab": 256, "abb": 257, "\u{120}a": 258, "<s>": 259, "</s>": 260})
}

fn byte_level() -> Vec<Value> {
    let stage = |use_regex| json!({"type": "ByteLevel", "add_prefix_space": false, "trim_offsets": true, "use_regex": use_regex});
    let split = |regex| json!({"type": "Split", "pattern": {"Regex": regex}, "behavior": "Isolated", "invert": false});
    let digits = json!({"type": "Digits", "individual_digits": true});
    let spec = |normalizer: Value, stages: Value| {
        json!({
            "added_tokens": [added("<s>", true), added("<mask>", true), added("<u>", false)],
            "normalizer": normalizer,
            "pre_tokenizer": {"type": "Sequence", "pretokenizers": stages},
            "post_processor": {"type": "RobertaProcessing", "cls": ["<s>", 259], "sep": ["</s>", 260],
                               "trim_offsets": true, "add_prefix_space": false},
            "decoder": stage(true),
            "model": {"type": "BPE", "vocab": byte_level_vocab(), "ignore_merges": false,
                      "merges": ["a b", "ab b", "\u{120} a"]},
        })
    };
    let others = json!([{"type": "NFKC"}, {"type": "Lowercase"},
                        {"type": "Strip", "strip_left": false, "strip_right": true}]);
    vec![
        spec(Value::Null, json!([stage(true)])),
        spec(json!({"type": "NFC"}), json!([split(Pattern::Qwen2.regexes()[0]), stage(false)])),
        spec(Value::Null, json!([digits, split("[ab]+"), stage(false)])),
        spec(json!({"type": "Sequence", "normalizers": others}), json!([stage(true)])),
    ]
}

fn metaspace() -> Vec<Value> {
    let replace = |old, new| json!({"type": "Replace", "pattern": {"String": old}, "content": new});
    let spec = |normalizer: Value, pre_tokenizer: Value| {
        json!({
            "added_tokens": [added("<s>", true), added("<u>", false)],
            "normalizer": normalizer,
            "pre_tokenizer": pre_tokenizer,
            "post_processor": {
                "type": "TemplateProcessing", "pair": [],
                "single": [{"SpecialToken": {"id": "<s>", "type_id": 0}}, {"Sequence": {"id": "A", "type_id": 0}}],
                "special_tokens": {"<s>": {"id": "<s>", "ids": [256], "tokens": ["<s>"]}},
            },
            "decoder": {"type": "Sequence", "decoders": [
                replace(SPACE, " "), {"type": "ByteFallback"}, {"type": "Fuse"},
                {"type": "Strip", "content": " ", "start": 1, "stop": 0},
            ]},
            "model": {
                "type": "BPE", "byte_fallback": true, "fuse_unk": true, "unk_token": "<s>",
                "vocab": {"$bytes": 0, "<s>": 256, "a": 257, "b": 258, SPACE: 259, "ab": 260, "\u{2581}ab": 261},
                "merges": [["a", "b"], [SPACE, "ab"]],
            },
        })
    };
    let prefixed = json!([{"type": "Prepend", "prepend": SPACE}, replace(" ", SPACE)]);
    let stage = json!({"type": "Metaspace", "replacement": SPACE, "prepend_scheme": "first", "split": false});
    vec![
        spec(replace(" ", SPACE), Value::Null),
        spec(json!({"type": "Sequence", "normalizers": prefixed}), Value::Null),
        spec(Value::Null, stage),
    ]
}

fn words() -> Vec<Value> {
    let stage = json!({"type": "Metaspace", "replacement": SPACE, "prepend_scheme": "always", "split": true});
    let bert = json!({
        "added_tokens": [added("[CLS]", true)],
        "normalizer": {"type": "BertNormalizer", "clean_text": true, "handle_chinese_chars": true,
                       "strip_accents": null, "lowercase": true},
        "pre_tokenizer": {"type": "BertPreTokenizer"},
        "decoder": {"type": "WordPiece", "prefix": "##", "cleanup": true},
        "model": {"type": "WordPiece", "unk_token": "[UNK]", "continuing_subword_prefix": "##",
                  "max_input_chars_per_word": 100,
                  "vocab": {"[UNK]": 0, "[CLS]": 1, "a": 2, "##b": 3, "ab": 4, ".": 5, "e": 6}},
    });
    let unigram = |first: &str| {
        json!({
            "added_tokens": [added("<s>", true), added("<mask>", true)],
            "normalizer": {"type": "Precompiled", "precompiled_charsmap": "$charsmap"},
            "pre_tokenizer": {"type": "Sequence", "pretokenizers": [{"type": first}, stage]},
            "decoder": stage,
            "model": {"type": "Unigram", "unk_id": 0, "byte_fallback": false, "vocab": [
                ["<unk>", 0.0], ["<s>", 0.0], [SPACE, -2.0], ["a", -3.0], ["b", -3.0], ["ab", -4.0],
                ["\u{2581}a", -3.5],
            ]},
        })
    };
    vec![bert, unigram("WhitespaceSplit"), unigram("Whitespace")]
}

fn tekken() -> Value {
    let token = |(token, rank): (&str, u32)| json!({"rank": rank, "token_bytes": base64(token)});
    let vocab = [json!("$tekken")].into_iter().chain(MERGED.into_iter().zip(256..).map(token));
    json!({
        "config": {"pattern": Pattern::Tekken.regexes()[0], "default_vocab_size": 263,
                   "default_num_special_tokens": 4},
        "vocab": Vec::from_iter(vocab),
        "special_tokens": [{"rank": 0, "token_str": "<unk>"}, {"rank": 1, "token_str": "<s>"}],
    })
}

fn grok() -> Value {
    let token = |(token, id): (&str, u32)| json!({"token": id, "bytes": token.as_bytes()});
    let regular = [json!("$grok")].into_iter().chain(MERGED.into_iter().zip(256..).map(token));
    json!({
        "regular_tokens": Vec::from_iter(regular),
        "special_tokens": [token(("<|eos|>", 260)), token(("<s>", 261))],
        "default_allowed_special": [b"<s>"],
        "word_split": "V1",
    })
}

fn vocab_json() -> Vec<(&'static str, String)> {
    let config = json!({
        "tokenizer_class": "RobertaTokenizer", "add_prefix_space": true, "model_max_length": 512,
        "added_tokens_decoder": {"261": added("<mask>", true)}, "bos_token": {"content": "<s>"},
        "chat_template": [{"name": "default", "template": "{{ messages }}"}],
    });
    let model = json!({"model_type": "qwen2", "max_position_embeddings": 514, "eos_token_id": 260});
    vec![
        ("model", byte_level_vocab().to_string()),
        ("merges.txt", "#version: 0.2\na b\nab b\n\u{120} a\n".into()),
        ("tokenizer_config.json", config.to_string()),
        ("config.json", model.to_string()),
        ("added_tokens.json", json!({"<u>": 262}).to_string()),
        ("special_tokens_map.json", json!({"additional_special_tokens": ["</s>"]}).to_string()),
    ]
}
