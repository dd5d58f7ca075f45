"""The benchmark's own reasoning, on made-up figures: whatever could make a table mislead."""

from collections import Counter
from functools import partial
from xml.etree import ElementTree

import pytest

from benchmarks import chart, markdown, results, rounds, scoreboard, targets
from benchmarks.errors import ProcessError
from benchmarks.models import Model
from benchmarks.processes import InWorker, run_python
from benchmarks.results import Cell, Result
from benchmarks.rows import Row, Sample, Turn
from benchmarks.timings import encoding
from devkit.peers import LIBRARIES, OMNITOK, TOKENIZERS_0_23, Library


def cell(*figures, unit="MB/s", **fields):
    return Cell("1.0", [{unit: figure} for figure in figures], **fields)


def result(suite="first-pass", model="o200k_base", label="count, code", held_out=False, **cells):
    cells = {name.replace("_", "-"): value for name, value in cells.items()}
    return Result(suite, model, label, held_out, cells)


def verdicts(row):
    return [(c.rival, c.ratio, c.met) for c in targets.comparisons(row)]


def test_the_rival_is_the_fastest_peer_that_agrees_in_this_run():
    row = result(
        omnitok=cell(300, 290, 900),
        slow=cell(50),
        steady=cell(150, 150, 100),
        lucky=cell(90, 250, 80),
        wrong=cell(999, problem="differs"),
        absent=cell(problem="cannot load it"),
        dropped=cell(earlier={"MB/s": 500}),
    )
    assert verdicts(row) == [("steady", 2, True)]
    text = scoreboard.document([row])
    assert "2.00× [1.97 to 5.50] (300; steady 150)" in text
    assert "wrong (differs) on o200k" in text
    assert "absent (cannot load it) on o200k" in text


def test_less_is_better_for_a_time():
    micros = partial(cell, unit="µs")
    row = result("short-call", omnitok=micros(2), quick=micros(1), slow=micros(8))
    assert verdicts(row) == [("quick", 0.5, False)]


@pytest.mark.parametrize(
    ("suite", "model", "label", "unit", "target"),
    [
        ("first-pass", "o200k_base", "list, prose", "MB/s", 1.6),
        ("first-pass", "o200k_base", "list, prose", "warm MB/s", 1.25),
        ("first-pass", "qwen", "count, multi", "MB/s", 1.8),
        ("first-pass", "xlm-r", "list, code", "MB/s", 2.5),
        ("first-pass", "bert", "count, multi", "MB/s", 1.5),
        ("startup", "bert", "first count", "ms", 2),
        ("startup", "xlm-r", "first count", "ms", 5),
        ("short-call", "o200k_base", "count", "µs", 1.4),
        ("short-call", "o200k_base", "list", "µs", 1.15),
        ("decode", "o200k_base", "code", "MB/s", 1.25),
        ("long-run", "o200k_base", "a space", "MB/s", 1),
    ],
)
def test_a_target_is_met_from_its_ratio_up(suite, model, label, unit, target):
    for ratio, met in ((target, True), (target - 0.001, False)):
        ours, theirs = (ratio, 1) if unit.endswith("/s") else (1, ratio)
        cells = {"omnitok": cell(ours, unit=unit), "peer": cell(theirs, unit=unit)}
        assert verdicts(result(suite, model, label, **cells))[0][2] is met


def test_a_near_miss_is_not_rounded_up_to_its_target():
    assert [markdown.times(ratio) for ratio in (1.499, 1.5, 1.15)] == ["1.49×", "1.50×", "1.15×"]


def test_wrong_ids_miss_and_no_peer_is_no_win():
    wrong = result(omnitok=cell(900, problem="differs"), peer=cell(1))
    assert verdicts(wrong) == [("peer", None, False)]
    alone = result(omnitok=cell(900), peer=cell(1, problem="differs"))
    assert verdicts(alone) == [(None, None, None)]
    assert "Targets met: 0 of 1" in scoreboard.document([alone])


def test_a_start_must_also_take_less_memory_than_the_quickest_peer():
    def start(ms, megabytes):
        return Cell("1.0", [{"ms": ms, "peak MB": megabytes}])

    row = result("startup", omnitok=start(10, 50), quick=start(80, 25), small=start(900, 10))
    assert verdicts(row) == [("quick", 8, True), ("quick", 0.5, False)]
    assert "| **no** |" in scoreboard.document([row])


def test_two_cores_are_held_against_the_peers_and_against_one_core():
    row = result("two-cores", omnitok=cell(250), omnitok_one_core=cell(200), peer=cell(100))
    assert verdicts(row) == [("peer", 2.5, True), ("omnitok-one-core", 1.25, False)]


def test_saved_runs_add_up_to_one_table_with_both_corpora(tmp_path):
    file = tmp_path / "results.json"
    results.save([result(omnitok=cell(1), peer=cell(100))], file)
    results.save([result(held_out=True, omnitok=cell(120), peer=cell(100))], file)
    results.save([result(omnitok=cell(200), peer=cell(100))], file)
    text = scoreboard.document(results.load(file))
    assert "| o200k, count | 2.00× / **1.20×** (200; peer 100) | 1.8× |" in text
    assert "1 of 1 on the main corpus, and 0 of 1 on the second corpus" in text


def test_bars_are_in_proportion_and_leave_out_wrong_peers():
    rows = [
        result(label=f"list, {kind}", omnitok=cell(ours), splintr=cell(50, problem=problem))
        for kind, ours, problem in [("code", 200, None), ("prose", 100, None), ("multi", 25, "no")]
    ]
    ms = partial(cell, unit="ms")
    starts = {"omnitok": ms(10), "splintr": ms(400), "splintr_bundled": ms(80)}
    svg = chart.draw([*rows, result("startup", label="first count", **starts)])
    widths = [float(bar.get("width")) for bar in ElementTree.fromstring(svg).findall("{*}rect")]
    shares = [1, 1 / 4, 1 / 2, 1 / 4, 1 / 8, 0, 1 / 8, 1]
    assert [width / widths[0] for width in widths] == pytest.approx(shares, abs=0.001)
    assert "splintr 1.0" in svg


SPEEDS = {"omnitok": 1, "fastokens": 100, "gigatoken": 50, "splintr": 10, "tokenizers": 999}
turns = []


def made_up(turn):
    """A race in which the fastest library is wrong."""
    name = turn.library.name
    turns.append((name, turn.check))
    digest = "wrong" if name == "tokenizers" else "right"
    return Sample({"MB/s": SPEEDS.get(name, 1)}, digest if turn.check else None)


def test_peers_are_checked_once_for_each_version_and_slow_ones_dropped(tmp_path, monkeypatch):
    monkeypatch.setenv("OMNITOK_DEV_CACHE", str(tmp_path))
    (tmp_path / "tokenizer.json").write_text("{}")
    versions = {}
    monkeypatch.setattr(Library, "version", lambda self: versions.get(self.name, "1.0"))

    def run():
        turns.clear()
        row = Row("race", made_up, drop_slow="at once")
        model = Model(str(tmp_path / "tokenizer.json"))
        cells = rounds.measure(row, model, [LIBRARIES[name] for name in SPEEDS], 3)
        assert {name for name in cells if cells[name].problem} == {"tokenizers"}
        return {name for name, check in turns if check}, Counter(name for name, _ in turns)

    assert run()[0] == {*SPEEDS, TOKENIZERS_0_23.name}
    assert run() == ({"omnitok"}, {"omnitok": 3, "fastokens": 3, "gigatoken": 1})
    versions["splintr"] = "2.0"
    assert run()[0] == {"omnitok", "splintr"}


def test_a_timed_pass_has_the_digest_of_an_untimed_one_on_the_same_text_only():
    turn = Turn(OMNITOK, Model("o200k_base"), cpu_seconds=60, check=True)
    timed = InWorker(partial(encoding.two_passes, [b"one", b"two"], "count"))(turn)
    assert timed.digest == InWorker(partial(encoding.untimed, [b"one", b"two"]))(turn).digest
    assert timed.digest != InWorker(partial(encoding.untimed, [b"two", b"one"]))(turn).digest


@pytest.mark.slow
def test_a_process_that_never_ends_is_stopped():
    turn = Turn(OMNITOK, Model("o200k_base"), cpu_seconds=1, check=False)
    with pytest.raises(ProcessError, match="not done after 1 s"):
        run_python(turn, ["-c", "while True: pass"])
