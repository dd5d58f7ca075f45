--- The count as a statusline shows it. This reads only what has been stored, and never waits.
local amounts = require("omnitok.amount")
local chats = require("omnitok.chats")
local config = require("omnitok.config")
local expect = require("omnitok.expect")
local figures = require("omnitok.figures")
local library = require("omnitok.library")
local message = require("omnitok.message")
local models = require("omnitok.models")
local selection = require("omnitok.selection")
local totals = require("omnitok.total")
local trackers = require("omnitok.tracker")
require("omnitok.highlights")

local api = vim.api

local BYTES_PER_TOKEN = 4

local M = {}

---@class omnitok.StatuslineOptions
---@field buf? integer Default: the current buffer.
---@field escape? boolean Write `%` as `%%`, for a result that Neovim evaluates again.
---@field highlight? boolean The same, and put the text in its highlight group.

---@class omnitok.StatuslineParts
---@field count string Such as `12.4k`, `~312/12.4k`, `≥~8094`, `…` or `?`.
---@field share? string Such as `10%`, or `57% of 8000` where there is a budget.
---@field note? string Such as `with 3 files` or `request`.
---@field model? string

---@param parts omnitok.StatuslineParts
---@return string
local function format(parts)
  if config.options.format then
    local ok, text = pcall(config.options.format, parts)
    if ok and type(text) == "string" then
      return text
    end
    message.problem("omnitok: the option format must return a string, but gave " .. tostring(text))
  end
  local text = parts.count .. " tok"
  text = parts.share and text .. " · " .. parts.share or text
  text = parts.note and text .. " · " .. parts.note or text
  return parts.model and text .. " · " .. parts.model or text
end

---@param total omnitok.Total
---@param budget? integer
---@param selected? string
---@return omnitok.StatuslineParts parts, string? group
local function describe(total, budget, selected)
  local count, limit = total.count, budget or total.window
  local marks = (total.hidden and "≥" or "") .. (total.exact and "" or "~")
  local parts = {
    count = marks .. (selected and selected .. "/" or "") .. figures.short(count),
    share = limit
      and figures.percent(count, limit) .. (budget and " of " .. figures.short(budget) or ""),
    note = total.warning or total.is_request and "request" or figures.subject(total),
    model = total.tokenizer and models.short(total.tokenizer.name),
  }
  if total.stands_in_for then
    parts.model = parts.model .. " for " .. models.short(total.stands_in_for)
  end
  local group = (total.warning or limit and count >= limit) and "OmnitokFull"
    or limit and count >= limit * config.options.warn_at and "OmnitokWarn"
  return parts, group or nil
end

---@param tracker omnitok.Tracker
---@param selected? { count?: integer }
---@return string text, string? group
local function tracked(tracker, selected)
  local total = totals.of(tracker)
  if not total then
    return format({ count = tracker.failure and "?" or "…", model = models.short(tracker.model) })
  end
  local amount = tracker.budget or config.options.budget
  local figure = selected and (selected.count and figures.short(selected.count) or "…")
  local parts, group = describe(total, amount and amounts.in_tokens(amount, total.window), figure)
  return format(parts), group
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
    local is_other_window = tracker.selection
      and vim.g.actual_curwin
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

--- Whether the option `filetypes` lets a buffer show its count.
---@param buf integer
---@return boolean
local function is_wanted(buf)
  local filetypes = config.options.filetypes
  return not filetypes
    or vim.list_contains(filetypes, vim.bo[buf].filetype)
    or chats.plugin_of(buf) ~= nil
end

local has_warned = false

---@param buf integer
---@return string text, string? group
local function text_for(buf)
  if not api.nvim_buf_is_loaded(buf) or not trackers.can_count(buf) or not is_wanted(buf) then
    return ""
  end
  local native, err = library.find()
  if not native then
    if not has_warned then
      has_warned = true
      message.problem(err)
    end
    local byte_count = math.max(api.nvim_buf_get_offset(buf, api.nvim_buf_line_count(buf)), 0)
    local parts, group = describe(figures.total(math.floor(byte_count / BYTES_PER_TOKEN + 0.5)))
    return format(parts), group
  end
  local tracker = trackers.get(buf)
  return tracked(tracker, follow_selection(tracker))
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
