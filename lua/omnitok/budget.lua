--- `:Omnitok budget`: marks where a number of tokens runs out, and follows edits. What is sent with
--- the buffer, such as its context, is taken from the budget first.
local amounts = require("omnitok.amount")
local figures = require("omnitok.figures")
local message = require("omnitok.message")
local task = require("omnitok.task")
local totals = require("omnitok.total")
require("omnitok.highlights")

local api = vim.api

local MARK = api.nvim_create_namespace("omnitok.budget")

local M = {}

--- Within a task: moves the mark.
---@param document any
---@param tracker omnitok.Tracker
---@param total omnitok.Total
---@param budget integer
---@return integer? row, integer? column Nil if the buffer fits.
local function mark(document, tracker, total, budget)
  if total.count <= budget then
    return api.nvim_buf_clear_namespace(tracker.buf, MARK, 0, -1)
  end
  local amount, room = tracker.budget, budget - (total.count - tracker.count)
  local row, column = task.await(document:budget_end(math.max(room, 0)))
  if tracker.budget ~= amount then -- It was changed meanwhile.
    return
  end
  local label = (" ◀ %s "):format(figures.tokens(budget, total.exact))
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

---@param total omnitok.Total
---@param budget integer
---@return string
local function verdict(total, budget)
  local spare = budget - total.count
  local wording = spare >= 0 and "%s to spare" or "%s over the budget"
  local bound = total.hidden and (spare >= 0 and "at most " or "at least ") or ""
  local text = bound .. wording:format(figures.tokens(math.abs(spare), total.exact))
  local subject = figures.subject(total)
  return subject and text .. " " .. subject or text
end

--- Sets the mark, and puts the cursor on it.
---@param tracker omnitok.Tracker
---@param amount? string Such as `8k` or `50%`. Nil to remove the mark.
function M.set(tracker, amount)
  local buf, win = tracker.buf, api.nvim_get_current_win()
  api.nvim_buf_clear_namespace(buf, MARK, 0, -1)
  tracker.budget = amount
  api.nvim_command("redrawstatus!")
  if not amount then
    return tracker:watch(M, nil)
  end
  local has_jumped = false
  tracker:watch(M, function(document, current)
    -- If the rest of the total is still being counted, its event brings this back.
    local total = totals.of(current)
    if not total or total.is_stale then
      return
    end
    local budget, err = amounts.in_tokens(amount, total.window)
    if not budget then
      return message.problem(err)
    end
    local row, column = mark(document, current, total, budget)
    if has_jumped then
      return
    end
    has_jumped = true
    vim.schedule(function()
      -- The user may have gone elsewhere, or begun to type, while a first count ran.
      local is_waiting = win == api.nvim_get_current_win() and buf == api.nvim_get_current_buf()
      if row and is_waiting and vim.fn.mode(true) == "n" then
        vim.cmd("normal! m'")
        vim.fn.cursor(row + 1, column + 1)
        vim.cmd("normal! zv")
      end
      message.info(verdict(total, budget))
    end)
  end)
end

api.nvim_create_autocmd("User", {
  group = api.nvim_create_augroup("omnitok.budget", {}),
  pattern = { "OmnitokContext", "OmnitokRequest" },
  callback = function()
    require("omnitok.tracker").ask_again(M)
  end,
})

return M
