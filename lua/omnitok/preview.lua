--- Counts the request that a buffer stands for: a chat's next request, or a request's JSON.
---
--- Building a request runs the chat plugin's own code on the editor's thread, so no key does it. A
--- timer looks for changes, and builds the request once they have stopped. While the user types a
--- message, its buffer's own count is added to the last result.
local chats = require("omnitok.chats")
local library = require("omnitok.library")
local models = require("omnitok.models")
local task = require("omnitok.task")
local trackers = require("omnitok.tracker")

local api = vim.api

local TICK_MS = 200
--- A larger JSON file is data. `:Omnitok request` still takes it.
local MAX_JSON_BYTES = 4 * 2 ^ 20

local M = {}

---@class omnitok.CountedRequest
---@field count? omnitok.RequestCount Nil if the chat could not be read.
---@field tokenizer omnitok.Tokenizer
---@field hidden string[] What is not in the count.
---@field window? integer
---@field warning? string
---@field draft_count? integer What the buffer counted at the time.

---@class omnitok.Preview
---@field buf integer The buffer that the user types in.
---@field plugin? omnitok.ChatPlugin Nil for a JSON file.
---@field result? omnitok.CountedRequest Nil at first, and for JSON that is no request.
---@field package built? omnitok.ChatState What the result was built from.
---@field package seen? omnitok.ChatState What the last tick saw.
---@field package is_building? boolean

--- `structure` changes with the model, the attachments and the like, and `text` with any edit.
---@alias omnitok.ChatState { structure: string, text: string }

--- Why each plugin's chat could not be read the last time, for `:checkhealth`.
---@type table<string, string>
M.failures = {}

---@type table<integer, omnitok.Preview>
local previews = {}

local timer = assert(vim.uv.new_timer())

--- Rises when another program may have changed the files that a chat attaches.
local disk_epoch = 0

---@return boolean
local function is_typing()
  return api.nvim_get_mode().mode:find("^[iR]") ~= nil
end

--- The words such as `#file:a.txt` or `@{files}` in some lines of the current buffer. Each adds far
--- more to a request than its own tokens.
---@param first integer
---@param last integer
---@return string
local function mentions_in(first, last)
  local text = " " .. table.concat(api.nvim_buf_get_lines(0, first - 1, last, false), " ")
  local mentions = {}
  for _, pattern in ipairs({ "[#@$]%S+", "%s/%S+" }) do
    for mention in text:gmatch(pattern) do
      table.insert(mentions, mention)
    end
  end
  return table.concat(mentions)
end

--- The cursor's line when Insert mode was last looked at, and how often it has passed a mention.
local typed = { line = 1, passed_count = 0 }

--- Returns the mentions on the cursor's line, and notes any on the lines that it has passed since
--- the last call, as in a paste. No other line is read, so the cost does not grow with the chat.
---@return string
local function typed_mentions()
  local line = vim.fn.line(".")
  -- A cursor that has moved up may have deleted a mention.
  if line < typed.line or mentions_in(typed.line, line - 1) ~= "" then
    typed.passed_count = typed.passed_count + 1
  end
  typed.line = line
  return mentions_in(line, line)
end

---@param preview omnitok.Preview
---@return omnitok.ChatState
local function state_of(preview)
  local ticks = { disk_epoch, api.nvim_buf_get_changedtick(preview.buf) }
  if not preview.plugin then
    -- JSON that is no request so far is not read again until the typing has ended.
    local model = tostring(vim.b[preview.buf].omnitok_model)
    return { structure = preview.result and model .. ticks[2] or model, text = tostring(ticks[2]) }
  end
  for _, info in ipairs(vim.fn.getbufinfo({ buflisted = 1, bufloaded = 1 })) do
    table.insert(ticks, info.changedtick)
  end
  local _, state = pcall(preview.plugin.state, preview.buf) -- An error is a state too.
  local is_typed_in = is_typing() and preview.buf == api.nvim_get_current_buf()
  local mentions = is_typed_in and typed_mentions() or ""
  local parts = { models.name_for(preview.buf), tostring(state), typed.passed_count, mentions }
  return { structure = table.concat(parts, "\n"), text = table.concat(ticks, " ") }
end

--- Within a task: counts a request, and lists what cannot be counted among what is hidden.
---@param request omnitok.NextRequest
---@param tokenizer omnitok.Tokenizer
---@return omnitok.CountedRequest
function M.count(request, tokenizer)
  local count = task.await(tokenizer.native:count_request_later(request.body))
  return {
    count = count,
    tokenizer = tokenizer,
    hidden = vim.list_extend(request.hidden, count.skipped),
    window = request.window,
    warning = request.warning,
  }
end

--- Within a task: counts a chat's next request. If that fails, its buffer's own count is left.
---@param preview omnitok.Preview
---@return omnitok.CountedRequest
local function count_chat(preview)
  local ok, result = pcall(preview.plugin.request, preview.buf)
  local tracker = trackers.get(preview.buf)
  tracker:await()
  local tokenizer, draft_count = tracker.tokenizer or error(tracker.failure, 0), tracker.count
  if ok then
    ok, result = pcall(M.count, result, tokenizer)
  end
  M.failures[preview.plugin.name] = not ok and tostring(result) or nil
  if not ok then
    result = { tokenizer = tokenizer, hidden = { "all but this buffer; see :checkhealth omnitok" } }
  end
  result.draft_count = draft_count
  return result
end

--- Within a task: counts a buffer's JSON if it is a request. Merely opening a file must download
--- nothing, so its model has to be built in.
---@param preview omnitok.Preview
---@return omnitok.CountedRequest?
local function count_json(preview)
  local buf, native = preview.buf, library.require()
  local text = table.concat(api.nvim_buf_get_lines(buf, 0, -1, true), "\n")
  local model = text:find('"model"', 1, true) and task.await(native.request_model(text))
  if model and native.is_built_in(model) then
    local tokenizer = models.load(vim.b[buf].omnitok_model or model):await_tokenizer()
    return M.count({ body = text, hidden = {} }, tokenizer)
  end
end

--- Within a task: brings the result up to date.
---@param preview omnitok.Preview
local function build(preview)
  preview.built = state_of(preview)
  local ok, result = pcall(preview.plugin and count_chat or count_json, preview)
  local has_changed = preview.result or (ok and result)
  preview.result = ok and result or nil
  if has_changed then
    vim.schedule(function()
      api.nvim_exec_autocmds("User", { pattern = "OmnitokRequest", modeline = false })
      api.nvim_command("redrawstatus!")
    end)
  end
end

---@param preview omnitok.Preview
local function build_soon(preview)
  preview.is_building = true
  local function on_end()
    preview.is_building = false
  end
  -- It fails only if the buffer is gone by then.
  task.start(function()
    build(preview)
    on_end()
  end, on_end)
end

--- Starts a build if the request has changed, and has not changed again since the last tick.
---@param preview omnitok.Preview
---@return boolean needs_another_tick
local function check(preview)
  local state, built = state_of(preview), preview.built or {}
  local is_stale = state.structure ~= built.structure
    or (state.text ~= built.text and not is_typing())
  if is_stale and not preview.is_building and vim.deep_equal(state, preview.seen) then
    build_soon(preview)
  end
  preview.seen = state
  -- No event says that a chat's model or attachments have changed.
  return is_stale or preview.plugin ~= nil
end

local function tick()
  local is_needed = false
  for buf, preview in pairs(previews) do
    if not api.nvim_buf_is_loaded(buf) then
      previews[buf] = nil
    elseif vim.fn.bufwinid(buf) ~= -1 then
      is_needed = check(preview) or is_needed
    end
  end
  if not is_needed then
    timer:stop()
  end
end

---@param buf integer
---@return boolean
local function is_small(buf)
  return api.nvim_buf_get_offset(buf, api.nvim_buf_line_count(buf)) <= MAX_JSON_BYTES
end

--- The preview of a chat or a JSON file, which is kept up to date from now on. It never waits.
---@param buf integer
---@return omnitok.Preview?
function M.get(buf)
  local plugin, filetype = chats.plugin_of(buf)
  if not plugin and not (filetype == "json" and is_small(buf)) then
    return nil
  elseif plugin and plugin.draft_buffer then
    local ok, draft = pcall(plugin.draft_buffer, buf)
    buf = ok and draft and api.nvim_buf_is_loaded(draft) and draft or buf
  end
  if not previews[buf] or previews[buf].plugin ~= plugin then
    previews[buf] = { buf = buf, plugin = plugin }
    build_soon(previews[buf])
  end
  if not timer:is_active() then
    timer:start(TICK_MS, TICK_MS, vim.schedule_wrap(tick))
  end
  return previews[buf]
end

--- Within a task: the preview, built again now.
---@param buf integer
---@return omnitok.Preview?
function M.await(buf)
  local preview = M.get(buf)
  if preview then
    while preview.is_building do
      task.pause()
    end
    build(preview)
  end
  return preview
end

local group = api.nvim_create_augroup("omnitok.preview", {})

api.nvim_create_autocmd("InsertEnter", {
  group = group,
  callback = function()
    typed.line = vim.fn.line(".")
  end,
})

api.nvim_create_autocmd({ "FocusGained", "ShellCmdPost", "TermLeave" }, {
  group = group,
  callback = function()
    disk_epoch = disk_epoch + 1
  end,
})

return M
