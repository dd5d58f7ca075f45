--- `:Omnitok`: parses and completes its subcommands. Only yanking makes the editor wait.
local figures = require("omnitok.figures")
local library = require("omnitok.library")
local message = require("omnitok.message")
local models = require("omnitok.models")
local selection = require("omnitok.selection")
local targets = require("omnitok.targets")
local task = require("omnitok.task")
local trackers = require("omnitok.tracker")

local LOCAL_FLAG = "--buffer"
local CONTEXT_ACTIONS = { "add", "clear", "list", "remove", "yank" }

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

--- Tells the user which model a buffer now has.
---@param tokenizer omnitok.Tokenizer
---@param is_local boolean
local function announce_model(tokenizer, is_local)
  local window = figures.total(0, tokenizer).window
  local parts = {
    ("Counting %swith %s"):format(is_local and "this buffer " or "", models.shown(tokenizer.name)),
  }
  table.insert(parts, window and "window of " .. figures.tokens(window, true))
  table.insert(parts, not tokenizer.exact and "estimates" or nil)
  local name, origin = models.name_for(0)
  if origin and not is_local then
    table.insert(parts, ("this %s keeps %s"):format(origin, models.shown(name)))
  end
  message.info(table.concat(parts, " · "))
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
    use(nil)
    return message.info("Counting this buffer with " .. models.shown((models.name_for(buf))))
  end
  -- The name is set before the load ends, so that a script's next command has it.
  models.forget(name)
  use(name)
  models.load(name):on_end(function(err, tokenizer)
    local is_current = (not buf or vim.api.nvim_buf_is_valid(buf)) and scope.omnitok_model == name
    if err then
      message.problem(err)
    end
    if is_current and err then
      use(previous)
    elseif is_current then
      announce_model(tokenizer, buf ~= nil)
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
    local tracker = current_tracker()
    if not counter then
      return task.start(function()
        local total = require("omnitok.total").await(tracker)
        return total and message.info(figures.summary(total))
      end, message.problem)
    end
    tracker:ask({}, function(document)
      local count = counter(document)
      if not count then
        return message.problem("omnitok: this block is too tall to count; select whole lines")
      end
      vim.schedule_wrap(message.info)(figures.summary(figures.total(count, tracker.tokenizer)))
    end)
  end,
}

subcommands.model = {
  takes_argument = true,
  run = function(argument)
    local buf = vim.api.nvim_get_current_buf()
    if argument == "" then
      local name, origin = models.name_for(buf)
      return message.info(models.shown(name) .. (origin and (" (this %s)"):format(origin) or ""))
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
    local flags = starting_with(lead, before[1] and {} or { LOCAL_FLAG })
    return vim.list_extend(
      flags,
      lead:find("^%-") and {} or require("omnitok.picker").complete(lead)
    )
  end,
}

subcommands.pick = {
  takes_argument = true,
  run = function(argument)
    if argument ~= "" and argument ~= LOCAL_FLAG then
      error("omnitok: pick takes no argument but " .. LOCAL_FLAG, 0)
    end
    local buf = argument == LOCAL_FLAG and vim.api.nvim_get_current_buf() or nil
    require("omnitok.picker").pick((models.name_for(0)), function(name)
      if not buf or vim.api.nvim_buf_is_valid(buf) then
        use_model(name, buf)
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
    elseif words[action == "yank" and 2 or 1] and not takes_targets then
      local allowed = action == "yank" and " but a register" or ""
      error(("omnitok: context %s takes no argument%s"):format(action, allowed), 0)
    elseif call.range > 0 and action == "add" and not words[1] and not targets.is_in_list() then
      return require("omnitok.context").add_lines(math.max(call.line1, 1), call.line2)
    elseif call.range > 0 and (words[1] or not takes_targets or not targets.is_in_list()) then
      error("omnitok: a range goes with a plain context add, or picks quickfix entries", 0)
    elseif action == "yank" then
      return require("omnitok.yank").context(words[1])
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
    local amount = call.fargs[2]
      or trackers.get(0).budget
      or require("omnitok.config").options.budget
    if not amount or call.fargs[4] then
      error("omnitok: yank takes a number of tokens, and then a register if you like", 0)
    end
    local range = call.range > 0 and { first = math.max(call.line1, 1), last = call.line2 } or nil
    require("omnitok.yank").run(range, amount, call.fargs[3])
  end,
}

subcommands.request = {
  takes_argument = true,
  run = function(_, call)
    local named = call.fargs[2] and targets.parse(vim.list_slice(call.fargs, 2)) or {}
    if named[2] then
      error("omnitok: request takes one file", 0)
    end
    require("omnitok.breakdown").run(named[1] or vim.api.nvim_get_current_buf())
  end,
  complete = function(lead, before)
    return (before[1] or lead:find("^%-")) and {} or targets.complete(lead)
  end,
}

subcommands.instructions = {
  takes_argument = true,
  run = function(_, call)
    require("omnitok.instructions").run(vim.list_slice(call.fargs, 2))
  end,
  complete = function(lead, before)
    return require("omnitok.instructions").complete(lead, before)
  end,
}

subcommands.sections = {
  run = function()
    require("omnitok.sections").toggle(current_tracker())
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
    local amount = argument ~= "" and require("omnitok.amount").parse(argument) and argument or nil
    require("omnitok.budget").set(current_tracker(), amount)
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
