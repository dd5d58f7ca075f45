--- Shows counts in the quickfix list, and reads that list's files.
local figures = require("omnitok.figures")
local files = require("omnitok.files")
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

--- Within a task: makes a new list, and prints its title.
---@param title string
---@param items table[] As `setqflist` takes them.
function M.show(title, items)
  if items[1] then
    fn.setqflist({}, " ", { nr = "$", title = message.printable(title) })
    local id, batch = fn.getqflist({ id = 0 }).id, {}
    open_window()
    for index, item in task.ipairs(items) do
      if not item.bufnr or vim.api.nvim_buf_is_valid(item.bufnr) then
        item.text = message.printable(item.text)
        table.insert(batch, item)
      end
      if #batch == BATCH_SIZE or index == #items then
        fn.setqflist({}, "a", { id = id, items = batch })
        batch = {}
      end
    end
  end
  message.info(title)
end

--- The keys of a table of counts, the largest first.
---@generic T
---@param counts table<T, integer>
---@return T[]
local function largest_first(counts)
  local keys = vim.tbl_keys(counts)
  table.sort(keys, function(a, b)
    return counts[a] > counts[b] or (counts[a] == counts[b] and tostring(a) < tostring(b))
  end)
  return keys
end

--- Within a task: an entry for each folder that holds some of the files, but not all of them.
---@param sources omnitok.Source[]
---@param result omnitok.FileCounts
---@param is_exact boolean
---@return table[]
local function folder_items(sources, result, is_exact)
  local paths, sums, sizes, estimated, items =
    vim.tbl_filter(function(source)
      return type(source) == "string"
    end, sources), {}, {}, {}, {}
  for _, path in task.ipairs(paths) do
    for folder in vim.fs.parents(path) do
      sums[folder], sizes[folder] =
        (sums[folder] or 0) + result.counts[path], (sizes[folder] or 0) + 1
      estimated[folder] = estimated[folder] or result.estimated[path]
    end
  end
  for _, folder in ipairs(largest_first(sums)) do
    if sizes[folder] < #paths then
      local tokens = figures.tokens(sums[folder], is_exact and not estimated[folder])
      local text = ("%s in %s"):format(tokens, figures.files(sizes[folder]))
      table.insert(items, { module = message.printable(files.name_of(folder)) .. "/", text = text })
    end
  end
  return items
end

--- Within a task: lists the files, the largest first, and then the totals of their folders.
---@param result omnitok.FileCounts
---@param tokenizer omnitok.Tokenizer
function M.show_files(result, tokenizer)
  local sources, items, sum = largest_first(result.counts), {}, 0
  for index, source in task.ipairs(sources) do
    local count, spans = result.counts[source], result.spans and result.spans[source] or {}
    local text = figures.tokens(count, tokenizer.exact and not result.estimated[source])
    for number, span in ipairs(spans) do
      text = ("%s%s%d-%d"):format(text, number == 1 and " in lines " or ", ", span.first, span.last)
    end
    items[index] = { lnum = spans[1] and spans[1].first or 1, text = text }
    items[index][type(source) == "string" and "filename" or "bufnr"] = source
    sum = sum + count
  end
  local total = figures.total(sum, tokenizer, next(result.estimated) == nil)
  local title = figures.summary(total, "in " .. figures.files(#sources))
  if result.binary_count > 0 then
    title = ("%s · %s left out"):format(title, figures.counted(result.binary_count, "binary file"))
  end
  M.show(title, vim.list_extend(items, folder_items(sources, result, tokenizer.exact)))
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
