--- `:Omnitok budget`: marks where a number of tokens runs out, and follows edits.
local figures = require("omnitok.figures")
local library = require("omnitok.library")
local message = require("omnitok.message")
local task = require("omnitok.task")
require("omnitok.highlights")

local api = vim.api

local MARK = api.nvim_create_namespace("omnitok.budget")

local M = {}

--- Reads `8000`, `8,000`, `8k` or `1.5M`.
---@param text string
---@return integer
function M.parse(text)
  local mistake = "omnitok: a budget is a number of tokens, such as 8000 or 8k, not %s"
  return library.require().parse_amount(text) or error(mistake:format(text), 0)
end

--- Within a task: moves the mark.
---@param document any
---@param tracker omnitok.Tracker
---@param budget integer
---@return integer? row, integer? column Nil if the buffer fits.
local function mark(document, tracker, budget)
  if tracker.count <= budget then
    return api.nvim_buf_clear_namespace(tracker.buf, MARK, 0, -1)
  end
  local row, column = task.await(document:budget_end(budget))
  if vim.b[tracker.buf].omnitok_budget ~= budget then -- it was changed meanwhile
    return
  end
  local label = (" ◀ %s "):format(figures.tokens(budget, tracker.tokenizer.exact))
  api.nvim_buf_set_extmark(tracker.buf, MARK, row, column, {
    id = 1,
    end_row = api.nvim_buf_line_count(tracker.buf),
    hl_group = "OmnitokOverBudget",
    priority = 200,
    virt_text = { { label, "OmnitokBudget" } },
    virt_text_pos = "inline",
    strict = false,
  })
  return row, column
end

--- Sets the mark, and puts the cursor on it.
---@param tracker omnitok.Tracker
---@param budget? integer Nil to remove the mark.
function M.set(tracker, budget)
  local buf, win = tracker.buf, api.nvim_get_current_win()
  api.nvim_buf_clear_namespace(buf, MARK, 0, -1)
  vim.b[buf].omnitok_budget = budget
  if not budget then
    return tracker:watch(M, nil)
  end
  local has_jumped = false
  tracker:watch(M, function(document, current)
    local row, column = mark(document, current, budget)
    if has_jumped then
      return
    end
    has_jumped = true
    local spare, exact = budget - current.count, current.tokenizer.exact
    local verdict = spare >= 0 and "%s to spare" or "%s over the budget"
    local text = verdict:format(figures.tokens(math.abs(spare), exact))
    vim.schedule(function()
      -- The user may have gone elsewhere, or begun to type, while a first count ran.
      local is_waiting = win == api.nvim_get_current_win() and buf == api.nvim_get_current_buf()
      if row and is_waiting and vim.fn.mode(true) == "n" then
        vim.cmd("normal! m'")
        vim.fn.cursor(row + 1, column + 1)
        vim.cmd("normal! zv")
      end
      message.info(text)
    end)
  end)
end

return M
