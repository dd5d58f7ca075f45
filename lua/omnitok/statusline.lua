--- The count as a statusline shows it. This reads only what a tracker has stored.
local config = require("omnitok.config")
local expect = require("omnitok.expect")
local figures = require("omnitok.figures")
local library = require("omnitok.library")
local message = require("omnitok.message")
local models = require("omnitok.models")
local selection = require("omnitok.selection")
local trackers = require("omnitok.tracker")
require("omnitok.highlights")

local api = vim.api

local BYTES_PER_TOKEN = 4

local M = {}

---@class omnitok.StatuslineOptions
---@field buf? integer Default: the current buffer.
---@field escape? boolean Write `%` as `%%`, for a result that Neovim evaluates again.
---@field highlight? boolean The same, and put the text in its highlight group.

---@param count integer
---@param tokenizer? omnitok.Tokenizer Nil for a guess.
---@param exact boolean
---@param selected? string
---@return string text, string? group
local function describe(count, tokenizer, exact, selected)
  local mark = exact and "" or "~"
  local text = ("%s%s%s tok"):format(mark, selected and selected .. "/" or "", figures.short(count))
  local window = figures.window(tokenizer)
  if not window then
    return text
  end
  local group = count >= window and "OmnitokFull"
    or count >= window * config.options.warn_at and "OmnitokWarn"
  return text .. " · " .. figures.percent(count, window), group or nil
end

---@param tracker omnitok.Tracker
---@param selected? { count?: integer }
---@return string text, string? group
local function tracked(tracker, selected)
  if not tracker.count then
    return tracker.failure and "? tok" or "… tok"
  end
  local figure = selected and (selected.count and figures.short(selected.count) or "…")
  local tokenizer, context = tracker.tokenizer, package.loaded["omnitok.context"]
  local others = context and context.beside(tracker.buf, tokenizer)
  if not others then
    return describe(tracker.count, tokenizer, tokenizer.exact, figure)
  elseif not others.token_count then
    return "… tok"
  end
  local total, exact = tracker.count + others.token_count, tokenizer.exact and others.exact
  local text, group = describe(total, tokenizer, exact, figure)
  return text .. " · with " .. figures.files(others.file_count), group
end

--- Redraws the statuslines, if the tracker's text is not the one that they have.
---@param tracker omnitok.Tracker
function M.redraw(tracker)
  local text, group = tracked(tracker)
  if text .. (group or "") ~= tracker.shown then
    tracker.shown = text .. (group or "")
    api.nvim_command("redrawstatus!")
  end
end

---@type omnitok.Query
local function count_selection(document, tracker)
  local selected = tracker.selection
  if selected and tracker.buf == api.nvim_get_current_buf() and selection.key() then
    selected.count = selection.counter()(document)
    vim.schedule(function()
      api.nvim_exec_autocmds("User", { pattern = "OmnitokSelection", modeline = false })
      api.nvim_command("redrawstatus")
    end)
  end
end

--- Asks for the selection's count if it has moved. Until then, its last count is shown.
---@param tracker omnitok.Tracker
---@return { count?: integer }? selected Nil if nothing is selected in the buffer.
local function follow_selection(tracker)
  local key = tracker.count and tracker.buf == api.nvim_get_current_buf() and selection.key()
  if not key then
    -- Another window on the same buffer is drawn as if nothing were selected.
    local is_other_window = vim.g.actual_curwin
      and tonumber(vim.g.actual_curwin) ~= api.nvim_get_current_win()
    tracker.selection = is_other_window and tracker.selection or nil
    return nil
  end
  tracker.selection = tracker.selection or {}
  if tracker.selection.key ~= key then
    tracker.selection.key = key
    tracker:ask(count_selection, count_selection)
  end
  return tracker.selection
end

local has_warned = false

---@param buf integer
---@return string text, string? group
local function text_for(buf)
  if not api.nvim_buf_is_loaded(buf) or not trackers.can_count(buf) then
    return ""
  end
  local native, err = library.find()
  if not native then
    if not has_warned then
      has_warned = true
      message.problem(err)
    end
    local byte_count = api.nvim_buf_get_offset(buf, api.nvim_buf_line_count(buf))
    return describe(math.floor(math.max(byte_count, 0) / BYTES_PER_TOKEN + 0.5), nil, false)
  end
  local tracker = trackers.get(buf)
  local text, group = tracked(tracker, follow_selection(tracker))
  local name, is_local = models.name_for(buf)
  return is_local and text .. " · " .. message.printable(name) or text, group
end

--- Neovim gives a Vimscript 0 as a number, which Lua would take for true.
---@param flag any
---@return boolean
local function is_set(flag)
  return flag == true or flag == 1
end

---@param opts? omnitok.StatuslineOptions
---@return string text, string? group
function M.render(opts)
  opts = type(opts) == "table" and opts or {}
  local buf = opts.buf or 0
  expect.integer("buf", buf, 0)
  local text, group = text_for(buf == 0 and api.nvim_get_current_buf() or buf)
  if is_set(opts.escape) or is_set(opts.highlight) then
    text = text:gsub("%%", "%%%%")
  end
  if group and is_set(opts.highlight) then
    text = ("%%#%s#%s%%*"):format(group, text)
  end
  return text, group
end

return M
