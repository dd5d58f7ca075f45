//! What a model's files say besides ids. Ids are tested in `tests/formats`, on real models.

use std::path::PathBuf;

use serde_json::json;

use super::*;

struct Folder(tempfile::TempDir);

impl Files for Folder {
    fn single(&self) -> Option<&str> {
        None
    }

    fn list(&self) -> Result<Vec<String>> {
        let entries = self.0.path().read_dir().unwrap();
        Ok(entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect())
    }

    fn fetch(&self, file: &str) -> Result<Option<PathBuf>> {
        Ok(Some(self.0.path().join(file)).filter(|path| path.exists()))
    }
}

/// The info of a tiny model that has these files beside it.
fn info(mode: Option<&str>, files: &[(&str, &str)]) -> ModelInfo {
    let stage = json!({"type": "ByteLevel", "add_prefix_space": false});
    let model = json!({"vocab": {"a": 0}, "merges": []});
    let tokenizer = json!({"pre_tokenizer": stage, "decoder": stage, "model": model}).to_string();
    let folder = Folder(tempfile::tempdir().unwrap());
    for (name, text) in files.iter().chain([&("tokenizer.json", &*tokenizer)]) {
        std::fs::write(folder.0.path().join(name), text).unwrap();
    }
    let selection = Selection::new("tiny", &folder, mode).unwrap();
    compile(&selection, &LoadOptions::default(), None).unwrap().0
}

#[test]
fn the_mode_is_detected_unless_it_is_given() {
    assert_eq!(info(None, &[]).mode, "hf");
    assert_eq!(info(Some("deepseek_v32"), &[]).mode, "deepseek_v32");
}

#[test]
fn the_context_window_is_what_the_model_takes() {
    let window = |files: &[(&str, &str)]| info(None, files).context_window;
    let roberta = ("config.json", r#"{"max_position_embeddings": 514}"#);
    let stated = |text| ("tokenizer_config.json", text);
    assert_eq!(window(&[]), None);
    assert_eq!(window(&[stated(r#"{"model_max_length": 1000000000000000019884624838656}"#)]), None);
    assert_eq!(window(&[roberta, stated(r#"{"model_max_length": 512}"#)]), Some(512));
    assert_eq!(window(&[roberta, stated(r#"{"model_max_length": 9000}"#)]), Some(514));
    assert_eq!(window(&[("config.json", r#"{"text_config": {"n_positions": 7}}"#)]), Some(7));
    let sentences = ("sentence_bert_config.json", r#"{"max_seq_length": 256}"#);
    assert_eq!(window(&[roberta, sentences]), Some(256));
}

#[test]
fn yarn_stretches_the_context_window() {
    let yarn = |factor: f64, original: Option<u32>| json!({"type": "yarn", "factor": factor, "original_max_position_embeddings": original});
    for (key, scaling, positions, window) in [
        ("rope_scaling", yarn(4.0, Some(32_768)), 32_768, 131_072),
        ("rope_scaling", yarn(4.0, Some(32_768)), 40_960, 131_072),
        ("rope_scaling", yarn(40.0, Some(4096)), 163_840, 163_840),
        ("rope_scaling", yarn(2.5, None), 1000, 2500),
        ("rope_scaling", yarn(1e300, None), 1000, 1000),
        ("rope_parameters", json!({"rope_type": "yarn", "factor": 2}), 1000, 2000),
        ("rope_scaling", json!({"rope_type": "llama3", "factor": 8.0}), 131_072, 131_072),
    ] {
        let config = json!({"max_position_embeddings": positions, key: scaling});
        for config in [json!({"text_config": config}), config] {
            let found = info(None, &[("config.json", &config.to_string())]).context_window;
            assert_eq!(found, Some(window), "{config}");
        }
    }
}

#[test]
fn a_template_file_overrides_the_default_template() {
    let templates =
        [json!({"name": "rag", "template": "R"}), json!({"name": "default", "template": "D"})];
    let config = json!({"chat_template": templates}).to_string();
    let config = ("tokenizer_config.json", &*config);
    assert_eq!(info(None, &[config]).chat.templates["default"], "D");
    let file = ("chat_template.jinja", "\u{FEFF}a\r\nb");
    assert_eq!(info(None, &[config, file]).chat.templates["default"], "a\nb");
}
