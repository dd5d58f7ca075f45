--- Keeps a buffer's count up to date, in a native `Document` that mirrors its text.
---
--- One task for each buffer does everything with that document: it applies the changes, then
--- answers the waiting queries. So a query always sees the buffer's present text.
local config = require("omnitok.config")
local message = require("omnitok.message")
local models = require("omnitok.models")
local task = require("omnitok.task")

local api = vim.api

---@alias omnitok.Query fun(document: any, tracker: omnitok.Tracker) Runs within the task.

---@class omnitok.Tracker
---@field buf integer
---@field model string
---@field tokenizer? omnitok.Tokenizer Nil until the model has loaded.
---@field count? integer The last known count.
---@field failure? string Why there is no count.
---@field selection? { key: string, count?: integer } The statusline's last Visual selection.
---@field budget? string What `:Omnitok budget` was given.
---@field shown? string What the statusline was last redrawn for.
---@field package changes omnitok.Changes
---@field package watchers table<any, omnitok.Query> Asked again after each change.
---@field package queries table<any, omnitok.Query>
---@field package waiters fun()[]
---@field package announced? integer|string The count or the failure that was last reported.
---@field package document? any
---@field package task? omnitok.Task
local Tracker = {}
Tracker.__index = Tracker

local M = {}

--- A larger change reaches the document in several edits, so that no second copy of it is held.
M.EDIT_BYTES = 4 * 2 ^ 20

---@type table<integer, omnitok.Tracker>
local trackers = {}

---@type fun(tracker: omnitok.Tracker)[]
local change_listeners = {}

--- Reports a new count or failure. Event handlers run outside the task, so they may count too.
---@package
function Tracker:announce()
  local state = self.failure or self.count
  if trackers[self.buf] ~= self or not state or state == self.announced then
    return
  end
  self.announced = state
  if self.failure then
    message.problem(self.failure)
  else
    local data = { buf = self.buf, count = state, model = self.model, exact = self.tokenizer.exact }
    api.nvim_exec_autocmds("User", { pattern = "OmnitokCount", data = data, modeline = false })
  end
  require("omnitok.statusline").redraw(self)
end

---@package
function Tracker:announce_soon()
  vim.schedule(function()
    self:announce()
  end)
end

---@package
---@param count integer
function Tracker:set_count(count)
  self.count, self.failure = count, nil
  self:announce_soon()
  for key, watcher in pairs(self.watchers) do
    self.queries[key] = watcher
  end
  for _, listener in ipairs(change_listeners) do
    listener(self)
  end
end

---@package
function Tracker:work()
  if not self.document then
    self.tokenizer = models.await_for(self.buf)
    self.model = self.tokenizer.name
    local options = config.options
    self.document =
      self.tokenizer.native:document(options.parse_special, options.add_special_tokens)
    self.changes:reset()
  end
  local max_mib, max_bytes = config.MAX_MIB[self.tokenizer.engine], M.EDIT_BYTES
  repeat
    local first, last, parts, is_complete = self.changes:take(max_mib, max_bytes)
    local key, query = next(self.queries)
    if first then
      local count, longest_chunk_bytes = task.await(self.document:replace(first, last, parts))
      if is_complete then
        self:set_count(count)
      elseif longest_chunk_bytes > max_bytes / 2 then
        -- With no safe cuts, each further edit would encode all the text before it again.
        max_bytes = math.huge
      end
    elseif query then
      self.queries[key] = nil
      query(self.document, self)
    end
  until not first and not query
end

--- Stops the work, and frees the document.
---@package
function Tracker:stop()
  if self.task then
    self.task:cancel()
  end
  if self.document then
    self.document:close()
  end
  self.task, self.document, self.tokenizer, self.count, self.selection = nil, nil, nil, nil, nil
end

---@package
function Tracker:release_waiters()
  while self.waiters[1] do
    vim.schedule(table.remove(self.waiters, 1))
  end
end

--- Starts the task, once the editor has finished what it is doing.
function Tracker:wake()
  if self.task or trackers[self.buf] ~= self then
    return
  end
  local started = task.new(function()
    local ok, err = pcall(self.work, self)
    self.task = nil
    if not ok then
      self:stop()
      self.failure, self.queries = err, {}
      self:announce_soon()
    end
    self:release_waiters()
  end)
  self.task = started
  vim.schedule(function()
    started:poll()
  end)
end

--- Counts the buffer from scratch, with the model that it has now.
---@package
function Tracker:restart()
  self:stop()
  self.model, self.failure, self.announced, self.shown = models.name_for(self.buf), nil, nil, nil
  self:wake()
end

--- Runs a query once the count is up to date. It replaces a waiting one with the same key.
---@param key any
---@param query omnitok.Query
function Tracker:ask(key, query)
  self.queries[key] = query
  self:wake()
end

--- Runs a query now, and again after each change.
---@param key any
---@param query? omnitok.Query Nil to stop.
function Tracker:watch(key, query)
  self.watchers[key] = query
  self:ask(key, query)
end

---@param key any
---@return boolean
function Tracker:is_watched_by(key)
  return self.watchers[key] ~= nil
end

--- Calls back once the count is up to date, has failed, or has lost its buffer.
---@param callback fun()
function Tracker:when_settled(callback)
  table.insert(self.waiters, callback)
  self:wake()
  if not self.task then
    self:release_waiters()
  end
end

--- Within another task: waits until the count is up to date, has failed, or has lost its buffer.
function Tracker:await()
  local is_settled = false
  self:when_settled(function()
    is_settled = true
  end)
  while not is_settled do
    task.pause()
  end
end

--- Blocks until the count is up to date.
---@return integer count, boolean exact
function Tracker:count_now()
  self:wake()
  self.task:finish()
  if self.failure then
    -- The caller has the error, so the user need not hear it twice.
    self.announced = self.failure
    error(self.failure, 0)
  end
  return self.count, self.tokenizer.exact
end

---@param old omnitok.Tracker
local function on_detach(old)
  if trackers[old.buf] ~= old then
    return
  end
  trackers[old.buf] = nil
  old:stop()
  old:release_waiters()
  -- `:edit!` detaches too, and then the buffer is still there.
  vim.schedule(function()
    if api.nvim_buf_is_loaded(old.buf) and M.can_count(old.buf) then
      local new = M.get(old.buf)
      new.budget = old.budget
      for key, watcher in pairs(old.watchers) do
        new:watch(key, watcher)
      end
    end
  end)
end

---@param buf integer
---@return omnitok.Tracker
local function attach(buf)
  local changes = require("omnitok.changes").new(buf)
  local tracker = { buf = buf, changes = changes, watchers = {}, queries = {}, waiters = {} }
  trackers[buf] = setmetatable(tracker, Tracker)
  api.nvim_buf_attach(buf, false, {
    on_lines = function(_, _, _, first, last, new_last)
      changes:record(first, last, new_last)
      tracker:wake()
      return trackers[buf] ~= tracker -- true detaches
    end,
    on_reload = function()
      changes:reset()
      tracker:wake()
    end,
    on_detach = function()
      on_detach(tracker)
    end,
  })
  return tracker
end

--- A terminal's lines are a picture of its screen, and not text that anyone sends.
---@param buf integer
---@return boolean
function M.can_count(buf)
  return api.nvim_get_option_value("buftype", { buf = buf }) ~= "terminal"
end

--- A buffer's tracker, which starts following it if need be.
---@param buf? integer 0 or nil for the current buffer.
---@return omnitok.Tracker
function M.get(buf)
  buf = (buf == nil or buf == 0) and api.nvim_get_current_buf() or buf
  require("omnitok.expect").integer("buf", buf, 0)
  if not api.nvim_buf_is_valid(buf) then
    error(("omnitok: there is no buffer %d"):format(buf), 0)
  elseif not M.can_count(buf) then
    error("omnitok: a terminal is not counted; yank its text into a buffer", 0)
  elseif not api.nvim_buf_is_loaded(buf) then
    vim.fn.bufload(buf)
  end
  local tracker = trackers[buf] or attach(buf)
  if tracker.model ~= models.name_for(buf) then
    tracker:restart()
  elseif tracker.changes:has_new_endofline() then
    tracker:wake()
  end
  return tracker
end

--- Recounts each buffer that has this model, or whose model has changed.
---@param model? string Nil for every buffer.
function M.restart_all(model)
  for buf, tracker in pairs(trackers) do
    if not model or tracker.model == model or tracker.model ~= models.name_for(buf) then
      tracker:restart()
    end
  end
end

--- Runs the watcher that has this key again, in each buffer that has one.
---@param key any
function M.ask_again(key)
  for _, tracker in pairs(trackers) do
    if tracker.watchers[key] then
      tracker:ask(key, tracker.watchers[key])
    end
  end
end

--- Calls a listener after each change to any buffer that is followed, once it has been counted.
---@param listener fun(tracker: omnitok.Tracker)
function M.on_change(listener)
  table.insert(change_listeners, listener)
end

local group = api.nvim_create_augroup("omnitok.tracker", {})
api.nvim_create_autocmd("TermOpen", {
  group = group,
  callback = function(event)
    if trackers[event.buf] then
      on_detach(trackers[event.buf])
    end
  end,
})
api.nvim_create_autocmd("OptionSet", {
  group = group,
  pattern = "endofline",
  callback = function()
    for _, tracker in pairs(trackers) do
      tracker:wake()
    end
  end,
})

return M
