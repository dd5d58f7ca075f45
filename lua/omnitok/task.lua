--- Runs a function that waits for the library's jobs while the editor goes on.
local library = require("omnitok.library")

local MAX_POLL_MS = 50
--- How long a loop in a task may run before the editor gets a turn.
local TURN_NS = 4e6

local turn_end_ns = 0

---@class omnitok.Job Work in the library, which may be on a thread of its own.
---@field is_done fun(self): boolean
---@field wait fun(self) Blocks until it is done.
---@field take fun(self): any ... Blocks, and gives its results, or nil and a message. Only once.

---@class omnitok.Task
---@field private thread thread
---@field private job? omnitok.Job What it waits for.
---@field private is_cancelled? boolean
local Task = {}
Task.__index = Task

---@private
function Task:can_resume()
  return not self.is_cancelled and coroutine.status(self.thread) == "suspended"
end

---@private
function Task:resume()
  turn_end_ns = vim.uv.hrtime() + TURN_NS
  self.job = select(2, assert(coroutine.resume(self.thread)))
end

--- Resumes the task if its job is done, and polls again later.
---@param delay_ms? number
function Task:poll(delay_ms)
  delay_ms = delay_ms or 1
  if self:can_resume() and (not self.job or self.job:is_done()) then
    self:resume()
    delay_ms = 1
  end
  if self:can_resume() then
    vim.defer_fn(function()
      self:poll(math.min(delay_ms * 1.2, MAX_POLL_MS))
    end, math.floor(delay_ms))
  end
end

--- Runs it to its end, blocking the editor.
function Task:finish()
  while self:can_resume() do
    if self.job then
      self.job:wait()
    end
    self:resume()
  end
end

--- Abandons it. A job's thread ends by itself.
function Task:cancel()
  self.is_cancelled = true
end

local M = {}

--- A task that starts with its first `poll` or `finish`.
---@param body fun()
---@return omnitok.Task
function M.new(body)
  return setmetatable({ thread = coroutine.create(body) }, Task)
end

--- Within a task: lets the editor take keys.
function M.pause()
  coroutine.yield()
end

--- Starts a task once the editor has finished what it is doing.
---@param body fun()
---@param on_error fun(err: string)
function M.start(body, on_error)
  local task = M.new(function()
    local ok, err = pcall(body)
    if not ok then
      on_error(err)
    end
  end)
  vim.schedule(function()
    task:poll()
  end)
end

--- Runs a task to its end and gives its result. Other tasks go on meanwhile, and CTRL-C stops it.
---@generic T
---@param body fun(): T
---@param timeout_ms integer
---@return T? result Nil if it did not end in time.
function M.block(body, timeout_ms)
  local outcome
  local task = M.new(function()
    outcome = { pcall(body) }
  end)
  task:poll()
  vim.wait(timeout_ms, function()
    return outcome ~= nil
  end, 1)
  task:cancel()
  if outcome and not outcome[1] then
    error(outcome[2], 0)
  end
  return outcome and outcome[2]
end

--- Within a task: like `ipairs`, but pauses every few milliseconds.
---@generic T
---@param list T[]
---@return fun(): integer?, T?
function M.ipairs(list)
  local index = 0
  return function()
    if vim.uv.hrtime() > turn_end_ns then
      M.pause()
    end
    index = index + 1
    return list[index] ~= nil and index or nil, list[index]
  end
end

--- Within a task: waits until the job is done.
---@param job omnitok.Job
function M.wait(job)
  if not job:is_done() then
    coroutine.yield(job)
  end
end

--- Within a task: the job's results, or its error.
---@param job omnitok.Job
---@return any ...
function M.await(job)
  M.wait(job)
  return library.unwrap(job:take())
end

return M
