--- Loads a model on another thread. A caller may block for it, wait in a task, or be called back.
local expect = require("omnitok.expect")
local library = require("omnitok.library")
local task = require("omnitok.task")

---@class omnitok.LoadOptions
---@field mode? string What kind of tokenizer the files hold. Default `auto`.
---@field revision? string A repository's branch, tag or commit.
---@field download_dir? string Where downloads are kept, in place of the usual cache.
---@field refresh? boolean Ask the network even for what is cached.
---@field estimate? boolean Count a model that is newer than the catalog as its newest relative.
---@field pattern? string The split pattern of a rank file.
---@field special_tokens? table<string, integer> The special tokens of a rank file.
local LOAD_OPTIONS = {
  mode = "string",
  revision = "string",
  download_dir = "string",
  refresh = "boolean",
  estimate = "boolean",
  pattern = "string",
  special_tokens = "table",
}

---@class omnitok.Load A model that is being loaded on another thread.
---@field private name string
---@field private job? omnitok.Job Nil once it has ended.
---@field private tokenizer? omnitok.Tokenizer
---@field private err? string
---@field private callbacks (fun(err?: string, tokenizer?: omnitok.Tokenizer))[] Not yet called.
local Load = {}
Load.__index = Load

--- Blocks until the load has ended.
---@return omnitok.Tokenizer? tokenizer, string? err
function Load:result()
  if self.job then
    local native, err = self.job:take()
    self.job, self.err = nil, err and "omnitok: " .. err
    self.tokenizer = native and require("omnitok.tokenizer").wrap(self.name, native)
  end
  -- Whoever sees the end first schedules these, so they run before it can announce a failure.
  while self.callbacks[1] do
    vim.schedule_wrap(table.remove(self.callbacks, 1))(self.err, self.tokenizer)
  end
  return self.tokenizer, self.err
end

--- Whether the load is known to have failed. It never waits.
---@return boolean
function Load:has_failed()
  return self.err ~= nil
end

--- Blocks until the load has ended, or until a time on the clock of `vim.uv.hrtime`.
---@param deadline_ns number
---@return boolean has_ended
function Load:wait_until(deadline_ns)
  -- `vim.wait` would run other plugins' callbacks in the middle of their own call to us.
  while self.job and not self.job:is_done() do
    if vim.uv.hrtime() >= deadline_ns then
      return false
    end
    vim.uv.sleep(1)
  end
  return true
end

--- Within a task: waits for the load's result.
---@return omnitok.Tokenizer? tokenizer, string? err
function Load:await()
  if self.job then
    task.wait(self.job)
  end
  return self:result()
end

--- Within a task: waits for the tokenizer, and raises if it does not load.
---@return omnitok.Tokenizer
function Load:await_tokenizer()
  local tokenizer, err = self:await()
  return tokenizer or error(err, 0)
end

--- Calls back when the load has ended, and never before this returns.
---@param callback fun(err?: string, tokenizer?: omnitok.Tokenizer)
function Load:on_end(callback)
  table.insert(self.callbacks, callback)
  local waiting = task.new(function()
    self:await()
  end)
  waiting:poll()
end

local M = {}

---@param opts? omnitok.LoadOptions
---@return omnitok.LoadOptions
function M.check_options(opts)
  opts = expect.options(opts, LOAD_OPTIONS)
  for text, id in pairs(opts.special_tokens or {}) do
    expect.type("each key of special_tokens", text, "string")
    expect.integer("each id in special_tokens", id, 0)
  end
  return opts
end

--- Starts loading a model. Only a wrong argument raises.
---@param name string
---@param opts? omnitok.LoadOptions
---@return omnitok.Load
function M.start(name, opts)
  expect.type("name", name, "string")
  opts = M.check_options(opts)
  local native, err = library.find()
  local job = native and native.load(name, opts)
  return setmetatable({ name = name, job = job, err = err, callbacks = {} }, Load)
end

--- A load that has failed before it began.
---@param err string
---@return omnitok.Load
function M.failed(err)
  return setmetatable({ err = err, callbacks = {} }, Load)
end

return M
