--- `:Omnitok context`: a set of files, folders, buffers and ranges that is sent with a prompt.
local figures = require("omnitok.figures")
local files = require("omnitok.files")
local members = require("omnitok.context.members")
local message = require("omnitok.message")
local models = require("omnitok.models")
local ranges = require("omnitok.context.ranges")
local totals = require("omnitok.context.totals")

local api = vim.api

local M = {}

--- Within the queue: tells the user the total.
---@param total omnitok.ContextTotal
---@param tokenizer omnitok.Tokenizer
local function report(total, tokenizer)
  local figure = figures.total(total.sum, tokenizer, next(total.inexact) == nil)
  message.info("Context: " .. figures.summary(figure, "in " .. figures.files(members.size)))
end

--- Queues a subcommand with the model and the directory of the moment.
---@param targets (string|integer)[] Paths, and the numbers of buffers.
---@param work fun(sources: table<omnitok.Source, true>, tokenizer: omnitok.Tokenizer)
local function enqueue_command(targets, work)
  local load, cwd = models.load((models.name_for(0))), vim.fn.getcwd()
  totals.enqueue(function()
    local tokenizer, sources = load:await_tokenizer(), {}
    for _, source in ipairs(files.resolve_all(targets, cwd)) do
      sources[source] = true
    end
    work(sources, tokenizer)
  end)
end

---@param source omnitok.Source
local function add_rule(source)
  local is_folder = type(source) == "string" and vim.fn.isdirectory(source) == 1
  members.rules[source] = is_folder and "folder" or "file"
  members.set(source, not is_folder)
  totals.mark_stale(source)
end

---@param source omnitok.Source
---@return boolean
local function is_removed(source)
  return members.rules[source] == "removed"
end

--- Adds buffers, files and folders. One that cannot be counted is reported, and left out.
---@param targets (string|integer)[] Paths, and the numbers of buffers.
function M.add(targets)
  enqueue_command(targets, function(sources, tokenizer)
    for _, source in ipairs(members.under(members.rules, sources)) do
      if is_removed(source) then
        members.rules[source] = nil
      end
    end
    for source in pairs(sources) do
      ranges.clear(source)
      add_rule(source)
    end
    local result, total = totals.refresh(tokenizer)
    local has_added = false
    for source in pairs(sources) do
      -- A folder that is merely empty stays, since files may come.
      local is_unread = total.inexact[source] and not total.counts[source]
      if is_unread and not members.under(result.counts, { [source] = true })[1] then
        members.rules[source] = nil
        totals.forget(source)
      else
        has_added = true
      end
    end
    if has_added or not next(sources) then
      report(total, tokenizer)
    end
  end)
end

--- Adds lines of the current buffer. If the buffer was a member whole, only they are from now on.
---@param first integer
---@param last integer
function M.add_lines(first, last)
  local buf = api.nvim_get_current_buf()
  local source = files.source_of(buf)
  -- The lines are marked at once, since the buffer may be edited before the queue gets here.
  local range = ranges.new(buf, first, last)
  enqueue_command({}, function(_, tokenizer)
    ranges.add(source, range)
    add_rule(source)
    report(select(2, totals.refresh(tokenizer)), tokenizer)
  end)
end

--- Removes buffers, files and folders, also from inside a folder that stays.
---@param targets (string|integer)[] Paths, and the numbers of buffers.
function M.remove(targets)
  enqueue_command(targets, function(sources, tokenizer)
    local leaving = members.under(vim.tbl_extend("force", members.rules, members.all), sources)
    if vim.iter(leaving):all(is_removed) then
      error("omnitok: that is not in the context; see :Omnitok context list", 0)
    end
    for _, source in ipairs(leaving) do
      members.rules[source] = nil
      totals.forget(source)
    end
    for source in pairs(sources) do
      members.rules[source] = members.folder_of(source) and "removed"
    end
    report(select(2, totals.refresh(tokenizer)), tokenizer)
  end)
end

function M.clear()
  totals.enqueue(function()
    for source in pairs(vim.tbl_extend("force", members.rules, members.all)) do
      members.rules[source] = nil
      totals.forget(source)
    end
    totals.watch_members()
    message.info("Context: empty")
  end)
end

--- Counts every member again, and fills the quickfix list with them.
function M.list()
  enqueue_command({}, function(_, tokenizer)
    totals.mark_all_stale()
    local result, total = totals.refresh(tokenizer)
    result.counts, result.spans = vim.tbl_extend("force", {}, total.counts), {}
    for source in pairs(result.counts) do
      result.spans[source] = ranges.spans(source)
    end
    require("omnitok.quickfix").show_files(result, tokenizer)
  end)
end

require("omnitok.tracker").on_change(function(tracker)
  local source = members.size > 0 and files.source_of(tracker.buf)
  if members.all[source] then
    totals.on_edit(source, tracker)
  end
end)

local group = api.nvim_create_augroup("omnitok.context", {})

---@param events string[]
---@param callback fun(event: table)
local function on(events, callback)
  api.nvim_create_autocmd(events, {
    group = group,
    callback = function(event)
      if next(members.rules) then
        callback(event)
      end
    end,
  })
end

on({ "BufReadPost", "BufWritePost", "BufFilePost", "BufUnload" }, function(event)
  local source = files.source_of(event.buf)
  -- A buffer that was no file is now saved as one, or has lost its text.
  if members.all[event.buf] and (source ~= event.buf or event.event == "BufUnload") then
    if source ~= event.buf then
      ranges.rename(event.buf, source)
      add_rule(source)
    end
    members.rules[event.buf] = nil
    totals.forget(event.buf)
    totals.announce()
  elseif members.all[source] then
    ranges.follow(source, event.buf, event.event)
    -- A file that is closed may also be gone, which only its folder can tell without an error.
    local folder = event.event == "BufUnload"
      and not members.rules[source]
      and members.folder_of(source)
    totals.mark_stale(folder or source)
    totals.announce()
  end
end)

-- The file that was written need not be the buffer's own.
on({ "BufWritePost", "FileWritePost", "FileAppendPost" }, function(event)
  totals.on_file_change(files.resolve(event.match), true)
end)

-- Some file systems report no changes, such as those on a network.
on({ "FocusGained", "ShellCmdPost", "TermLeave" }, function()
  totals.mark_all_stale()
  totals.announce()
end)

return M
