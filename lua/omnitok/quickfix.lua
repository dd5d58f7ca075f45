--- Shows counts of files in the quickfix list, and reads that list's files.
local figures = require("omnitok.figures")
local message = require("omnitok.message")
local task = require("omnitok.task")

local fn = vim.fn

--- Neovim makes a buffer for each entry, after comparing its name with that of every other buffer.
--- With thousands of files that takes seconds, so the entries are added a few at a time.
local BATCH_SIZE = 10

local M = {}

--- Opens the quickfix window, and leaves the cursor where the user has it.
local function open_window()
  if fn.getcmdwintype() == "" then
    vim.api.nvim_win_call(0, function()
      vim.cmd("botright copen")
    end)
  end
end

--- Within a task: makes a new list of the files, the largest first, and reports the total.
---@param result omnitok.FileCounts
---@param tokenizer omnitok.Tokenizer
function M.show(result, tokenizer)
  local counts, sources, total = result.counts, vim.tbl_keys(result.counts), 0
  for _, count in pairs(counts) do
    total = total + count
  end
  table.sort(sources, function(a, b)
    return counts[a] > counts[b] or (counts[a] == counts[b] and tostring(a) < tostring(b))
  end)
  local counted = { count = #sources, exact = next(result.estimated) == nil }
  local summary = figures.summary(total, tokenizer, counted)
  if result.binary_count > 0 then
    summary = ("%s · %s left out"):format(summary, figures.files(result.binary_count, "binary"))
  end
  if not sources[1] then
    return message.info(summary)
  end

  fn.setqflist({}, " ", { nr = "$", title = summary })
  local id, batch = fn.getqflist({ id = 0 }).id, {}
  open_window()
  for index, source in task.ipairs(sources) do
    local text = figures.tokens(counts[source], tokenizer.exact and not result.estimated[source])
    if type(source) == "string" then
      table.insert(batch, { filename = source, lnum = 1, text = text })
    elseif vim.api.nvim_buf_is_valid(source) then
      table.insert(batch, { bufnr = source, lnum = 1, text = text })
    end
    if #batch == BATCH_SIZE or index == #sources then
      fn.setqflist({}, "a", { id = id, items = batch })
      batch = {}
    end
  end
  message.info(summary)
end

--- The buffers of the entries in the current window's list, or else in the quickfix list.
---@param first? integer The first entry, from 1. By default all of them.
---@param last? integer
---@return integer[]
function M.buffers(first, last)
  local is_location_list = fn.win_gettype() == "loclist"
  local entries, buffers = is_location_list and fn.getloclist(0) or fn.getqflist(), {}
  for _, entry in ipairs(vim.list_slice(entries, first, last)) do
    if entry.bufnr > 0 then
      table.insert(buffers, entry.bufnr)
    end
  end
  return buffers
end

return M
