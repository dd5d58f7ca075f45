//! The encoder against the definition of BPE, on random models. Under test the caches are tiny,
//! so they grow, evict and start afresh all the time.

use std::collections::HashMap;

use fastrand::Rng;

use crate::{Alphabet, Bpe, Error, Merges, Model};
use crate::{Division, TrieModel};

/// BPE as it is defined: make the best merge, leftmost of equals, until there is none.
fn plain_encode(model: &Model, piece: &[u8]) -> Vec<u32> {
    let ids: HashMap<&[u8], u32> = model.tokens.iter().map(Vec::as_slice).zip(0..).collect();
    if let Some(&id) = ids.get(piece).filter(|_| model.whole_pieces) {
        return vec![id];
    }
    let merge = |left: u32, right: u32| {
        let spelled = [&model.tokens[left as usize][..], &model.tokens[right as usize]].concat();
        let id = *ids.get(&spelled[..])?;
        let rank = match &model.merges {
            Merges::ById => i64::from(id),
            Merges::List(list) => list.iter().rposition(|&pair| pair == (left, right))? as i64,
            Merges::Scores(scores) => -scores[id as usize] as i64,
        };
        Some((rank, id))
    };
    let mut tokens: Vec<u32> = piece.chunks(1).filter_map(|byte| ids.get(byte).copied()).collect();
    loop {
        let candidates = tokens
            .windows(2)
            .enumerate()
            .filter_map(|(at, pair)| merge(pair[0], pair[1]).map(|(rank, id)| (rank, at, id)));
        let Some((_, at, id)) = candidates.min() else { return tokens };
        tokens.splice(at..at + 2, [id]);
    }
}

/// A model over `a`, `b` and `c`, whose merges come in any order.
fn random_model(rng: &mut Rng) -> Model {
    let mut tokens = vec![b"a".to_vec(), b"b".to_vec(), b"c".to_vec()];
    let mut list = Vec::new();
    for _ in 0..rng.usize(..60) {
        let mut pick = || rng.usize(..tokens.len()).min(rng.usize(..tokens.len()));
        let (left, right) = (pick(), pick());
        let token = [&tokens[left][..], &tokens[right]].concat();
        list.push((left as u32, right as u32));
        if !tokens.contains(&token) {
            tokens.push(token);
        }
    }
    if rng.bool() {
        rng.shuffle(&mut list);
    }
    let merges = match rng.u8(..3) {
        0 => Merges::List(list),
        1 => Merges::Scores(tokens.iter().map(|_| f32::from(rng.i8(-4..4))).collect()),
        _ => {
            rng.shuffle(&mut tokens);
            Merges::ById
        }
    };
    Model { tokens, merges, alphabet: Alphabet::Bytes, whole_pieces: rng.bool() }
}

/// Runs of tokens, and now and then a `d`, which has none.
fn random_piece(rng: &mut Rng, model: &Model) -> Vec<u8> {
    let parts = if rng.u8(..50) == 0 { rng.usize(10..30) } else { rng.usize(1..4) };
    let mut piece = Vec::new();
    for _ in 0..parts {
        let token = rng.choice(&model.tokens).unwrap();
        let token = if rng.u8(..40) == 0 { &b"d"[..] } else { token };
        piece.extend(token.repeat(if rng.u8(..12) == 0 { rng.usize(2..12) } else { 1 }));
    }
    piece
}

fn encode(bpe: &Bpe, pieces: &[impl AsRef<[u8]>]) -> Vec<u32> {
    let (mut text, mut bounds, mut ids) = (String::new(), vec![0], Vec::new());
    for piece in pieces {
        text.push_str(str::from_utf8(piece.as_ref()).unwrap());
        bounds.push(text.len());
    }
    bpe.with_encoder(|encoder| encoder.encode(&text, &bounds, &mut ids)).unwrap();
    assert_eq!(bpe.with_encoder(|encoder| encoder.count(&text, &bounds)).unwrap(), ids.len());
    ids
}

fn tokens(tokens: &[&str]) -> Vec<Vec<u8>> {
    tokens.iter().map(|token| token.as_bytes().to_vec()).collect()
}

#[test]
fn ids_equal_the_definition_for_every_merge_order() {
    for seed in 0..120 {
        let rng = &mut Rng::with_seed(seed);
        let model = random_model(rng);
        let bpe = Bpe::new(model.compile().unwrap()).unwrap();
        let pieces: Vec<_> = (0..300).map(|_| random_piece(rng, &model)).collect();
        let expected: Vec<_> =
            pieces.iter().flat_map(|piece| plain_encode(&model, piece)).collect();
        assert_eq!(encode(&bpe, &pieces), expected, "seed {seed}");
    }
}

/// A model that takes its merges from text, so that tokens straddle characters. Mostly they are
/// then put out of order.
fn trained_model(rng: &mut Rng, sample: &[u8]) -> Model {
    let mut model = Model::from_ranks((0..=255).map(|byte| vec![byte]).collect());
    for _ in 0..rng.usize(..40) {
        let ids = plain_encode(&model, sample);
        let at = rng.usize(1..ids.len());
        let token =
            [&model.tokens[ids[at - 1] as usize][..], &model.tokens[ids[at] as usize]].concat();
        model.tokens.push(token);
    }
    let made = &mut model.tokens[256..];
    match rng.u8(..4) {
        0 => rng.shuffle(made),
        1 => made.chunks_mut(5).for_each(|some| rng.shuffle(some)),
        2 => {
            model.merges =
                Merges::Scores((0..made.len() + 256).map(|_| rng.u8(..4).into()).collect())
        }
        _ => {}
    }
    model
}

#[test]
fn starting_from_whole_characters_changes_no_id() {
    let text = |rng: &mut Rng, len| -> String {
        (0..len)
            .map(|_| rng.choice([' ', 'a', 'é', 'я', '中', '丸', '한', '😀']).unwrap())
            .collect()
    };
    let mut whole_chars = 0;
    for seed in 0..300 {
        let rng = &mut Rng::with_seed(seed);
        let sample = text(rng, 50);
        let model = trained_model(rng, sample.as_bytes());
        let compiled = model.compile().unwrap();
        let table = crate::tables::Tables::read(compiled.as_ref()).unwrap().whole_chars;
        whole_chars += table.iter().filter(|whole| whole.between(b' ', 0xE4).is_some()).count();
        let run = text(rng, 2).repeat(40) + &sample;
        let pieces: Vec<_> =
            (0..200).map(|len| text(rng, len % 7 + 1)).chain([sample, run]).collect();
        let expected: Vec<_> =
            pieces.iter().flat_map(|piece| plain_encode(&model, piece.as_bytes())).collect();
        assert_eq!(encode(&Bpe::new(compiled).unwrap(), &pieces), expected, "seed {seed}");
    }
    assert!(whole_chars > 200, "only {whole_chars} characters could start whole");
}

#[test]
fn the_last_byte_of_a_long_piece_can_change_its_first_token() {
    // Each two neighbours merge, the later ones first, so pairs form from the end backwards.
    let text: Vec<char> = ('\u{100}'..'\u{300}').collect();
    let mut tokens: Vec<String> = text.iter().map(char::to_string).collect();
    tokens.extend(text.windows(2).rev().map(String::from_iter));
    let model = Model {
        alphabet: Alphabet::Chars { byte_ids: None, unknown_id: None },
        ..Model::from_ranks(tokens.into_iter().map(String::into_bytes).collect())
    };
    let bpe = Bpe::new(model.compile().unwrap()).unwrap();
    let even = encode(&bpe, &[String::from_iter(&text)]);
    let odd = encode(&bpe, &[String::from_iter(&text[..511])]);
    assert_eq!(even, (512..1023).rev().step_by(2).collect::<Vec<_>>());
    assert_eq!(odd, [0].into_iter().chain((513..1022).rev().step_by(2)).collect::<Vec<_>>());
}

#[test]
fn characters_without_a_token_fall_back() {
    let mut vocabulary = tokens(&["?", "é", "a", "éa"]);
    vocabulary.extend((0..=255).map(|byte| vec![byte]));
    let byte_ids = Box::new(std::array::from_fn(|byte| byte as u32 + 4));
    let encode_with = |token_count, byte_ids, unknown_id| {
        let alphabet = Alphabet::Chars { byte_ids, unknown_id };
        let model = Model { alphabet, ..Model::from_ranks(vocabulary[..token_count].to_vec()) };
        encode(&Bpe::new(model.compile().unwrap()).unwrap(), &["éañ?a"])
    };
    assert_eq!(encode_with(260, Some(byte_ids), Some(0)), [3, 0xC3 + 4, 0xB1 + 4, 63 + 4, 2]);
    assert_eq!(encode_with(4, None, Some(0)), [3, 0, 2]);
    assert_eq!(encode_with(4, None, None), [3, 0, 2]);
}

#[test]
fn bad_models_are_refused_by_cause() {
    let model = Model::from_ranks(tokens(&["a", "b", "ab"]));
    let error = |model: Model| model.compile().err().unwrap();
    let with_merges = |merges| error(Model { merges, ..model.clone() });
    assert_eq!(error(Model::from_ranks(tokens(&["a", "b", "a"]))), Error::RepeatedToken(0, 2));
    assert_eq!(with_merges(Merges::List(vec![(0, 1), (1, 0)])), Error::BadMerge(1));
    assert_eq!(with_merges(Merges::List(vec![(0, 9)])), Error::BadMerge(0));
    assert_eq!(with_merges(Merges::Scores(vec![0.0])), Error::BadScores { scores: 1, tokens: 3 });
    let alphabet = Alphabet::Chars { byte_ids: None, unknown_id: Some(3) };
    assert_eq!(error(Model { alphabet, ..model }), Error::BadFallback(3));
}

#[test]
fn cut_off_tables_are_refused() {
    let compiled = Model::from_ranks(tokens(&["a", "b", "ab"])).compile().unwrap();
    let bytes = compiled.as_ref();
    for len in [0, 8, 100, bytes.len() - 8] {
        assert!(crate::tables::Tables::read(&bytes[..len]).is_err(), "{len} bytes");
    }
}

#[test]
fn wordpiece_takes_the_longest_token_or_gives_up_the_word() {
    let tokens = ["?", "un", "u", "##n", "##do", "##done", "é"].map(String::from).to_vec();
    let division = Division::WordPiece { prefix: "##".into(), max_word_chars: 6 };
    let bpe = Bpe::new(TrieModel { tokens, unknown_id: 0, division }.compile().unwrap()).unwrap();
    assert_eq!(
        encode(&bpe, &["undo", " undone é ", "undox", "édone", "undonedo", " "]),
        [1, 4, 1, 5, 6, 0, 6, 5, 0]
    );
}

#[test]
fn unigram_takes_the_best_sum_and_fuses_the_unknown() {
    let tokens = ["?", " ", "a", "b", "ab", " a", "ba"].map(String::from).to_vec();
    let division = Division::Unigram { scores: vec![0.0, -1.0, -2.0, -2.0, -2.5, -2.0, -9.0] };
    let bpe = Bpe::new(TrieModel { tokens, unknown_id: 0, division }.compile().unwrap()).unwrap();
    assert_eq!(encode(&bpe, &[" ab", " aba", " axyb a"]), [1, 4, 1, 4, 2, 5, 0, 3, 5]);
    assert_eq!(encode(&bpe, &["ab".repeat(100)]), [4; 100]);
}
