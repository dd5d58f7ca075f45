--- Counts the Visual selection: the text that `y` would take.
local task = require("omnitok.task")

local api, fn = vim.api, vim.fn

--- A block has to be read whole at each move, so a taller one is not counted.
local MAX_BLOCK_LINES = 10000
--- Room for a character and the marks that compose with it.
local MAX_CHAR_BYTES = 128
local BLOCK = "\22"

local M = {}

---@alias omnitok.Counter fun(document: any): integer? Runs within a task.

--- A string that changes whenever the selected text may have, or nil outside Visual mode.
---@return string?
function M.key()
  local mode = api.nvim_get_mode().mode:sub(1, 1)
  if mode == "v" or mode == "V" or mode == BLOCK then
    local ends = vim.list_extend(fn.getpos("v"), fn.getcurpos())
    return table.concat({ mode, vim.b.changedtick, unpack(ends) }, " ")
  end
end

---@param region integer[] A start and an end, each as a line and a byte column from 0.
---@return omnitok.Counter
local function region_counter(region)
  return function(document)
    return task.await(document:count(region))
  end
end

--- Counts whole lines, numbered from 1.
---@param first integer
---@param last integer
---@return omnitok.Counter
function M.lines(first, last)
  return region_counter({ first - 1, 0, last, 0 })
end

--- The bytes of the character at a position; a line's end is its line feed.
---@param row integer
---@param column integer
---@return integer
local function char_length(row, column)
  local text = api.nvim_buf_get_text(0, row, column, row, column + MAX_CHAR_BYTES, {})[1]
  if text == "" then
    return (vim.o.selection == "old" or row + 1 == fn.line("$")) and 0 or 1
  end
  return fn.byteidx((text:gsub("%z", " ")), 1)
end

---@param from integer[]
---@param to integer[]
---@return string[]
local function block_lines(from, to)
  if fn.getcurpos()[5] < vim.v.maxcol then
    return vim.tbl_map(function(line)
      return (line:gsub("\n", "\0"))
    end, fn.getregion(from, to, { type = BLOCK }))
  end
  -- After `$`, of which getregion() knows nothing, each line is taken to its end.
  local left = math.min(fn.virtcol("v", true)[1], fn.virtcol(".", true)[1])
  local lines = api.nvim_buf_get_lines(0, from[2] - 1, to[2], true)
  for index, line in ipairs(lines) do
    local number = from[2] + index - 1
    local is_short = fn.virtcol({ number, "$" }) <= left
    lines[index] = is_short and "" or line:sub(fn.virtcol2col(0, number, left))
  end
  return lines
end

--- In Visual mode: a function that counts the selection as it is now.
---@return omnitok.Counter
function M.counter()
  local mode, from, to = fn.mode(), fn.getpos("v"), fn.getpos(".")
  if from[2] > to[2] or (from[2] == to[2] and from[3] > to[3]) then
    from, to = to, from
  end
  if mode == BLOCK then
    local text = to[2] - from[2] < MAX_BLOCK_LINES and table.concat(block_lines(from, to), "\n")
    return function(document)
      return text and task.await(document:count_text({ text })) or nil
    end
  end
  -- A closed fold is selected whole.
  local fold_start, fold_end = fn.foldclosed(from[2]), fn.foldclosedend(to[2])
  local region = { from[2] - 1, from[3] - 1, to[2] - 1, to[3] - 1 }
  if fold_start > 0 then
    region[1], region[2] = fold_start - 1, 0
  end
  if fold_end > 0 then
    region[3], region[4] = fold_end - 1, fn.col({ fold_end, "$" }) - 1
  end
  if mode == "V" then
    return M.lines(region[1] + 1, region[3] + 1)
  end
  if vim.o.selection ~= "exclusive" or vim.deep_equal(from, to) then
    region[4] = region[4] + char_length(region[3], region[4])
  end
  return region_counter(region)
end

return M
