//! Builds the tokenizer that transformers would build from a folder without a `tokenizer.json`.
//!
//! In such a folder, the vocabulary file is only part of the model. The rest is in the code of the
//! tokenizer class, which builds a `tokenizer.json` at load. This module builds the same one, and
//! refuses an unknown class by name.

mod sentencepiece;
mod stages;

use serde_json::{Value, json};

use super::config::{Config, Scope};
use super::{Contents, Format, Overrides};
use crate::error::{Error, Result};

#[derive(Clone, Copy, PartialEq)]
pub enum Class {
    Bert,
    MpNet,
    Gpt2,
    GptNeoX,
    Roberta,
    Whisper,
    Qwen2,
    Clip,
    T5,
    XlmRoberta,
    Camembert,
    Llama,
    Gemma,
    /// No code of its own: a SentencePiece file is taken as it is, with the configuration's tokens.
    Generic,
    /// The model's own code, which only calls `sentencepiece`.
    Plain,
}

/// The names of each class: model types, and tokenizer names in lower case without `Tokenizer` and
/// `Fast`.
const NAMES: [(Class, &str); 15] = [
    (
        Class::Bert,
        "bert distilbert electra mobilebert convbert squeezebert layoutlm lxmert ernie nomic_bert \
         megatron-bert blip chinese_clip vilt dpr dprquestionencoder dprcontextencoder",
    ),
    (Class::MpNet, "mpnet"),
    (Class::Gpt2, "gpt2 gpt_neo gptj codegen phi opt blip-2 starcoder2"),
    (Class::GptNeoX, "gptneox gpt_neox"),
    (Class::Roberta, "roberta bart longformer led clap data2vec-text"),
    (Class::Whisper, "whisper"),
    (Class::Qwen2, "qwen2 qwen2_moe qwen2_vl qwen2_5_vl qwen3 qwen3_moe qwen3_next qwen3_vl"),
    (Class::Clip, "clip clipseg owlvit owlv2"),
    (Class::T5, "t5 mt5 switch_transformers"),
    (Class::XlmRoberta, "xlmroberta xlm-roberta xmod"),
    (Class::Camembert, "camembert"),
    (Class::Llama, "llama"),
    (Class::Gemma, "gemma gemma2 gemma3 gemma3_text gemma3n recurrent_gemma"),
    (
        Class::Generic,
        "pretrained sbackend mistral mixtral ministral phi3 phi3_v phimoe llava llava_next jamba \
         arctic nemotron minicpm3 ernie4_5 ernie4_5_moe",
    ),
    (Class::Plain, "baichuan internlm internlm2 internlm3 yi"),
];

impl Class {
    /// The class that reads a vocabulary of this format, if the configuration names any.
    pub fn of(config: &Config, format: Format) -> Result<Option<Self>> {
        let stated = config.tokenizer["tokenizer_class"].as_str();
        let stated = stated.or(config.model["tokenizer_class"].as_str());
        let model_type = config.model["model_type"].as_str();
        let Some(name) = stated.or(model_type) else { return Ok(None) };
        // transformers has no class for the model type `llama`, and for some types it ignores the
        // stated class.
        let is_generic = model_type.and_then(Self::named) == Some(Self::Generic);
        let class = match Self::named(name) {
            Some(Self::Llama) if stated.is_none() => Some(Self::Generic),
            Some(Self::Llama | Self::Gemma) if is_generic => Some(Self::Generic),
            class => class,
        };
        class
            .filter(|class| class.format() == format)
            .map(Some)
            .ok_or_else(|| unknown(name, format))
    }

    fn named(name: &str) -> Option<Self> {
        let name = name.to_lowercase().replace("tokenizer", "").replace("fast", "");
        let row = NAMES.iter().find(|(_, names)| names.split(' ').any(|known| known == name));
        row.map(|&(class, _)| class)
    }

    fn format(self) -> Format {
        match self {
            Self::Bert | Self::MpNet => Format::VocabTxt,
            Self::Gpt2 | Self::GptNeoX | Self::Roberta => Format::VocabJson,
            Self::Whisper | Self::Qwen2 | Self::Clip => Format::VocabJson,
            _ => Format::SentencePiece,
        }
    }

    /// The special tokens that it has unless the configuration names others.
    fn special_tokens(self) -> Value {
        const END: &str = "<|endoftext|>";
        let fairseq = |unknown, strips_before_mask: bool| {
            json!({"bos": "<s>", "eos": "</s>", "unk": unknown, "sep": "</s>", "pad": "<pad>",
                   "cls": "<s>", "mask": {"content": "<mask>", "lstrip": strips_before_mask}})
        };
        match self {
            Self::Bert => json!({"unk": "[UNK]", "sep": "[SEP]", "pad": "[PAD]", "cls": "[CLS]",
                                 "mask": "[MASK]"}),
            Self::MpNet => fairseq("[UNK]", true),
            Self::Roberta | Self::XlmRoberta => fairseq("<unk>", false),
            Self::Camembert => fairseq("<unk>", true),
            Self::Gpt2 | Self::Whisper => json!({"bos": END, "eos": END, "unk": END}),
            Self::GptNeoX => json!({"bos": END, "eos": END, "unk": END, "pad": "<|padding|>"}),
            Self::Qwen2 => json!({"eos": END, "unk": END, "pad": END}),
            Self::Clip => json!({"bos": "<|startoftext|>", "eos": END, "unk": END, "pad": END}),
            Self::T5 => json!({"eos": "</s>", "unk": "<unk>", "pad": "<pad>"}),
            Self::Llama => json!({"bos": "<s>", "eos": "</s>", "unk": "<unk>"}),
            Self::Gemma => json!({"bos": "<bos>", "eos": "<eos>", "unk": "<unk>", "pad": "<pad>",
                                  "mask": "<mask>"}),
            Self::Generic | Self::Plain => Value::Null,
        }
    }
}

/// The model's `tokenizer.json`, unless its file is to be read as it is.
pub fn convert(
    contents: &Contents,
    config: &Config,
    overrides: &Overrides,
) -> Result<Option<Value>> {
    let format = contents.format;
    let class = Class::of(config, format);
    match format {
        Format::VocabTxt => stages::wordpiece(class?, &contents.bytes, config).map(Some),
        Format::VocabJson if overrides.pattern.is_none() && overrides.special_tokens.is_none() => {
            class?.map(|class| stages::byte_level(class, &contents.json, config)).transpose()
        }
        Format::SentencePiece if config.scope != Scope::Mistral => match class? {
            Some(class) => sentencepiece::convert(class, &contents.bytes, config),
            None => Ok(None),
        },
        _ => Ok(None),
    }
}

/// Whether the configuration gives a SentencePiece file other ids than the file's own, by shifting
/// its pieces or by adding sentinels.
pub fn renumbers_pieces(config: &Config) -> bool {
    let class = Class::of(config, Format::SentencePiece);
    config.scope != Scope::Mistral
        && matches!(class, Ok(Some(Class::T5 | Class::XlmRoberta | Class::Camembert)))
}

fn unknown(name: &str, format: Format) -> Error {
    let alternative = match format {
        Format::SentencePiece => ", or set the estimate option to get sentencepiece's ids",
        _ => "",
    };
    Error::Unsupported(format!(
        "it is {format} of {name:?}, whose ids depend on code that omnitok does not know; load \
         the model's tokenizer.json{alternative}"
    ))
}
