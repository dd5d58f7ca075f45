--- `:Omnitok instructions`: lists the files that coding agents load at their start in a folder.
local figures = require("omnitok.figures")
local library = require("omnitok.library")
local message = require("omnitok.message")
local quickfix = require("omnitok.quickfix")
local task = require("omnitok.task")

local AGENTS = { "claude", "codex", "gemini" }
local OPTIONS_BY_FLAG = { ["--agent"] = "agent", ["--model"] = "model" }

local M = {}

--- The entries for one agent: what is always loaded, what loads on demand, and what is missing.
---@param report table
---@param agent? string The agent's name, for a list that has several agents.
---@return table[]
local function items_of(report, agent)
  local always, on_demand = {}, {}
  for _, file in ipairs(report.files) do
    local parts = { figures.tokens(file.num_tokens, file.exact) }
    table.insert(parts, agent)
    table.insert(parts, file.always and "always" or "on demand")
    table.insert(parts, file.note)
    local item = { filename = file.path, lnum = 1, text = table.concat(parts, " · ") }
    table.insert(file.always and always or on_demand, item)
  end
  local items = vim.list_extend(always, on_demand)
  for _, problem in ipairs(report.problems) do
    local text = problem.message .. (agent and " · " .. agent or "")
    table.insert(
      items,
      { filename = problem.path, lnum = problem.line or 1, text = text, type = "W" }
    )
  end
  local model = require("omnitok.models").shown(report.model)
  local text = ("counted for %s, without its own prompt and tools"):format(model)
  return vim.list_extend(items, { { module = report.title, text = text } })
end

---@param words string[]
---@return string folder, { agent?: string, model?: string } opts
local function parse(words)
  local folder, opts = nil, {}
  while words[1] do
    local word = table.remove(words, 1)
    if OPTIONS_BY_FLAG[word] and words[1] then
      opts[OPTIONS_BY_FLAG[word]] = table.remove(words, 1)
    elseif folder or vim.startswith(word, "--") then
      error("omnitok: instructions takes --agent NAME, --model NAME and one folder", 0)
    else
      folder = word
    end
  end
  return folder or ".", opts
end

---@param words string[] The command's arguments.
function M.run(words)
  local folder, opts = parse(words)
  local job = library.require().instructions(require("omnitok.files").resolve(folder), opts)
  task.start(function()
    local reports, totals, items = task.await(job), {}, {}
    for _, report in ipairs(reports) do
      local tokens = figures.tokens(report.num_tokens, report.exact)
      table.insert(totals, ("%s for %s"):format(tokens, report.title))
      vim.list_extend(items, items_of(report, reports[2] and report.title))
    end
    quickfix.show(table.concat(totals, " · "), items)
  end, message.problem)
end

---@param lead string
---@param before string[] The arguments before it.
---@return string[]
function M.complete(lead, before)
  local flag = before[#before]
  if flag == "--model" then
    return require("omnitok.picker").complete(lead)
  elseif flag ~= "--agent" and not vim.startswith(lead, "-") then
    return vim.tbl_map(function(path)
      return vim.fn.escape(path, ' |"')
    end, vim.fn.getcompletion(lead, "dir"))
  end
  return vim.tbl_filter(function(word)
    return vim.startswith(word, lead)
  end, flag == "--agent" and AGENTS or vim.fn.sort(vim.tbl_keys(OPTIONS_BY_FLAG)))
end

return M
