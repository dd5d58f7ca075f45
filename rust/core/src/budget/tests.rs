//! Where chunks end. In each table, `¦` marks the ends that are expected.

use super::TextFormat;
use crate::{LoadOptions, Options, Tokenizer, from_pretrained};

fn gpt() -> Tokenizer {
    from_pretrained("gpt-4o", &LoadOptions::default()).unwrap()
}

fn chunks(text: &str, max_tokens: usize, overlap: usize, format: TextFormat) -> Vec<&str> {
    let found = gpt().chunk(text.into(), max_tokens, overlap, format, Options::default());
    found.unwrap().into_iter().map(|chunk| &text[chunk.bytes]).collect()
}

/// Checks the one cut that is made when the text is a token too long.
fn assert_cut(marked: &str, format: TextFormat) {
    for marked in [marked.to_owned(), marked.replace('\n', "\r\n")] {
        let text = marked.replace('¦', "");
        let count = gpt().count(text.as_str().into(), Options::default()).unwrap();
        assert_eq!(chunks(&text, count - 1, 0, format).join("¦"), marked);
    }
}

#[test]
fn prose_is_cut_at_a_paragraph_then_a_line_a_sentence_or_a_word() {
    for marked in [
        "a b\n\n¦c\nd e f g h\n",
        "a b\n \n¦c\nd e f g h",
        "10:00 Started\n10:01 Ready\n¦10:02 Failed. Trying again in a minute",
        "- An item\n- Another\n¦- A third. It has two sentences in it",
        "One line. It ends here.\n¦The next. It goes on and on",
        "a \"b.\"¦ C d e f g h",
        "It is.¦ See e.g. the page at a.org/b?C=1 for more of it",
        "a b c d e f¦ antidisestablishment",
    ] {
        assert_cut(marked, TextFormat::Plain);
    }
}

#[test]
fn hard_wrapped_prose_is_cut_at_a_sentence() {
    for marked in [
        "The height of\nthe tide.¦ Nobody had ever seen\nthe water stand so high",
        "The height of\nthe tide.\n¦Nobody had ever seen\nthe water stand so high",
        "The height of\nthe tide.¦ Nobody had seen it since\n1995, when it stood\nso high",
        "> The height of\n> the tide.¦ Nobody had ever seen\n> the water stand so high",
        "今天海面很\n平静。¦船都停在\n港口里面等着",
        "no sentence ends\nin these lines\n¦so one of them has to do",
    ] {
        assert_cut(marked, TextFormat::Plain);
    }
}

#[test]
fn sentences_end_where_unicode_says() {
    for marked in [
        "你好。¦我们是中国人",
        "「はい。」¦そうですかと言った",
        "晴れです．¦明日は雨が降るでしょう",
        "آج سمندر پرسکون ہے۔¦ کشتیاں بندرگاہ میں کھڑی ہیں",
        "ባሕሩ ጸጥ ብሏል።¦ ጀልባዎቹ ወደብ ላይ ናቸው",
        "Ծովը հանգիստ է։¦ Նավակները նավահանգստում են հիմա",
        "ပင်လယ် ငြိမ်နေသည်။¦ လှေများ ဆိပ်ကမ်းတွင် ရှိသည်",
        "समुद्र शांत है।¦ नावें बंदरगाह में हैं",
    ] {
        assert_cut(marked, TextFormat::Plain);
    }
    assert_cut(&format!("Far back.¦ It{}", " goes on".repeat(99)), TextFormat::Plain);
}

#[test]
fn code_is_cut_between_the_outermost_blocks() {
    for marked in [
        "def a():\n    pass\n\n\n¦def b():\n    x = 1\n\n    return x + 1\n",
        "class A:\n    def a():\n        pass\n\n¦    def b():\n        x = 1\n\n        x += 2\n",
        "x = 1\n¦# Why.\n@cache\ndef b():\n    return x + 1\n",
        "x = 1\n¦@mark(\n    1,\n)\n@cache\ndef b():\n    return x + 1\n",
        "x = 1\n¦if x:\n    a()\nelse:\n    b(1, 2, 3)\n",
        "x = 1\n\n¦def b():\n    a()\n\n# print(x)\n    return x + 1\n",
        "use a;\n¦/// Why.\n#[test]\nfn b<T>(\n    x: T,\n)\nwhere\n    T: A,\n{\n    c(x, 1)\n}\n",
        "let a;\n¦/**\n * Why.\n */\nfunction b() {\n  c();\n}\n",
        "class A {\n  a() {\n  }\n¦  #b() {\n    c();\n\n    d(1, 2, 3);\n  }\n}\n",
        "class A {\n  a() {\n  }\n¦  * b() {\n    c();\n\n    d(1, 2, 3);\n  }\n}\n",
        "class A {\n  int a;\n¦  @Test void b() {\n    c();\n\n    d(1, 2, 3);\n  }\n}\n",
        "let a;\n¦@Component({\n  a: 1,\n})\nclass B {\n  c = d(1, 2, 3);\n}\n",
        "func a() {\n\tb()\n}\n¦// Why.\nfunc c() {\n\td()\n\n\te()\n}\n",
        "#include <a.h>\n¦int b(void)\n{\n    return 1;\n}\n",
        "local a\n¦-- Why.\nfunction b()\n  c()\nend\n",
        "a long line with no break in it at¦ all",
    ] {
        assert_cut(marked, TextFormat::Code);
    }
}

#[test]
fn in_code_the_overlap_is_whole_lines_and_gives_way_to_a_block_that_fits() {
    let lines = "first = one + 1\nsecond = two + 2\nthird = three + 3\n";
    let expected = [&lines[..33], &lines[16..]];
    assert_eq!(chunks(lines, 16, 9, TextFormat::Code), expected);

    let function = "def a():\n    b = 1\n    c = 2\n    return b + c\n";
    let text = [lines, function, lines].concat();
    assert!(chunks(&text, 24, 9, TextFormat::Code).iter().any(|it| it.contains(function)));
}

#[test]
fn chunks_of_any_text_fit_and_lose_nothing() {
    let rng = &mut fastrand::Rng::with_seed(1);
    let parts =
        ["a", " b", "\n", "\r\n", "    ", "\t", ". ", "A", "。", "#", "@(", ")", "/*", "👋🏻"];
    let (tokenizer, options) = (gpt(), Options::default());
    for _ in 0..600 {
        let text: String = (0..rng.usize(..200)).map(|_| rng.choice(parts).unwrap()).collect();
        let format = rng.choice([TextFormat::Plain, TextFormat::Markdown, TextFormat::Code]);
        let (max_tokens, overlap, mut end) = (rng.usize(6..40), rng.usize(..2) * 5, 0);
        let found = tokenizer.chunk(text[..].into(), max_tokens, overlap, format.unwrap(), options);
        for chunk in found.unwrap() {
            let count =
                |bytes: std::ops::Range<usize>| tokenizer.count(text[bytes].into(), options);
            assert_eq!(count(chunk.bytes.clone()).unwrap(), chunk.num_tokens);
            assert!(chunk.num_tokens <= max_tokens && chunk.bytes.end > end, "{text:?}");
            assert!(count(chunk.bytes.start..end).unwrap() <= overlap, "{text:?}");
            end = chunk.bytes.end;
        }
        assert_eq!(end, text.len());
    }
}
