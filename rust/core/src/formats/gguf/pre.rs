//! A GGUF does not store its split pattern. `tokenizer.ggml.pre` names it.
//!
//! Where llama.cpp only approximates a publisher's pattern, this is the publisher's.

use omnitok_split::Pattern;

use crate::error::{Error, Result};
use crate::spec::{Dialect, Split};

pub struct Pre {
    pub split: Split,
    pub whole_pieces: bool,
    /// For a file that does not say.
    pub adds_bos: bool,
}

const DEEPSEEK_CJK: &str = "[\u{4E00}-\u{9FA5}\u{800}-\u{4E00}\u{AC00}-\u{D7FF}]+";

const DEEPSEEK_PUNCTUATION: &str =
    "\\s?[!-/:-~\u{FF01}-\u{FF0F}\u{FF1A}-\u{FF5E}\u{2018}-\u{201F}\u{3000}-\u{3002}]+";

/// The letters that have a case, as DeepSeek's first models list them.
const DEEPSEEK_WORD: &str = "\\s?\
    [A-Za-z\u{B5}\u{C0}-\u{D6}\u{D8}-\u{F6}\u{F8}-\u{1BA}\u{1BC}-\u{1BF}\u{1C4}-\u{293}\
    \u{295}-\u{2AF}\u{370}-\u{373}\u{376}\u{377}\u{37B}-\u{37D}\u{37F}\u{386}\u{388}-\u{38A}\
    \u{38C}\u{38E}-\u{3A1}\u{3A3}-\u{3F5}\u{3F7}-\u{481}\u{48A}-\u{52F}\u{531}-\u{556}\
    \u{10A0}-\u{10C5}\u{13A0}-\u{13F5}\u{13F8}-\u{13FD}\u{1C90}-\u{1CBA}\u{1CBD}-\u{1CBF}\
    \u{1D00}-\u{1D2B}\u{1D6B}-\u{1D77}\u{1D79}-\u{1D9A}\u{1E00}-\u{1F15}\u{1F18}-\u{1F1D}\
    \u{1F20}-\u{1F45}\u{1F48}-\u{1F4D}\u{1F50}-\u{1F57}\u{1F59}\u{1F5B}\u{1F5D}\
    \u{1F5F}-\u{1F7D}\u{1F80}-\u{1FB4}\u{1FB6}-\u{1FBC}\u{1FBE}\u{1FC2}-\u{1FC4}\
    \u{1FC6}-\u{1FCC}\u{1FD0}-\u{1FD3}\u{1FD6}-\u{1FDB}\u{1FE0}-\u{1FEC}\u{1FF2}-\u{1FF4}\
    \u{1FF6}-\u{1FFC}\u{2102}\u{2107}\u{210A}-\u{2113}\u{2115}\u{2119}-\u{211D}\u{2124}\
    \u{2126}\u{2128}\u{212A}-\u{212D}\u{212F}-\u{2134}\u{2139}\u{213C}-\u{213F}\
    \u{2145}-\u{2149}\u{214E}\u{2183}\u{2184}\u{2C00}-\u{2C7B}\u{2C7E}-\u{2CE4}\
    \u{2CEB}-\u{2CEE}\u{2CF2}\u{2CF3}\u{A640}-\u{A66D}\u{A680}-\u{A69B}\u{A722}-\u{A76F}\
    \u{A771}-\u{A787}\u{A78B}-\u{A78E}\u{AB70}-\u{ABBF}\u{FB00}-\u{FB06}\u{FB13}-\u{FB17}\
    \u{FF21}-\u{FF3A}\u{FF41}-\u{FF5A}\u{10400}-\u{1044F}\u{104B0}-\u{104D3}\
    \u{104D8}-\u{104FB}\u{10C80}-\u{10CB2}\u{10CC0}-\u{10CF2}\u{118A0}-\u{118DF}\
    \u{1E900}-\u{1E943}]+";

const BLOOM: &str = " ?[^(\\s|.,!?\u{2026}\u{3002}\u{FF0C}\u{3001}\u{964}\u{6D4}\u{60C})]+";

const KIMI: &str = concat!(
    r"\p{Han}+",
    r"|[^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}&&[^\p{Han}]]*",
    r"[\p{Ll}\p{Lm}\p{Lo}\p{M}&&[^\p{Han}]]+(?i:'s|'t|'re|'ve|'m|'ll|'d)?",
    r"|[^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}&&[^\p{Han}]]+",
    r"[\p{Ll}\p{Lm}\p{Lo}\p{M}&&[^\p{Han}]]*(?i:'s|'t|'re|'ve|'m|'ll|'d)?",
    r"|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+",
);

pub fn find(name: Option<&str>) -> Result<Pre> {
    let name = name.unwrap_or("default");
    let regexes = regexes(name).ok_or_else(|| {
        Error::Unsupported(format!(
            "its tokenizer.ggml.pre is {name:?}, which names no split pattern that omnitok knows; \
             load the model's tokenizer.json, or a GGUF that was converted again"
        ))
    })?;
    let adds_bos = is_like_llama_3(name) || matches!(name, "tekken" | "pixtral");
    Ok(Pre {
        split: Split::Regexes(Dialect::Oniguruma, regexes.into_iter().map(String::from).collect()),
        whole_pieces: adds_bos || matches!(name, "glm4" | "glm5" | "gpt-4o" | "llama4" | "kimi-k2"),
        adds_bos,
    })
}

fn is_like_llama_3(name: &str) -> bool {
    matches!(
        name,
        "llama3"
            | "llama-v3"
            | "llama-bpe"
            | "falcon3"
            | "falcon-h1"
            | "midm-2.0"
            | "jina-v5-nano"
            | "lfm2"
    )
}

fn regexes(name: &str) -> Option<Vec<&'static str>> {
    let pattern = match name {
        "gpt-2" | "phi-2" | "mpt" | "olmo" | "jais" | "trillion" | "granite-docling"
        | "exaone4" | "gigachat" | "a.x-4.0" | "mellum" | "modern-bert" | "roberta-bpe"
        | "jina-es" | "jina-de" | "jina-v1-en" | "jina-v2-es" | "jina-v2-de" | "jina-v2-code" => {
            Pattern::Gpt2
        }
        "smollm" | "starcoder" | "refact" | "command-r" | "codeshell" | "exaone" | "minerva-7b"
        | "mellum2" => Pattern::SmolLm,
        "dbrx" | "smaug-bpe" | "chatglm-bpe" | "glm4" | "glm5" => Pattern::Llama3,
        _ if is_like_llama_3(name) => Pattern::Llama3,
        "qwen2" | "deepseek-r1-qwen" | "stablelm2" | "hunyuan" | "solar-open" | "megrez"
        | "kormo" | "grok-2" => Pattern::Qwen2,
        "qwen35" => Pattern::Qwen35,
        "gpt-4o" | "llama4" | "kanana2" | "minimax-m2" => Pattern::O200k,
        "tekken" | "pixtral" => Pattern::Tekken,
        "deepseek-v3" | "hunyuan-dense" | "joyai-llm" => Pattern::DeepSeek,
        "kimi-k2" => return Some(vec![KIMI]),
        "bloom" | "poro-chat" | "gpt3-finnish" => return Some(vec![BLOOM]),
        "viking" => return Some(vec![BLOOM, r"\p{N}"]),
        "falcon" => {
            return Some(vec![r"[\p{P}$+<=>^~|`]+", Pattern::Gpt2.regexes()[0], "[0-9]{3}"]);
        }
        "deepseek-coder" => {
            return Some(vec![r"[\r\n]", r"\s?\p{L}+", r"\s?\p{P}+", DEEPSEEK_CJK, r"\p{N}"]);
        }
        "deepseek-llm" => {
            let (word, punctuation) = (DEEPSEEK_WORD, DEEPSEEK_PUNCTUATION);
            return Some(vec![r"[\r\n]", word, punctuation, r"\s+$", DEEPSEEK_CJK, r"\p{N}+"]);
        }
        _ => return None,
    };
    Some(pattern.regexes().to_vec())
}
