"""Nothing takes the editor down: not size, not wear, not a bug and not a wrong argument."""

import resource
import sys

import pytest

from devkit.neovim import LIBRARY, run_lua
from tests.test_document import MODELS


def cap(editor, *, spare_bytes, spare_seconds):
    """From now on, the editor dies if it takes so much more memory or time."""
    if sys.platform == "linux":
        with open(f"/proc/{editor.process.pid}/statm") as file:
            data_bytes = int(file.read().split()[5]) * resource.getpagesize()
        for kind, limit in [
            (resource.RLIMIT_DATA, data_bytes + spare_bytes),
            (resource.RLIMIT_CPU, int(editor.lua("return os.clock()")) + spare_seconds),
        ]:
            resource.prlimit(editor.process.pid, kind, (limit, limit))


@pytest.mark.slow
@pytest.mark.parametrize(("model", "max_mib"), [("o200k", 128), ("no safe cuts", 16)])
def test_a_buffer_past_the_limit_is_refused_until_it_shrinks(editor, tmp_path, model, max_mib):
    refusal = (
        f"omnitok: a buffer of over {max_mib} MiB is not counted; in a shell, use `omnitok count`"
    )
    editor.nvim.vars["omnitok_model"] = str(MODELS[model](tmp_path))
    name = editor.lua("return require('omnitok.models').short(vim.g.omnitok_model)")
    editor.type("iword<Esc>:set undolevels=-1<CR>")
    count = editor.count()
    editor.lua("vim.fn.append(1, vim.fn['repeat']({ ('a '):rep(511) .. 'a' }, ...))", max_mib << 10)
    editor.shows("? tok", model=name)
    cap(editor, spare_bytes=64 << 20, spare_seconds=10)
    editor.type("Gob<Esc>ob<Esc>")
    editor.wait_for(editor.notices, [refusal])
    for command in ["Omnitok", "1Omnitok", "Omnitok show", "Omnitok budget 5"]:
        assert editor.answer(f":{command}<CR>") == refusal
    assert editor.lua("return { pcall(require('omnitok').count) }") == [False, refusal]
    editor.type(":2,$delete _<CR>")
    editor.shows(f"{count} tok · {20 * count}% of 5", model=name)


@pytest.mark.slow
@pytest.mark.parametrize("version", ["nvim"], indirect=True)
def test_memory_stays_flat_over_a_thousand_buffers(editor, tmp_path):
    (tmp_path / "a.txt").write_text("The quick brown fox jumps over the lazy dog.\n" * 500)
    visit = """
        for index = 1, ... do
          vim.cmd("edit a.txt")
          if index % 10 == 0 then vim.cmd("Omnitok show | Omnitok budget 9") end
          require("omnitok").statusline()
          assert(require("omnitok").count() == 5000)
          vim.cmd("bwipeout")
          vim.wait(0)
        end
        vim.wait(200) -- for the timers of the tasks that were abandoned
        events, notices = {}, {}
        collectgarbage()
        collectgarbage()
        return { collectgarbage("count") * 1024, vim.uv.resident_set_memory() }"""
    editor.lua("jit.off()")  # its traces count as Lua's memory
    lua_before, resident_before = editor.lua(visit, 100)
    lua_after, resident_after = editor.lua(visit, 1000)
    # A tracker that was kept would add 1 kB for each buffer, and its document 30 kB.
    assert lua_after - lua_before < 200_000
    assert resident_after - resident_before < 10_000_000


@pytest.mark.parametrize("in_background", [False, True])
def test_a_panic_is_one_message_and_the_count_comes_back(version, capfd, request, in_background):
    editor = request.getfixturevalue("editor")
    editor.type("iword<Esc>")
    editor.shows("2 tok · 2%")
    break_the_document = """
        local job = require("omnitok.native").panicking_job(...)
        require("omnitok.tracker").get().document = {
          replace = function() return job end,
          close = function() end,
        }"""
    editor.lua(break_the_document, in_background)
    assert editor.answer("x") == "omnitok: its library has a bug (on request); please report it"
    editor.type("ccthree more words<Esc>")
    editor.shows("4 tok · 4%")
    assert "panicked" not in capfd.readouterr().err


@pytest.mark.parametrize(
    "first_call",
    ["omnitok.count(0)", "coroutine.wrap(function() require('omnitok.native') end)()"],
)
def test_an_error_after_the_coroutine_that_opened_the_library_has_ended(first_call):
    script = f"""
        local omnitok, threads = require("omnitok"), setmetatable({{}}, {{ __mode = "v" }})
        package.preload["omnitok.native"] = function(...)
          threads.opening = coroutine.running()
          return package.loadlib("{LIBRARY}", "luaopen_omnitok_native")(...)
        end
        {first_call}
        local native, litter = omnitok.from_pretrained("gpt-4o").native, {{}}
        vim.wait(20)
        collectgarbage()
        collectgarbage()
        for index = 1, 50000 do litter[index] = ("x"):rep(index % 200) .. index end
        return type(threads.opening), (pcall(native.count, native, {{}}))"""
    assert run_lua(script) == ["thread", False]


def test_each_kind_of_object_is_collected_through_the_wrapper():
    """Without it, collecting any of them crashes a library that was built at opt-level 1."""
    script = """
        local native = require("omnitok").from_pretrained("gpt-4o").native
        local document = native:document(false, false)
        local objects = { native, document, document:count({ 0, 0, 0, 0 }),
          native:stream_decoder({}, false), native:last_piece(".") }
        local wrapped = vim.tbl_map(function(object)
          return type(select(2, debug.getupvalue(debug.getmetatable(object).__gc, 1)))
        end, objects)
        native, document, objects = nil, nil, nil
        collectgarbage()
        collectgarbage()
        return wrapped"""
    assert run_lua(script) == [["function"] * 5]


def test_any_wrong_argument_is_a_plain_error():
    script = """
        local omnitok = require("omnitok")
        local tok = omnitok.from_pretrained("gpt-4o")
        local decoder = tok:stream_decoder()
        local odd = { true, -1, 0, 1.5, 2 ^ 32, 2 ^ 63, 0 / 0, math.huge, "", "\\255\\0", {},
          { {} }, { 0 / 0 }, { [{}] = 1 }, { keep = "\\n" }, { buf = {} }, { buf = 2 ^ 31 },
          { mode = "\\0" }, { warn_at = 0 / 0 }, { budget = -1 }, { filetypes = { 1 } },
          { special_tokens = { [""] = 2 ^ 32 - 1 } }, { drop_ins = { {} } }, { load = { 1 } },
          print, vim.NIL, io.stdin, coroutine.create(print), tok, decoder }
        local calls = { decoder = { decoder.push, decoder }, finish = { decoder.finish } }
        for name, call in pairs(omnitok) do calls[name] = { call } end
        calls.from_pretrained, calls.load_options = nil, { omnitok.from_pretrained, "gpt-4o" }
        for name, call in pairs(getmetatable(tok)) do
          calls["tok:" .. name] = name ~= "__index" and { call, tok } or nil
        end
        calls.truncate_options = { tok.truncate, tok, "some words" }

        local faults, error_count = {}, 0
        for name, call in pairs(calls) do
          for first = 0, #odd do
            for second = 0, #odd do
              local arguments = { unpack(call) }
              arguments[#call + 1], arguments[#call + 2] = odd[first], odd[second]
              local ok, err = pcall(unpack(arguments, 1, #call + 2))
              error_count = error_count + (ok and 0 or 1)
              if not ok and not (type(err) == "string" and err:find("^omnitok: [^\\n]*$")) then
                faults[name] = vim.inspect(tostring(err))
              end
            end
          end
        end
        return error_count, vim.tbl_values(faults)"""
    error_count, faults = run_lua(script)
    assert error_count > 5000 and not faults, faults


@pytest.mark.parametrize("ending", ["os.exit(0)", "os.exit(0, true)", "vim.cmd('qall!')"])
def test_a_script_may_end_while_threads_are_at_work(ending):
    """`os.exit(0, true)` closes Lua, which unloads the library under them."""
    script = f"""
        local omnitok = require("omnitok")
        local native = omnitok.from_pretrained("gpt-4o").native
        for _ = 1, 4 do native:document(true, false):replace(0, 0, {{ ("ab"):rep(2e6) }}) end
        omnitok.from_pretrained("gpt-4", function() end)
        io.write("[true]")
        io.flush()
        {ending}"""
    assert run_lua(script) == [True]
