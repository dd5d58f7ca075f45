//! Tests of the limits, which are a thousand times smaller here. The Python tests compare the
//! rendered text with jinja2's.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;

use omnitok_error::{Error, Result};

use crate::{Template, Value, filters, methods};

thread_local! {
    /// The bytes that this thread holds, and the most that it has held.
    static BYTES: Cell<(isize, isize)> = const { Cell::new((0, 0)) };
}

struct Counting;

#[global_allocator]
static ALLOCATOR: Counting = Counting;

// SAFETY: each call goes to the system's allocator as it is.
#[allow(unsafe_code)]
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        let (held, peak) = BYTES.get();
        let held = held + layout.size() as isize;
        BYTES.set((held, peak.max(held)));
        // SAFETY: the caller's duties are the same.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        let (held, peak) = BYTES.get();
        BYTES.set((held - layout.size() as isize, peak));
        // SAFETY: the caller's duties are the same.
        unsafe { System.dealloc(pointer, layout) }
    }
}

fn render(source: &str) -> Result<String> {
    Template::new(source, "m")?.render(&Value::from_pairs([("messages", Vec::<Value>::new())]))
}

#[test]
fn no_operation_takes_much_more_memory_than_a_value_may_or_leaks_any() {
    let large = [
        "'a' * 8000",
        "'\\n ' * 4000",
        "'%s{0}' * 1000",
        "'%9999999s{:9999999}'",
        "'\\x01\"' * 4000",
        "[0] * 300",
        "[['a'] * 20] * 20",
        "{'a': 'a' * 8000}",
        "10**12",
        "''",
    ];
    let filters = filters::NAMES.map(|name| format!("x|{name}"));
    let methods = methods::OF_TEXT.map(|name| format!("x.{name}"));
    let calls = filters.iter().chain(&methods).flat_map(|call| {
        ["()", "(y)", "(y, y)", "('', y)", "('center', y)"]
            .map(|arguments| format!("{call}{arguments}"))
    });
    let operators = ["+", "*", "%", "**", "~", "==", "<", "in"].map(|it| format!("x {it} y"));
    let others = ["x[y]", "x[::y]", "dict(x)", "range(y)", "strftime_now(x)"].map(String::from);
    let (x, y) = (choice(&large, "i"), choice(&large, "j"));
    let source = format!("{{% set x = {x} %}}{{% set y = {y} %}}");
    for operation in calls.chain(operators).chain(others) {
        let template = Template::new(&format!("{source}{{{{ {operation} }}}}"), "m").unwrap();
        // The first rendering may fill a cache, such as that of the time zone.
        let _ = template.render(&Value::from_pairs([("i", 0), ("j", 0)]));
        for pair in 0..large.len() * large.len() {
            let variables =
                Value::from_pairs([("i", pair / large.len()), ("j", pair % large.len())]);
            BYTES.set((0, 0));
            let _ = template.render(&variables);
            let (leaked, peak) = BYTES.get();
            assert!(peak < 1 << 18, "{operation} with {variables} took {peak} bytes");
            assert!(leaked <= 0 || operation.starts_with("strftime"), "{operation} leaked");
        }
    }
}

/// Writes an expression that has the value at the index in `variable`.
fn choice(values: &[&str], variable: &str) -> String {
    let branch = |(index, value)| format!("({value}) if {variable} == {index} else ");
    values.iter().enumerate().map(branch).collect::<String>() + "none"
}

#[test]
fn namespaces_that_hold_each_other_are_freed() {
    let template = Template::new("{% set n = namespace() %}{% set n.x = [n] %}", "m").unwrap();
    let variables = Value::from_pairs([("a", 1)]);
    BYTES.set((0, 0));
    assert_eq!(template.render(&variables).as_deref().ok(), Some(""));
    assert_eq!(BYTES.get().0, 0);
}

#[test]
fn a_value_that_is_dropped_stops_counting() {
    let grow =
        "{% set n = namespace(x='') %}{% for _ in range(60) %}{% set n.x = n.x + 'a' * 100 %}";
    assert_eq!(render(&format!("{grow}{{% endfor %}}{{{{ n.x|length }}}}")).unwrap(), "6000");
    let hoard = "{% set n.kept = namespace(x=n.x, rest=n.kept) %}{% endfor %}";
    assert!(matches!(render(&format!("{grow}{hoard}")), Err(Error::Limit(_))));
}

#[test]
fn deep_templates_and_values_fit_a_small_stack() {
    let nest =
        "{% set n = namespace(x=0) %}{% for _ in range(299) %}{% set n.x = [n.x] %}{% endfor %}";
    let use_it = "{{ n.x|tojson|length }}{{ n.x == n.x[0] }}{{ n.x|string|length }}";
    let deep = [
        format!("{{{{ {}1 }}}}", "not ".repeat(4000)),
        format!("{{{{ 1{} }}}}", " + 1".repeat(2000)),
        format!("{{{{ 1{} }}}}", "|abs".repeat(2000)),
        format!("{{{{ {}1 }}}}", "1 if x else ".repeat(1000)),
        format!("{{% set {}a{} = 1 %}}", "(".repeat(2000), ")".repeat(2000)),
        format!("{{% if x %}}{}{{% endif %}}", "{% elif x %}".repeat(2000)),
        format!(
            "{nest}{{% macro f(d) %}}{{{{ f(d - 1) if d }}}}{{% if not d %}}{use_it}{{% endif %}}{{% endmacro %}}{{{{ f(80) }}}}"
        ),
    ];
    let too_deep = [
        format!("{{{{ {}1 }}}}", "not ".repeat(5000)),
        format!("{{{{ {}1{} }}}}", "[".repeat(200), "]".repeat(200)),
        format!("{{% if x %}}{}{{% endif %}}", "{% elif x %}".repeat(3000)),
        nest.replace("299", "400"),
        "{% macro f() %}{{ f() }}{% endmacro %}{{ f() }}".into(),
        "{% for x in [1] recursive %}{{ loop([1]) }}{% endfor %}".into(),
    ];
    // A long chat raises the limits on time and memory, so that only depth counts.
    let variables = Value::from_pairs([("messages", "a".repeat(1 << 20))]);
    let run = |source: &str| Template::new(source, "m")?.render(&variables);
    // Just over a megabyte is the least stack on which a rendering stays.
    for stack_bytes in [32 << 10, crate::RENDER_STACK_BYTES + (32 << 10)] {
        let check = || {
            deep.iter().for_each(|source| drop(run(source).unwrap()));
            for source in &too_deep {
                assert!(matches!(run(source), Err(Error::Limit(_))), "{source}");
            }
        };
        std::thread::scope(|scope| {
            std::thread::Builder::new().stack_size(stack_bytes).spawn_scoped(scope, check).unwrap();
        });
    }
}

#[test]
fn each_error_names_its_cause() {
    let cases = [
        ("\n{% if %}", "Format", "not valid Jinja, at line 2"),
        ("{{ raise_exception('no \x1b') }}", "Argument", r"refuses these messages: 'no \x1b'"),
        ("\n\n{{ 'a' + messages }}", "Argument", "fails on these messages, at line 3"),
        ("{{ messages.__class__ }}", "Format", "may not"),
        ("{{ messages.append(1) }}", "Format", "may not"),
        ("{% include 'other.jinja' %}", "Unsupported", "the tag `include`"),
        ("{{ 'a'|wordwrap }}", "Unsupported", "the filter `wordwrap`"),
        ("{{ 'a'.zfill(3) }}", "Unsupported", "the method `zfill`"),
        ("{% macro f(a, b=a) %}{% endmacro %}", "Unsupported", "default"),
        (
            "{% for x in 'a' %}{% with %}{% break %}{% endwith %}{% endfor %}",
            "Unsupported",
            "`break`",
        ),
        ("{% for x in 'a' %}{{ [loop] }}{% endfor %}", "Unsupported", "a loop"),
        ("{% for x in range(10**5) %}{% endfor %}", "Limit", "runs for too long"),
    ];
    for (source, kind, message) in cases {
        let error = render(source).unwrap_err();
        assert!(format!("{error:?}").starts_with(kind), "{source}: {error:?}");
        assert!(error.to_string().starts_with("the chat template of 'm' "), "{error}");
        assert!(error.to_string().contains(message), "{source}: {error}");
    }
}

#[test]
fn it_knows_the_variables_that_it_reads() {
    let template = Template::new("{% macro f() %}{{ a.b }}{% endmacro %}{{ 'c' }}", "m").unwrap();
    assert_eq!(["a", "b", "c"].map(|name| template.reads(name)), [true, false, false]);
}
