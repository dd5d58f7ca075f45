--- The lines of those members of the context that are not in it whole.
---
--- While a member has a buffer, an extmark follows each range through edits. Without one, the range
--- is the lines that it had when the file was last saved.
local api = vim.api

local NAMESPACE = api.nvim_create_namespace("omnitok.context")

local M = {}

---@class omnitok.Range
---@field first integer Its first line, from 1.
---@field last integer
---@field buf? integer
---@field mark? integer

---@type table<omnitok.Source, omnitok.Range[]>
local ranges = {}

---@param range omnitok.Range
---@param buf integer
local function place(range, buf)
  local line_count = api.nvim_buf_line_count(buf)
  local first, last = math.min(range.first - 1, line_count), math.min(range.last, line_count)
  range.buf = buf
  range.mark = api.nvim_buf_set_extmark(buf, NAMESPACE, first, 0, {
    end_row = last,
    end_col = 0,
    -- Text that is typed at the start of the first line belongs to the range.
    right_gravity = false,
  })
end

---@param range omnitok.Range
local function lift(range)
  if range.mark and api.nvim_buf_is_valid(range.buf) then
    api.nvim_buf_del_extmark(range.buf, NAMESPACE, range.mark)
  end
  range.buf, range.mark = nil, nil
end

---@param range omnitok.Range
---@return integer first, integer last The last is less than the first if every line was deleted.
local function position(range)
  local mark = range.mark
    and api.nvim_buf_is_loaded(range.buf)
    and api.nvim_buf_get_extmark_by_id(range.buf, NAMESPACE, range.mark, { details = true })
  if not mark or not mark[1] then
    return range.first, range.last
  end
  return mark[1] + 1, mark[3].end_row + (mark[3].end_col > 0 and 1 or 0)
end

--- Starts following some lines of a buffer.
---@param buf integer
---@param first integer
---@param last integer
---@return omnitok.Range
function M.new(buf, first, last)
  local range = { first = first, last = last }
  place(range, buf)
  return range
end

---@param source omnitok.Source
---@param range omnitok.Range
function M.add(source, range)
  ranges[source] = vim.list_extend(ranges[source] or {}, { range })
end

--- Forgets a member's ranges.
---@param source omnitok.Source
function M.clear(source)
  vim.tbl_map(lift, ranges[source] or {})
  ranges[source] = nil
end

---@param source omnitok.Source
---@return boolean
function M.has(source)
  return ranges[source] ~= nil
end

--- Gives the ranges of a buffer that had no name to the file that it now is.
---@param old omnitok.Source
---@param new omnitok.Source
function M.rename(old, new)
  ranges[new], ranges[old] = ranges[old], nil
end

--- Keeps a member's ranges in step with what has happened to its buffer.
---@param source omnitok.Source
---@param buf integer
---@param event string
function M.follow(source, buf, event)
  for _, range in ipairs(ranges[source] or {}) do
    if event == "BufWritePost" and not vim.bo[buf].modified then
      range.first, range.last = position(range)
    elseif event == "BufUnload" or event == "BufReadPost" then
      lift(range)
      if event == "BufReadPost" then
        place(range, buf)
      end
    end
  end
end

--- A member's ranges as they are now, in order. Those that overlap or touch are joined.
---@param source omnitok.Source
---@return { first: integer, last: integer }[]? spans Nil for a member that is whole.
function M.spans(source)
  if not ranges[source] then
    return nil
  end
  local all, joined = {}, {}
  for index, range in ipairs(ranges[source]) do
    local first, last = position(range)
    all[index] = { first = first, last = last }
  end
  table.sort(all, function(a, b)
    return a.first < b.first
  end)
  for _, span in ipairs(all) do
    local previous = joined[#joined]
    if previous and span.first <= previous.last + 1 then
      previous.last = math.max(previous.last, span.last)
    elseif span.first <= span.last then
      table.insert(joined, span)
    end
  end
  return joined
end

return M
