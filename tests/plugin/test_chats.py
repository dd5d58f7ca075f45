"""The next request of a chat, on stand-ins that hold what runs with the real plugins showed."""

import json
from pathlib import Path

import pytest

import omnitok
from devkit import models
from devkit.neovim import Editor
from tests.plugin.test_drop_ins import add_module

FILE = "A line of the attached file.\n" * 30
SYSTEM = {"role": "system", "content": "Be brief."}


@pytest.fixture
def editor(version):
    Path("a.txt").write_text(FILE)
    with Editor(version) as editor:
        editor.lua("""require("omnitok").setup({ format = function(parts)
          return table.concat({ parts.count, parts.note or "-", parts.model }, " ")
        end })""")
        yield editor


def open_chat(editor, plugin):
    editor.lua("dofile(...)", str(Path(__file__).with_name("stand_ins") / f"{plugin}.lua"))


def user(content):
    return {"role": "user", "content": content}


def billed(model, *messages, **fields):
    return omnitok.from_pretrained(model).count_request({"messages": messages, **fields}).total


def shows(editor, text):
    editor.shows(text, model=None)


def test_codecompanion_with_an_attachment_a_tool_and_another_model(editor):
    open_chat(editor, "codecompanion")
    editor.type("i#{buffer} @{search} Explain.")
    tools = [{"type": "function", "function": {"name": "search", "description": "Finds files"}}]
    for model in ["claude-sonnet-5", "gpt-5"]:
        editor.lua("codecompanion_chat_metadata[1].adapter.model = ...", model)
        total = billed(model, SYSTEM, user(FILE), user("Explain."), tools=tools)
        shows(editor, f"~{total} request {model}")
    chat = "local chat = require('codecompanion').last_chat()"
    assert editor.lua(f"{chat} return {{ #chat.messages, chat.tool_registry.schemas }}") == [1, []]
    assert editor.notices() == []

    assert editor.answer("<Esc>:Omnitok<CR>").startswith(f"~{total} tokens in the request")
    assert editor.answer(":Omnitok model<CR>") == "gpt-5 (this chat)"
    assert editor.answer(":Omnitok budget 1k<CR>").startswith(f"~{1000 - total} tokens to spare")
    assert editor.answer(":Omnitok request<CR>").startswith(f"~{total} tokens")
    assert editor.nvim.funcs.getqflist()[0]["text"].endswith("message messages[1] user")


def test_typing_moves_the_figure_without_building_the_request(editor):
    open_chat(editor, "codecompanion")
    editor.lua("codecompanion_chat_metadata[1].adapter.model = 'gpt-5'")
    editor.type("ione")
    editor.answer("<Esc>:Omnitok<CR>")
    editor.lua("require('codecompanion.interactions.chat.parser').messages = vim.notify")
    editor.type("A two three")
    shows(editor, f"~{billed('gpt-5', SYSTEM, user('one two three'))} request gpt-5")
    editor.lua("vim.wait(500)")
    assert len(editor.notices()) == 1


def test_what_would_run_a_program_is_left_out_and_makes_a_lower_bound(editor):
    open_chat(editor, "codecompanion")
    editor.type("i#{diff} Explain.<Esc>")
    total = billed("claude-sonnet-5", SYSTEM, user("Explain."))
    shows(editor, f"≥~{total} request claude-sonnet-5")
    assert editor.answer(":Omnitok<CR>").endswith("not counted: #{diff}")


def test_a_plugin_that_has_changed_leaves_the_buffers_count_as_a_lower_bound(editor):
    open_chat(editor, "codecompanion")
    editor.lua("codecompanion_chat_metadata[1].adapter.model = 'gpt-5'")
    editor.lua("require('codecompanion').last_chat().tool_registry = nil")
    editor.type("ione two<Esc>")
    shows(editor, "≥3 request gpt-5")
    assert editor.notices() == []
    assert "A chat of codecompanion.nvim shows only its buffer's own count" in editor.health()


@pytest.mark.parametrize("name", ["house-model", "http://127.0.0.1:1/tokenizer.json"])
def test_the_users_model_stands_in_for_one_that_does_not_load(editor, name):
    open_chat(editor, "codecompanion")
    editor.lua("codecompanion_chat_metadata[1].adapter.model = ...", name)
    editor.type("iExplain.<Esc>")
    short = name.removeprefix("http://").removesuffix("/tokenizer.json")
    shows(editor, f"~{billed('gpt-4o', SYSTEM, user('Explain.'))} request gpt-4o for {short}")
    assert editor.notices() == []


def test_an_open_model_counts_through_its_template(editor):
    model = models.hub(models.SMOLLM2)
    open_chat(editor, "codecompanion")
    editor.lua("codecompanion_chat_metadata[1].adapter.model = ...", str(model))
    editor.type("iExplain.<Esc>")
    shows(editor, f"~{billed(model, SYSTEM, user('Explain.'))} request {model.name}")


def numbered(path):
    lines = Path(path).read_text().split("\n")
    width = len(str(len(lines)))
    body = "\n".join(f"{number:{width}}: {line}" for number, line in enumerate(lines, 1))
    fence = f"```text path={path} start_line=1 end_line={len(lines)}"
    return user(f"# file://{path}\n{fence}\n{body}\n```")


def test_copilot_chat_with_a_sticky_file_and_a_model_in_the_draft(editor):
    open_chat(editor, "copilot_chat")
    editor.type("i> #file:a.txt<CR>#file:half-typed Explain.<Esc>")
    messages = [SYSTEM, numbered("a.txt"), user("#file:a.txt\n#file:half-typed Explain.")]
    shows(editor, f"~{billed('claude-sonnet-4.5', *messages)} request claude-sonnet-4.5")
    editor.type("A $gpt-5<Esc>")
    shows(editor, f"~{billed('gpt-5', *messages)} request gpt-5")


@pytest.mark.parametrize("draft", ["#file:a.txt\nExplain.", "Explain this:#file:a.txt"])
@pytest.mark.parametrize("is_pasted", [False, True])
def test_an_attachment_counts_without_leaving_insert_mode(editor, draft, is_pasted):
    open_chat(editor, "copilot_chat")
    editor.type("i")
    editor.wait_for(lambda: "request" in editor.statuslines()[0], True)
    editor.lua("vim.wait(600)")
    if is_pasted:
        editor.nvim.api.paste(draft, False, -1)
    else:
        editor.type(draft)
    total = billed("claude-sonnet-4.5", SYSTEM, numbered("a.txt"), user(draft))
    shows(editor, f"~{total} request claude-sonnet-4.5")


def test_copilot_chat_counts_its_first_attachment_twice_and_drops_it(editor):
    editor.lua("require('omnitok').setup({ drop_ins = { 'tiktoken_core' } })")
    open_chat(editor, "copilot_chat")
    Path("a.txt").write_text(FILE * 2)
    assert 500 < billed("gpt-5", numbered("a.txt")) < 900
    editor.type("i$gpt-5 #file:a.txt<Esc>")
    total = billed("gpt-5", SYSTEM, user("#file:a.txt"))
    editor.shows(f"~{total} tok · 2% · drops 1 attachment", model="gpt-5")
    assert editor.lua("return select(2, require('omnitok').statusline())") == "OmnitokFull"


def test_copilot_chat_fetches_no_url_and_runs_no_waiting_call(editor):
    open_chat(editor, "copilot_chat")
    call = {"role": "assistant", "content": "Wait.", "tool_calls": [{"id": "1", "name": "bash"}]}
    editor.lua("require('CopilotChat').chat.history = ...", [user("Run it."), call])
    editor.type("i#bash:1 #url:127.0.0.1<Esc>")
    assert editor.answer(":Omnitok<CR>").endswith("not counted: #bash, #url")


def test_avante_with_a_selected_file_and_another_model(editor):
    def expected(model, *messages):
        tools = [{"name": "view", "input_schema": {"type": "object"}}]
        return f"~{billed(model, *messages, system='Be brief.', tools=tools)} request {model}"

    open_chat(editor, "avante")
    editor.type("iExplain.<Esc>")
    shows(editor, expected("claude-sonnet-4-5", user("Explain.")))
    editor.lua("table.insert(require('avante').get().file_selector.selected_filepaths, 'a.txt')")
    editor.lua("require('avante.providers').claude.model = 'claude-sonnet-5'")
    shows(editor, expected("claude-sonnet-5", user(FILE), user("Explain.")))
    editor.type(":new +setfiletype\\ Avante<CR>")
    editor.shows(*[expected("claude-sonnet-5", user(FILE), user("Explain."))] * 2, model=None)
    assert editor.notices() == []
    assert editor.lua("return require('avante').get().token_count") is None

    editor.lua("require('avante.config').provider = 'agent'")
    assert editor.answer(":Omnitok<CR>").endswith("not counted: the agent's own context")


@pytest.mark.parametrize("loads_first", [False, True])
def test_the_drop_ins_count_for_each_chats_model_in_any_order(editor, loads_first):
    def load_plugins():
        for plugin in ["avante", "copilot_chat", "codecompanion"]:
            open_chat(editor, plugin)
        editor.lua("""if not package.preload.avante_tokenizers then
            package.loaded.avante_tokenizers = { from_pretrained = tostring, encode = error }
          end
          require("codecompanion.utils.tokens")
          held = require("avante_tokenizers")
          held.from_pretrained("gpt-4o")""")

    tokens = "return { calculate = string.len }"
    add_module(editor, Path("codecompanion").resolve(), "codecompanion.utils.tokens", tokens)
    if loads_first:
        load_plugins()
    names = ["avante_tokenizers", "tiktoken_core", "codecompanion"]
    editor.lua("require('omnitok').setup({ drop_ins = ... })", names)
    if not loads_first:
        assert editor.health().count("is not installed") == 3
        editor.type(":bwipeout<CR>")
        load_plugins()
    for model in ["claude-sonnet-4-5", "claude-sonnet-5"]:
        editor.lua("require('avante.providers').claude.model = ...", model)
        assert editor.lua("return #held.encode(...)", FILE) == count(model)
    calculate = "return require('codecompanion.utils.tokens').calculate(...)"
    assert editor.lua(calculate, FILE) == count("claude-sonnet-5")
    assert editor.health().count("counts with the drop-in") == 3

    editor.lua("package.loaded['CopilotChat.tiktoken'].tiktoken_core = nil")
    assert "CopilotChat does not count with the drop-in tiktoken_core" in editor.health()


def count(model):
    return omnitok.from_pretrained(model).count(FILE)


BODY = {
    "model": "claude-sonnet-4-5",
    "system": 'A \\"quote\\", [and] {more}\\',
    "tools": [{"name": "find_train", "input_schema": {"type": "object"}}],
    "messages": [user("To Brest?"), {"role": "assistant", "content": "Yes."}, user(FILE)],
}


@pytest.mark.parametrize("indent", [None, 2])
def test_a_requests_json_shows_what_is_billed_and_where(editor, indent):
    text = json.dumps(BODY, indent=indent)
    total = omnitok.from_pretrained(BODY["model"]).count_request(BODY).total
    editor.edit(Path("request.json"), text.encode())
    shows(editor, f"~{total} request claude-sonnet-4-5")
    title = editor.answer(":Omnitok request<CR>")
    assert title.startswith(f"~{total} tokens") and title.endswith("claude-sonnet-4-5")
    assert editor.nvim.funcs.getqflist({"title": 0})["title"] == title
    [entry] = [e for e in editor.nvim.funcs.getqflist() if "messages[2]" in e["text"]]
    lines = text.splitlines(keepends=True)
    offset = sum(map(len, lines[: entry["lnum"] - 1])) + entry["col"] - 1
    assert json.JSONDecoder().raw_decode(text, offset)[0] == user(FILE)

    editor.type(':cclose | %delete | call setline(1, \'{"model": "gpt-5"}\')<CR>')
    shows(editor, f"{editor.count()} - gpt-4o")


def test_a_request_that_cannot_be_counted(editor, silent_url):
    messages = [user("Hello")]
    for body, cause in [
        ({"model": silent_url, "messages": messages}, "this one is a URL"),
        ({"messages": messages}, "it names no model"),
        ([1], "use this command in a chat, or on a request's JSON"),
    ]:
        Path("body.json").write_text(json.dumps(body))
        assert cause in editor.answer(":silent! bwipeout body.json | Omnitok request body.json<CR>")
    assert editor.answer(":Omnitok request .<CR>") == "omnitok: . is not a file"
