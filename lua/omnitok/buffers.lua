--- `:Omnitok buffers`: the count of each listed buffer, and their total.
local figures = require("omnitok.figures")
local message = require("omnitok.message")
local trackers = require("omnitok.tracker")

local M = {}

---@param listed omnitok.Tracker[]
local function report(listed)
  local lines, total, is_exact = {}, 0, true
  for _, tracker in ipairs(listed) do
    if vim.api.nvim_buf_is_valid(tracker.buf) then
      local exact = tracker.count ~= nil and tracker.tokenizer.exact
      total, is_exact = total + (tracker.count or 0), is_exact and exact
      local figure = tracker.count and figures.full(tracker.count, exact) or "?"
      local name = vim.fn.fnamemodify(vim.api.nvim_buf_get_name(tracker.buf), ":~:.")
      name = name == "" and "[No Name]" or message.printable(name)
      table.insert(lines, ("%11s  %3d  %s"):format(figure, tracker.buf, name))
    end
  end
  table.insert(lines, ("%11s       total"):format(figures.full(total, is_exact)))
  vim.api.nvim_echo({ { table.concat(lines, "\n") } }, true, {})
end

--- Counts in the background, and then prints the table. It loads the buffers that are not loaded.
function M.run()
  local listed = {}
  for _, buf in ipairs(vim.api.nvim_list_bufs()) do
    if vim.api.nvim_buf_is_valid(buf) and vim.bo[buf].buflisted and trackers.can_count(buf) then
      table.insert(listed, trackers.get(buf))
    end
  end
  local function settle_from(index)
    if not listed[index] then
      return report(listed)
    end
    listed[index]:when_settled(function()
      settle_from(index + 1)
    end)
  end
  settle_from(1)
end

return M
