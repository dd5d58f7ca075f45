--- `:Omnitok context`: a set of files and buffers, and its running total for the statusline.
---
--- Buffers may have different models, so a total is kept for each tokenizer. A change only marks
--- members as stale; they are counted again when a statusline next asks for that total.
local figures = require("omnitok.figures")
local files = require("omnitok.files")
local message = require("omnitok.message")
local models = require("omnitok.models")
local task = require("omnitok.task")

local api = vim.api

local M = {}

---@class omnitok.Total
---@field counts table<omnitok.Source, integer>
---@field inexact table<omnitok.Source, true> Members that are estimates, or could not be read.
---@field stale table<omnitok.Source, true>
---@field sum integer
---@field is_complete? boolean Whether every member has been counted once.
---@field is_queued? boolean

---@type table<omnitok.Source, true>
local members, member_count = {}, 0

---@type table<omnitok.Tokenizer, omnitok.Total>
local totals = setmetatable({}, { __mode = "k" })

---@type fun()[]
local queue = {}

local function announce()
  vim.schedule(function()
    api.nvim_exec_autocmds("User", { pattern = "OmnitokContext", modeline = false })
    api.nvim_command("redrawstatus!")
  end)
end

--- Runs work in a task, after all earlier work, so that commands take effect in their order.
---@param work fun()
local function enqueue(work)
  table.insert(queue, work)
  if #queue > 1 then
    return
  end
  task.start(function()
    while queue[1] do
      local ok, err = pcall(queue[1])
      if not ok then
        message.problem(err)
      end
      table.remove(queue, 1)
      announce()
    end
  end, message.problem)
end

---@param total omnitok.Total
---@param source omnitok.Source
---@param count? integer
---@param is_inexact? true
local function store(total, source, count, is_inexact)
  total.sum = total.sum - (total.counts[source] or 0) + (count or 0)
  total.counts[source], total.inexact[source] = count, is_inexact
end

---@param source omnitok.Source
local function mark_stale(source)
  for _, total in pairs(totals) do
    total.stale[source] = true
  end
end

---@param source omnitok.Source
local function insert(source)
  member_count = member_count + (members[source] and 0 or 1)
  members[source] = true
  mark_stale(source)
end

---@param source omnitok.Source
local function delete(source)
  member_count = member_count - (members[source] and 1 or 0)
  members[source] = nil
  for _, total in pairs(totals) do
    store(total, source, nil)
    total.stale[source] = nil
  end
end

---@param tokenizer omnitok.Tokenizer
---@return omnitok.Total
local function total_for(tokenizer)
  totals[tokenizer] = totals[tokenizer]
    or { counts = {}, inexact = {}, stale = vim.tbl_extend("force", {}, members), sum = 0 }
  return totals[tokenizer]
end

--- Within a task: counts the stale members again.
---@param tokenizer omnitok.Tokenizer
---@return omnitok.FileCounts
local function refresh(tokenizer)
  local total = total_for(tokenizer)
  local sources = vim.tbl_keys(total.stale)
  total.stale, total.is_queued = {}, false
  local result = files.count(sources, tokenizer)
  for _, source in ipairs(sources) do
    local count = result.counts[source]
    if members[source] then
      store(total, source, count, result.estimated[source] or count == nil or nil)
    end
  end
  total.is_complete = true
  if result.problems[1] then
    message.problem(files.problem(result))
  end
  return result
end

--- Within a task: brings the total up to date, and tells the user.
---@param tokenizer omnitok.Tokenizer
local function report(tokenizer)
  refresh(tokenizer)
  local total = total_for(tokenizer)
  local counted = { count = member_count, exact = next(total.inexact) == nil }
  message.info("Context: " .. figures.summary(total.sum, tokenizer, counted))
end

--- Queues a subcommand with the model and the directory of the moment.
---@param targets (string|integer)[] Paths, and the numbers of buffers.
---@param work fun(sources: omnitok.Source[], tokenizer: omnitok.Tokenizer)
local function enqueue_command(targets, work)
  local load, cwd = models.load((models.name_for(0))), vim.fn.getcwd()
  enqueue(function()
    local tokenizer = load:await_tokenizer()
    work(files.resolve_all(targets, cwd), tokenizer)
  end)
end

--- Adds buffers, files, and the files that are in folders now.
---@param targets (string|integer)[] Paths, and the numbers of buffers.
function M.add(targets)
  enqueue_command(targets, function(sources, tokenizer)
    local result, total = files.count(sources, tokenizer), total_for(tokenizer)
    for source, count in pairs(result.counts) do
      insert(source)
      store(total, source, count, result.estimated[source])
      total.stale[source] = nil
    end
    if result.problems[1] then
      message.problem(files.problem(result))
    end
    if next(result.counts) or not result.problems[1] then
      report(tokenizer)
    end
  end)
end

--- Removes buffers, files, and the files under folders.
---@param targets (string|integer)[] Paths, and the numbers of buffers.
function M.remove(targets)
  enqueue_command(targets, function(sources, tokenizer)
    local named, old_count = {}, member_count
    for _, source in ipairs(sources) do
      named[source] = true
    end
    for _, member in task.ipairs(vim.tbl_keys(members)) do
      if named[member] or (type(member) == "string" and files.folder_among(member, named)) then
        delete(member)
      end
    end
    if member_count == old_count then
      error("omnitok: that is not in the context; see :Omnitok context list", 0)
    end
    report(tokenizer)
  end)
end

function M.clear()
  enqueue(function()
    members, member_count, totals = {}, 0, setmetatable({}, getmetatable(totals))
    message.info("Context: empty")
  end)
end

--- Counts every member again, and fills the quickfix list with them.
function M.list()
  enqueue_command({}, function(_, tokenizer)
    total_for(tokenizer).stale = vim.tbl_extend("force", {}, members)
    require("omnitok.quickfix").show(refresh(tokenizer), tokenizer)
  end)
end

--- What the context adds to a buffer, which may itself be a member. It never waits.
---@param buf integer
---@param tokenizer omnitok.Tokenizer
---@return { file_count: integer, token_count?: integer, exact: boolean }? others Nil for nothing.
function M.beside(buf, tokenizer)
  local own = member_count > 0 and files.source_of(buf)
  local file_count = member_count - (members[own] and 1 or 0)
  if file_count == 0 then
    return nil
  end
  local total = total_for(tokenizer)
  if next(total.stale) and not total.is_queued then
    total.is_queued = true
    enqueue(function()
      refresh(tokenizer)
    end)
  end
  return {
    file_count = file_count,
    token_count = total.is_complete and total.sum - (total.counts[own] or 0) or nil,
    exact = next(total.inexact) == nil,
  }
end

local group = api.nvim_create_augroup("omnitok.context", {})

---@param events string|string[]
---@param pattern string
---@param callback fun(event: table)
local function on(events, pattern, callback)
  api.nvim_create_autocmd(events, {
    group = group,
    pattern = pattern,
    callback = function(event)
      if member_count > 0 then
        callback(event)
      end
    end,
  })
end

on("User", "OmnitokCount", function(event)
  local source = api.nvim_buf_is_valid(event.data.buf) and files.source_of(event.data.buf)
  if members[source] then
    for tokenizer, total in pairs(totals) do
      if tokenizer.name == event.data.model then
        store(total, source, event.data.count)
      else
        total.stale[source] = true
      end
    end
    announce()
  end
end)

on({ "BufReadPost", "BufWritePost", "BufFilePost", "BufUnload" }, "*", function(event)
  local source = files.source_of(event.buf)
  -- A buffer that was no file is now saved as one, or has lost its text.
  if members[event.buf] and (source ~= event.buf or event.event == "BufUnload") then
    delete(event.buf)
    if source ~= event.buf then
      insert(source)
    end
    announce()
  elseif members[source] then
    mark_stale(source)
    announce()
  end
end)

-- Another program may have changed the files.
on({ "FocusGained", "ShellCmdPost", "TermLeave" }, "*", function()
  for source in pairs(members) do
    mark_stale(source)
  end
  announce()
end)

return M
