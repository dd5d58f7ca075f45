--- Records which lines of a buffer have changed, and reads them.
---
--- A buffer's text is its lines joined by LF, with a final LF where 'endofline' is set. Neovim's
--- events come while the text is not yet final, so they only mark lines, which are read later.
local task = require("omnitok.task")

local api = vim.api

local SLICE_LINES = 256
--- How long reading may go on before the editor gets a turn.
local TURN_NS = 2e6
--- A line number past any buffer's end.
local END = 2 ^ 31

---@alias omnitok.Reading { start: integer, next: integer, parts: string[], byte_count: integer }

---@class omnitok.Changes
---@field private buf integer
---@field private first? integer The first changed line, from 0. Nil if none has changed.
---@field private tail integer How many lines at the end have not changed.
---@field private line_count integer According to the events so far.
---@field private taken_line_count integer When the changes were last taken.
---@field private ending? string What followed the last line then.
---@field private endofline? boolean
---@field private reading? omnitok.Reading A read under way.
local Changes = {}
Changes.__index = Changes

--- What follows a buffer's last line. No event tells when this changes.
---@param buf integer
---@param endofline boolean
---@return string
local function ending_of(buf, endofline)
  if not endofline then
    return ""
  end
  -- An empty file has the same lines as one that holds a line feed.
  local may_be_empty = api.nvim_buf_line_count(buf) == 1 and api.nvim_buf_get_offset(buf, 1) <= 1
  return may_be_empty and api.nvim_buf_call(buf, vim.fn.wordcount).bytes == 0 and "" or "\n"
end

---@param buf integer
---@param max_mib integer
local function check_size(buf, max_mib)
  local byte_count = api.nvim_buf_get_offset(buf, api.nvim_buf_line_count(buf))
  -- An empty buffer may give -1, and one of over 2 GiB less.
  if byte_count > max_mib * 2 ^ 20 or byte_count < -1 then
    local hint = "in a shell, use `omnitok count`"
    error(("omnitok: a buffer of over %d MiB is not counted; %s"):format(max_mib, hint), 0)
  end
end

--- Marks every line.
function Changes:reset()
  self.first, self.tail, self.reading = 0, 0, nil
  self.line_count = api.nvim_buf_line_count(self.buf)
end

--- Marks the lines of an `on_lines` event.
---@param first integer
---@param last integer
---@param new_last integer
function Changes:record(first, last, new_last)
  self.line_count = self.line_count + new_last - last
  self.first = math.min(self.first or first, first)
  self.tail = math.max(math.min(self.tail, self.line_count - new_last), 0)
  if self.reading and first <= self.reading.next then
    self.reading = nil
  end
end

--- Whether 'endofline' has been set since it was last seen. In an autocommand, that has no event.
---@return boolean
function Changes:has_new_endofline()
  return self.endofline ~= api.nvim_get_option_value("endofline", { buf = self.buf })
end

--- Marks what changed without an event.
---@private
function Changes:reconcile()
  -- Deleting every line is reported as leaving none, though one remains.
  if self.line_count ~= api.nvim_buf_line_count(self.buf) then
    self:reset()
  end
  self.endofline = api.nvim_get_option_value("endofline", { buf = self.buf })
  local ending = ending_of(self.buf, self.endofline)
  if ending ~= self.ending then
    self.ending = ending
    self:record(self.line_count - 1, self.line_count, self.line_count)
  end
end

--- Reads more of the changed lines, for at most `TURN_NS`.
---@private
---@param max_bytes number
---@return boolean is_done
function Changes:read(max_bytes)
  if not self.reading then
    -- Lines added or removed at the end change what follows the line before them.
    local start = self.tail == 0 and math.max(self.first - 1, 0) or self.first
    self.reading = { start = start, next = start, parts = {}, byte_count = 0 }
  end
  local reading, stop = self.reading, self.line_count - self.tail
  local deadline = vim.uv.hrtime() + TURN_NS
  local function is_done()
    return reading.next >= stop or reading.byte_count >= max_bytes
  end
  while not is_done() and vim.uv.hrtime() < deadline do
    local last = math.min(reading.next + SLICE_LINES, stop)
    local lines = api.nvim_buf_get_lines(self.buf, reading.next, last, true)
    local text = #lines == 1 and lines[1] or table.concat(lines, "\n")
    table.insert(reading.parts, text)
    table.insert(reading.parts, last == self.line_count and self.ending or "\n")
    reading.next, reading.byte_count = last, reading.byte_count + #text
  end
  return is_done()
end

--- Within a task: the edit that brings the text as it was last taken up to date, if there is one.
---@param max_mib integer A larger buffer is an error, before any of it is read.
---@param max_bytes number Once so much has been read, the other lines are left for the next edit.
---@return integer? first, integer? last, string[]? parts The old lines, and their new text.
---@return boolean? is_complete Whether no lines were left.
function Changes:take(max_mib, max_bytes)
  check_size(self.buf, max_mib)
  self:reconcile()
  if not self.first then
    return
  end
  while not self:read(max_bytes) do
    task.pause()
    check_size(self.buf, max_mib)
    self:reconcile()
  end
  local reading, last = self.reading, self.tail == 0 and END or self.taken_line_count - self.tail
  local is_complete = reading.next >= self.line_count - self.tail
  if is_complete then
    self.first, self.tail, self.taken_line_count = nil, END, self.line_count
  else
    self.first, self.taken_line_count = reading.next, reading.next + self.tail
  end
  self.reading = nil
  return reading.start, last, reading.parts, is_complete
end

local M = {}

--- At first, every line counts as changed.
---@param buf integer
---@return omnitok.Changes
function M.new(buf)
  local changes = setmetatable({ buf = buf }, Changes)
  changes:reset()
  return changes
end

return M
