--- `:Omnitok`: parses and completes its subcommands. Only `yank` makes the editor wait.
local figures = require("omnitok.figures")
local library = require("omnitok.library")
local message = require("omnitok.message")
local models = require("omnitok.models")
local selection = require("omnitok.selection")
local targets = require("omnitok.targets")
local trackers = require("omnitok.tracker")

local LOCAL_FLAG = "--buffer"
local CONTEXT_ACTIONS = { "add", "clear", "list", "remove" }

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

---@param lead string
---@param candidates string[]
---@return string[]
local function starting_with(lead, candidates)
  return vim.tbl_filter(function(candidate)
    return vim.startswith(candidate, lead)
  end, candidates)
end

--- A row of `:Omnitok pick`.
---@param model { name: string, context_window?: integer, exact: boolean }
---@return string
local function describe_model(model)
  local window = model.context_window and figures.tokens(model.context_window, true) or "no window"
  return ("%-28s %16s%s"):format(model.name, window, model.exact and "" or "  (estimate)")
end

--- Counts with a model from now on. If it fails to load, the one before it comes back.
---@param name string Empty to undo the last choice.
---@param buf? integer For this buffer only.
local function use_model(name, buf)
  local scope = buf and vim.b[buf] or vim.g
  local previous = scope.omnitok_model
  local function use(model)
    scope.omnitok_model = model
    trackers.restart_all(name)
    vim.cmd("redrawstatus!")
  end
  if name == "" then
    return use(nil)
  end
  -- The name is set before the load ends, so that a script's next command has it.
  models.forget(name)
  use(name)
  models.load(name):on_end(function(err)
    if err then
      message.problem(err)
      if (not buf or vim.api.nvim_buf_is_valid(buf)) and scope.omnitok_model == name then
        use(previous)
      end
    end
  end)
end

---@class omnitok.Subcommand
---@field run fun(argument: string, call: table) `call` is what Neovim gives a user command.
---@field complete? fun(lead: string, before: string[]): string[] `before` has earlier arguments.
---@field takes_argument? true
---@field takes_range? true

---@type table<string, omnitok.Subcommand>
local subcommands = {}

subcommands.count = {
  takes_range = true,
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
      vim.schedule_wrap(message.info)(figures.summary(count, tracker.tokenizer))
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
    use_model(name, flag == LOCAL_FLAG and buf or nil)
  end,
  complete = function(lead, before)
    if before[2] or (before[1] and before[1] ~= LOCAL_FLAG) then
      return {}
    elseif lead:find("^[.~/]") then
      return vim.fn.getcompletion(lead, "file")
    end
    local names = before[1] and {} or { LOCAL_FLAG }
    for _, model in ipairs(models.known()) do
      table.insert(names, model.name)
    end
    return starting_with(lead, names)
  end,
}

subcommands.pick = {
  takes_argument = true,
  run = function(argument)
    if argument ~= "" and argument ~= LOCAL_FLAG then
      error("omnitok: pick takes no argument but " .. LOCAL_FLAG, 0)
    end
    library.require()
    local buf = argument == LOCAL_FLAG and vim.api.nvim_get_current_buf() or nil
    local opts = { prompt = "Count tokens with", kind = "omnitok", format_item = describe_model }
    vim.ui.select(models.known(), opts, function(model)
      if model and (not buf or vim.api.nvim_buf_is_valid(buf)) then
        use_model(model.name, buf)
      end
    end)
  end,
  complete = function(lead, before)
    return before[1] and {} or starting_with(lead, { LOCAL_FLAG })
  end,
}

subcommands.files = {
  takes_argument = true,
  run = function(_, call)
    local named = call.fargs[2] and targets.parse(vim.list_slice(call.fargs, 2)) or vim.fn.argv()
    if not named[1] then
      error("omnitok: the argument list is empty; name files or folders, as in :Omnitok files .", 0)
    end
    require("omnitok.files").run(named)
  end,
  complete = targets.complete,
}

subcommands.context = {
  takes_argument = true,
  takes_range = true,
  run = function(_, call)
    local action, words = call.fargs[2] or "list", vim.list_slice(call.fargs, 3)
    local takes_targets = action == "add" or action == "remove"
    if not vim.list_contains(CONTEXT_ACTIONS, action) then
      error(("omnitok: %s is not one of %s"):format(action, table.concat(CONTEXT_ACTIONS, ", ")), 0)
    elseif words[1] and not takes_targets then
      error(("omnitok: context %s takes no argument"):format(action), 0)
    elseif call.range > 0 and (words[1] or not takes_targets or not targets.is_in_list()) then
      error("omnitok: a context holds whole files; a range only picks quickfix entries", 0)
    end
    local named = takes_targets
      and (words[1] and targets.parse(words) or targets.current(call.line1, call.line2))
    require("omnitok.context")[action](named)
  end,
  complete = function(lead, before)
    if not before[1] then
      return starting_with(lead, CONTEXT_ACTIONS)
    end
    return (before[1] == "add" or before[1] == "remove") and targets.complete(lead) or {}
  end,
}

subcommands.yank = {
  takes_argument = true,
  takes_range = true,
  run = function(_, call)
    if not call.fargs[2] or call.fargs[4] then
      error("omnitok: yank takes a number of tokens, and then a register if you like", 0)
    end
    local first, last = 1, vim.fn.line("$")
    if call.range > 0 then
      first, last = math.max(call.line1, 1), call.line2
    end
    local max_tokens = require("omnitok.budget").parse(call.fargs[2])
    require("omnitok.yank").run(first, last, max_tokens, call.fargs[3])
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
      local is_in_use = library.retry(not err)
      if err then
        return message.problem(err)
      elseif not is_in_use then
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
  elseif call.range > 0 and not subcommand.takes_range then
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
  local typed = line:sub(1, #line - #lead):match("^.*%f[%a]Omn%a*%s(.*)") or ""
  local before = vim.split(typed, "%s+", { trimempty = true })
  if not before[1] then
    return starting_with(lead, NAMES)
  end
  local complete = vim.tbl_get(subcommands, table.remove(before, 1), "complete")
  return complete and complete(lead, before) or {}
end

return M
