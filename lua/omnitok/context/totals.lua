--- The context's running total. Buffers may have different models, so each tokenizer has its own.
---
--- A change only marks a file or a folder as stale. It is counted again when that total is next
--- asked for. A mark that is made during a recount outlasts it, so no change is ever lost.
local config = require("omnitok.config")
local files = require("omnitok.files")
local members = require("omnitok.context.members")
local message = require("omnitok.message")
local ranges = require("omnitok.context.ranges")
local task = require("omnitok.task")
local text = require("omnitok.context.text")
local watch = require("omnitok.context.watch")

local api = vim.api

--- How long changes on disk are gathered before a recount, since they come in bursts.
local GATHER_MS = 100

local M = {}

---@class omnitok.ContextTotal
---@field counts table<omnitok.Source, integer>
---@field inexact table<omnitok.Source, true> What is an estimate, or could not all be read.
---@field stale table<omnitok.Source, true>
---@field sum integer
---@field is_complete? boolean Whether every member has been counted once.
---@field is_queued? boolean
---@field is_counting? boolean

---@type table<omnitok.Tokenizer, omnitok.ContextTotal>
local totals = setmetatable({}, { __mode = "k" })

---@type fun()[]
local queue = {}

--- Folders that appeared inside the context's, and may hold no file yet.
---@type table<string, true>
local new_folders = {}

local is_announcing = false

--- Tells the statuslines to ask for the total again.
---@param delay_ms? integer
function M.announce(delay_ms)
  if not is_announcing then
    is_announcing = true
    vim.defer_fn(function()
      is_announcing = false
      api.nvim_exec_autocmds("User", { pattern = "OmnitokContext", modeline = false })
      api.nvim_command("redrawstatus!")
    end, delay_ms or 0)
  end
end

--- Runs work in a task, after all earlier work, so that commands take effect in their order.
---@param work fun()
function M.enqueue(work)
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
      M.announce()
    end
  end, message.problem)
end

---@param total omnitok.ContextTotal
---@param source omnitok.Source
---@param count? integer
---@param is_inexact? true
local function store(total, source, count, is_inexact)
  total.sum = total.sum - (total.counts[source] or 0) + (count or 0)
  total.counts[source], total.inexact[source] = count, is_inexact
end

--- Has a member or a folder of the context counted again.
---@param source omnitok.Source
function M.mark_stale(source)
  for _, total in pairs(totals) do
    total.stale[source] = true
  end
end

function M.mark_all_stale()
  for source, rule in pairs(members.rules) do
    if rule ~= "removed" then
      M.mark_stale(source)
    end
  end
end

--- Takes a member or a folder out of the context.
---@param source omnitok.Source
function M.forget(source)
  members.set(source, false)
  ranges.clear(source)
  for _, total in pairs(totals) do
    store(total, source, nil)
    total.stale[source] = nil
  end
end

--- Takes in a change to a file on disk, which may be a member or may have become one.
---@param path string
---@param is_new_or_gone boolean
function M.on_file_change(path, is_new_or_gone)
  local rule, name = members.rules[path], vim.fs.basename(path)
  local may_matter = members.all[path]
    or name == ".gitignore"
    or (is_new_or_gone and name ~= ".git")
  local stale = (rule == "file" or rule == "folder") and path
    or may_matter and members.folder_of(path)
  if stale then
    new_folders[path] = is_new_or_gone and vim.fn.isdirectory(path) == 1 or nil
    M.mark_stale(stale)
    M.announce(GATHER_MS)
  end
end

--- Takes in an edit of a member's buffer.
---@param source omnitok.Source
---@param tracker omnitok.Tracker
function M.on_edit(source, tracker)
  for tokenizer, total in pairs(totals) do
    if tokenizer == tracker.tokenizer and not total.is_counting and not ranges.has(source) then
      store(total, source, tracker.count)
    else
      total.stale[source] = true
    end
  end
  M.announce()
end

--- Watches each folder that holds a member.
---@return boolean has_new_folders
function M.watch_members()
  local folders = {}
  for folder in pairs(new_folders) do
    new_folders[folder] = members.folder_of(folder) and true
    folders[folder] = new_folders[folder]
  end
  for source, rule in pairs(members.rules) do
    folders[source] = rule == "folder" or folders[source]
  end
  for source in pairs(members.all) do
    local folder = type(source) == "string" and vim.fs.dirname(source)
    while folder and not folders[folder] do
      folders[folder] = true
      folder = members.folder_of(folder) and vim.fs.dirname(folder)
    end
  end
  return watch.set(folders, M.on_file_change)
end

---@param tokenizer omnitok.Tokenizer
---@return omnitok.ContextTotal
local function total_for(tokenizer)
  if not totals[tokenizer] then
    local stale = {}
    for source, rule in pairs(members.rules) do
      stale[source] = rule ~= "removed" or nil
    end
    totals[tokenizer] = { counts = {}, inexact = {}, stale = stale, sum = 0 }
  end
  return totals[tokenizer]
end

--- Within a task: counts files and folders, and of a member that has ranges only those lines.
---@param sources omnitok.Source[]
---@param tokenizer omnitok.Tokenizer
---@return omnitok.FileCounts
local function count(sources, tokenizer)
  local result, options = files.count(sources, tokenizer), config.options
  for source in pairs(result.counts) do
    if ranges.has(source) then
      result.counts[source] = 0
      for _, part in ipairs(text.parts(source, files.open_buffers()[source])) do
        local job = tokenizer.native:count_later(part.text, options.parse_special, false)
        result.counts[source] = result.counts[source] + task.await(job)
      end
    end
  end
  return result
end

--- Within a task: stores new counts, and lets files join and leave the folders that were read.
---@param total omnitok.ContextTotal
---@param counted table<omnitok.Source, true> The files and folders that were asked for.
---@param result omnitok.FileCounts
local function merge(total, counted, result)
  for _, source in task.ipairs(vim.tbl_keys(members.all)) do
    if not result.counts[source] and members.rules[source] == "file" then
      if counted[source] then
        store(total, source, nil, true)
      end
    elseif
      not result.counts[source] and (counted[source] or counted[members.folder_of(source)])
    then
      M.forget(source)
    end
  end
  for _, source in task.ipairs(vim.tbl_keys(result.counts)) do
    local folder = not members.all[source] and members.folder_of(source)
    if folder then
      members.set(source, true)
      for _, other in pairs(totals) do
        other.stale[folder] = other ~= total or other.stale[folder]
      end
    end
    if members.all[source] then
      store(total, source, result.counts[source], result.estimated[source])
    end
  end
  for source in pairs(counted) do
    if members.rules[source] == "folder" then
      total.inexact[source] = vim.iter(result.problems):any(function(problem)
        return problem:find(source, 1, true) ~= nil
      end) or nil
    end
  end
end

--- Within the queue: counts what is stale again.
---@param tokenizer omnitok.Tokenizer
---@return omnitok.FileCounts result, omnitok.ContextTotal total
function M.refresh(tokenizer)
  local total = total_for(tokenizer)
  local counted = total.stale
  total.stale, total.is_queued, total.is_counting = {}, false, true
  M.watch_members()
  local ok, result = pcall(count, vim.tbl_keys(counted), tokenizer)
  if ok then
    merge(total, counted, result)
  end
  total.is_complete, total.is_counting = true, false
  if not ok then
    total.inexact = vim.tbl_extend("force", total.inexact, counted)
    error(result, 0)
  end
  -- A file may have changed between reading its folder and starting to watch it.
  if M.watch_members() then
    total.stale = vim.tbl_extend("force", total.stale, counted)
  end
  if result.problems[1] then
    message.problem(files.problem(result))
  end
  return result, total
end

--- Within a task: counts the whole context again, after any commands that are still running.
---@param tokenizer omnitok.Tokenizer
---@return boolean is_exact Whether every member was read exactly.
function M.await(tokenizer)
  local is_done = false
  M.enqueue(function()
    M.mark_all_stale()
    M.refresh(tokenizer)
  end)
  M.enqueue(function()
    is_done = true
  end)
  while not is_done do
    task.pause()
  end
  return next(total_for(tokenizer).inexact) == nil
end

--- Whether a buffer is one that people write a prompt in. Help, lists and file trees are not.
---@param buf integer
---@return boolean
function M.applies_to(buf)
  local kind = api.nvim_get_option_value("buftype", { buf = buf })
  local is_scratch = (kind == "nofile" or kind == "acwrite") and vim.bo[buf].buflisted
  return kind == "" or is_scratch or members.all[buf] == true
end

---@class omnitok.ContextBeside
---@field file_count integer
---@field token_count? integer Nil until every member has been counted.
---@field exact boolean
---@field is_stale boolean

--- What the context adds to a buffer, which may itself be a member. It never waits.
---@param buf integer
---@param tokenizer omnitok.Tokenizer
---@return omnitok.ContextBeside? others Nil for nothing.
function M.beside(buf, tokenizer)
  if not (next(members.rules) or queue[1]) or not M.applies_to(buf) then
    return nil
  end
  local total = total_for(tokenizer)
  if next(total.stale) and not total.is_queued then
    total.is_queued = true
    M.enqueue(function()
      M.refresh(tokenizer)
    end)
  end
  local own = files.source_of(buf)
  local file_count = members.size - (members.all[own] and 1 or 0)
  local is_stale = queue[1] ~= nil
  if file_count == 0 and not is_stale then
    return nil
  end
  local is_known = total.is_complete or file_count == 0
  return {
    file_count = file_count,
    token_count = is_known and total.sum - (total.counts[own] or 0) or nil,
    exact = next(total.inexact) == nil,
    is_stale = is_stale,
  }
end

return M
