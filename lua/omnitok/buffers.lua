--- `:Omnitok buffers`: the count of each listed buffer, and a total for each model.
local figures = require("omnitok.figures")
local message = require("omnitok.message")
local models = require("omnitok.models")
local trackers = require("omnitok.tracker")

local M = {}

--- One model's rows, and their total.
---@param listed omnitok.Tracker[]
---@return string[]
local function rows_of(listed)
  local rows, total, is_exact = {}, 0, true
  for _, tracker in ipairs(listed) do
    local exact = tracker.count ~= nil and tracker.tokenizer.exact
    total, is_exact = total + (tracker.count or 0), is_exact and exact
    local figure = tracker.count and figures.full(tracker.count, exact) or "?"
    local name = vim.fn.fnamemodify(vim.api.nvim_buf_get_name(tracker.buf), ":~:.")
    name = name == "" and "[No Name]" or message.printable(name)
    table.insert(rows, ("%11s  %3d  %s"):format(figure, tracker.buf, name))
  end
  local figure, model = figures.full(total, is_exact), models.shown(listed[1].model)
  return vim.list_extend(rows, { ("%11s       total for %s"):format(figure, model) })
end

--- Different models' tokens are different units, so they are never added up.
---@param listed omnitok.Tracker[]
local function report(listed)
  local by_model, lines = {}, {}
  for _, tracker in ipairs(listed) do
    if vim.api.nvim_buf_is_valid(tracker.buf) then
      by_model[tracker.model] = vim.list_extend(by_model[tracker.model] or {}, { tracker })
    end
  end
  for _, own in vim.spairs(by_model) do
    vim.list_extend(lines, rows_of(own))
  end
  vim.api.nvim_echo(
    { { lines[1] and table.concat(lines, "\n") or "No buffer is listed" } },
    true,
    {}
  )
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
