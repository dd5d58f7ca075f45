--- The text of the context's members, and of a prompt that holds them all.
local config = require("omnitok.config")
local files = require("omnitok.files")
local library = require("omnitok.library")
local ranges = require("omnitok.context.ranges")
local task = require("omnitok.task")

local api = vim.api

local M = {}

--- Reads a file at once. Polling for each of a thousand small files would take seconds.
---@param path string
---@return string
local function read(path)
  local text, err = library.require().read_file(path, config.MAX_MIB.omnitok):take()
  return text or error(("omnitok: %s: %s"):format(path, err), 0)
end

--- A member's text, or each range of it. An open file is read from its buffer.
---@param source omnitok.Source
---@param buf? integer
---@return { text: string, first?: integer, last?: integer }[]
function M.parts(source, buf)
  local spans = ranges.spans(source)
  local text = not buf and read(source)
  if text and not spans then
    return { { text = text } }
  end
  local lines = text and vim.split(text:gsub("\n$", ""), "\n", { plain = true })
  local parts = spans or { {} }
  for _, part in ipairs(parts) do
    local own = lines and vim.list_slice(lines, part.first, part.last)
      or api.nvim_buf_get_lines(buf, (part.first or 1) - 1, part.last or -1, false)
    part.text = own[1] and table.concat(own, "\n") .. "\n" or ""
  end
  return parts
end

--- Puts a text in a Markdown code block under its path. The fence is longer than any in the text.
---@param source omnitok.Source
---@param part { text: string, first?: integer, last?: integer }
---@return string block, string fence
function M.block(source, part)
  local fence = "```"
  for run in part.text:gmatch("```+") do
    fence = #run >= #fence and run .. "`" or fence
  end
  local title = files.name_of(source)
  if part.first then
    title = ("%s:%d-%d"):format(title, part.first, part.last)
  end
  local ending = (part.text == "" or vim.endswith(part.text, "\n")) and "" or "\n"
  return table.concat({ title, "\n", fence, "\n", part.text, ending, fence, "\n" }), fence
end

--- Within a task: the blocks of some members in the order of their paths, with blank lines between.
---@param sources omnitok.Source[]
---@return string
function M.blocks(sources)
  local open, blocks = files.open_buffers(), {}
  table.sort(sources, function(a, b)
    return tostring(a) < tostring(b)
  end)
  for _, source in task.ipairs(sources) do
    for _, part in ipairs(M.parts(source, open[source])) do
      table.insert(blocks, (M.block(source, part)))
    end
  end
  return table.concat(blocks, "\n")
end

return M
