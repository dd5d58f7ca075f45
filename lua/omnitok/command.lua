--- `:Omnitok` and its subcommands. None of them makes the editor wait.
local figures = require("omnitok.figures")
local library = require("omnitok.library")
local message = require("omnitok.message")
local models = require("omnitok.models")
local selection = require("omnitok.selection")
local trackers = require("omnitok.tracker")

local LOCAL_FLAG = "--buffer"

local M = {}

--- The current buffer's tracker. If it has no count, the user is told why.
---@return omnitok.Tracker
local function current_tracker()
  local tracker = trackers.get(0)
  tracker:when_settled(function()
    if tracker.failure then
      message.problem(tracker.failure)
    end
  end)
  return tracker
end

---@type table<string, { run: fun(argument: string, call: table), takes_argument?: true }>
local subcommands = {}

subcommands.count = {
  run = function(_, call)
    local counter = call.range > 0 and selection.lines(call.line1, call.line2)
      or selection.key() and selection.counter()
    current_tracker():ask({}, function(document, tracker)
      local count = tracker.count
      if counter then
        count = counter(document)
      end
      if not count then
        return message.problem("omnitok: this block is too tall to count; select whole lines")
      end
      local parts = { figures.tokens(count, tracker.tokenizer.exact), tracker.model }
      local window = figures.window(tracker.tokenizer)
      if window then
        local share = figures.percent(count, window) .. " of " .. figures.full(window, true)
        table.insert(parts, 2, share)
      end
      vim.schedule_wrap(message.info)(table.concat(parts, " · "))
    end)
  end,
}

subcommands.model = {
  takes_argument = true,
  run = function(argument)
    local buf = vim.api.nvim_get_current_buf()
    if argument == "" then
      local name, is_local = models.name_for(buf)
      return message.info(name .. (is_local and " (this buffer)" or ""))
    end
    local flag, rest = argument:match("^(%S+)%s*(.*)")
    local name = flag == LOCAL_FLAG and rest or argument
    name = name:find("^~") and vim.fs.normalize(name) or name
    local scope = flag == LOCAL_FLAG and vim.b[buf] or vim.g
    local previous = scope.omnitok_model
    local function use(model)
      scope.omnitok_model = model
      trackers.restart_all(name)
      vim.cmd("redrawstatus!")
    end
    if name == "" then
      return use(nil)
    end
    -- The name counts from now on, so that a script's next command has it. A failure undoes that.
    models.forget(name)
    use(name)
    models.load(name):on_end(function(err)
      if err then
        message.problem(err)
        if (scope == vim.g or vim.api.nvim_buf_is_valid(buf)) and scope.omnitok_model == name then
          use(previous)
        end
      end
    end)
  end,
}

subcommands.show = {
  run = function()
    require("omnitok.show").toggle(current_tracker())
  end,
}

subcommands.budget = {
  takes_argument = true,
  run = function(argument)
    local budget = require("omnitok.budget")
    local token_count = argument ~= "" and budget.parse(argument) or nil
    budget.set(current_tracker(), token_count)
  end,
}

subcommands.buffers = {
  run = function()
    library.require()
    require("omnitok.buffers").run()
  end,
}

subcommands.build = {
  run = function()
    message.info("omnitok: getting its library; a first build with cargo takes a few minutes")
    require("omnitok.build").start(library.root, function(err, outcome)
      if err then
        return message.problem(err)
      elseif not library.retry() then
        return message.info(outcome .. "; restart Neovim to use it")
      end
      models.forget()
      trackers.restart_all()
      message.info(outcome)
      vim.cmd("redrawstatus!")
    end)
  end,
}

local NAMES = vim.tbl_keys(subcommands)
table.sort(NAMES)

---@param call { args: string, range: integer, line1: integer, line2: integer }
local function dispatch(call)
  local name, argument = vim.trim(call.args):match("^(%S*)%s*(.*)")
  name = name == "" and "count" or name
  local subcommand = subcommands[name]
  if not subcommand then
    error(("omnitok: %s is not one of %s"):format(name, table.concat(NAMES, ", ")), 0)
  elseif argument ~= "" and not subcommand.takes_argument then
    error(("omnitok: %s takes no argument"):format(name), 0)
  elseif call.range > 0 and name ~= "count" then
    error(("omnitok: %s takes no range"):format(name), 0)
  end
  subcommand.run(argument, call)
end

--- Runs the command. A failure is one message, with no stack trace.
---@param call table What Neovim gives a user command.
function M.run(call)
  message.forget()
  local ok, err = pcall(dispatch, call)
  if not ok then
    message.problem(err)
  end
end

---@param lead string The word that is being typed.
---@param line string The command line up to the cursor.
---@return string[]
function M.complete(lead, line)
  local before = vim.trim(line:sub(1, #line - #lead):match(".*Omn%a*(.*)") or "")
  local candidates = {}
  if before == "" then
    candidates = NAMES
  elseif before == "model" or before:match("^model%s+(%S+)$") == LOCAL_FLAG then
    if lead:find("^[.~/]") then
      return vim.fn.getcompletion(lead, "file")
    end
    candidates = { before == "model" and LOCAL_FLAG or nil }
    for _, model in ipairs(models.known()) do
      table.insert(candidates, model.name)
    end
  end
  return vim.tbl_filter(function(candidate)
    return vim.startswith(candidate, lead)
  end, candidates)
end

return M
