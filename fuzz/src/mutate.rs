//! Changing an input so that it stays valid more often than not.
//!
//! A changed byte mostly breaks JSON, which tests only its parser. So JSON is changed as a tree.

use std::sync::LazyLock;

use bstr::ByteSlice;
use fastrand::Rng;
use serde_json::{Value, json};

use crate::files::SEPARATOR;
use crate::seeds;

/// Changes a few bytes.
pub type MutateBytes = fn(&mut Vec<u8>, &mut Rng);

/// Every key of every JSON seed, with its value.
static DONORS: LazyLock<Vec<(String, Value)>> = LazyLock::new(|| {
    fn collect(json: &Value, donors: &mut Vec<(String, Value)>) {
        for (key, value) in json.as_object().into_iter().flatten() {
            donors.push((key.clone(), value.clone()));
            collect(value, donors);
        }
        json.as_array().into_iter().flatten().for_each(|item| collect(item, donors));
    }
    let mut donors = Vec::new();
    for seed in seeds::json() {
        let files = seed.split_str(SEPARATOR).filter_map(json_of);
        files.for_each(|(_, json)| collect(&json, &mut donors));
    }
    donors
});

/// `input`, with a change in its text or in one of its files.
pub fn mutate(input: &[u8], rng: &mut Rng, mutate_bytes: MutateBytes) -> Vec<u8> {
    let mut sections: Vec<Vec<u8>> = input.split_str(SEPARATOR).map(Vec::from).collect();
    let index = if rng.bool() { 1 } else { rng.usize(..sections.len()) }.min(sections.len() - 1);
    let section = &mut sections[index];
    match json_of(section).filter(|_| rng.u8(..16) > 0) {
        Some((name, mut json)) => {
            mutate_json(&mut json, rng, mutate_bytes);
            *section = [name, b"\n", json.to_string().as_bytes()].concat();
        }
        None => mutate_bytes(section, rng),
    }
    bstr::join(SEPARATOR, sections)
}

fn json_of(section: &[u8]) -> Option<(&[u8], Value)> {
    let (name, bytes) = section.split_once_str("\n")?;
    Some((name, serde_json::from_slice(bytes).ok()?))
}

fn mutate_json(json: &mut Value, rng: &mut Rng, mutate_bytes: MutateBytes) {
    let mutate_text = |text: &str, rng: &mut Rng| {
        let mut bytes = text.into();
        mutate_bytes(&mut bytes, rng);
        String::from_utf8_lossy(&bytes).into_owned()
    };
    match (&mut *json, rng.u8(..20)) {
        (Value::Object(object), 0) => object.extend(rng.choice(&*DONORS).cloned()),
        (Value::Object(object), choice) if !object.is_empty() => {
            let key = object.keys().nth(rng.usize(..object.len())).unwrap().clone();
            let namesakes: Vec<_> = DONORS.iter().filter(|(name, _)| *name == key).collect();
            match choice {
                1 => drop(object.remove(&key)),
                2 => {
                    let value = object.remove(&key).unwrap();
                    object.insert(mutate_text(&key, rng), value);
                }
                3..6 => object.extend(rng.choice(namesakes).cloned()),
                _ => mutate_json(&mut object[&key], rng, mutate_bytes),
            }
        }
        (Value::Array(items), choice) if !items.is_empty() => {
            let (at, other) = (rng.usize(..items.len()), rng.usize(..items.len()));
            match choice {
                0..2 => drop(items.remove(at)),
                2..5 => items.insert(other, items[at].clone()),
                5..7 => items.swap(at, other),
                _ => mutate_json(&mut items[at], rng, mutate_bytes),
            }
        }
        (Value::Bool(flag), 1..) => *flag = !*flag,
        (Value::String(text), 6..) => *text = mutate_text(text, rng),
        (Value::String(text), 3..) => text.clone_from(&rng.choice(&*DONORS).unwrap().0),
        (Value::Number(_), 4..) => *json = rng.u32(..280).into(),
        _ => {
            let extremes = json!([null, "", [], {}, 0, -1, 0.5, 1e300, u32::MAX, u64::MAX]);
            *json = rng.choice(extremes.as_array().unwrap()).unwrap().clone();
        }
    }
}
