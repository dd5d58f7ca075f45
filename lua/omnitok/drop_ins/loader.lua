--- Loads the tokenizer that a drop-in counts with.
---
--- Plugins load a tokenizer once, do not catch errors from that, and take a failed count for 0. So
--- loading never raises, and while a load has failed or stalled another tokenizer is used.
local loading = require("omnitok.load")
local message = require("omnitok.message")
local models = require("omnitok.models")

--- It is built in, so it always loads.
local FALLBACK_MODEL = "gpt-4o"
--- How long after its start a load may still block a count. A large file on disk is slow to
--- compile the first time, but does not stall as a download can.
local DOWNLOAD_WAIT_NS, FILE_WAIT_NS = 2e9, 10e9

---@class omnitok.Attempt
---@field model string
---@field load omnitok.Load
---@field deadline_ns number
---@field is_users_model? boolean The statusline shares its load, and so its error message.
---@field failure? string Set once the user has been told.

---@class omnitok.Loader
---@field name string The drop-in's.
---@field failed? omnitok.Attempt The last that failed or stalled, for `:checkhealth`.
---@field private attempts omnitok.Attempt[] The latest that succeeds is the one in use.
---@field private fallback? omnitok.Tokenizer
local Loader = {}
Loader.__index = Loader

--- Records a failure. Only an attempt's first is shown, so a stall that times out is one message.
---@private
---@param attempt omnitok.Attempt
---@param err string
function Loader:report(attempt, err)
  local substitute = self.attempts[1] == attempt and FALLBACK_MODEL or "an earlier tokenizer"
  local failure = ("%s; %s counts with %s instead"):format(err, self.name, substitute)
  if not attempt.failure then
    message.problem(attempt.is_users_model and err or failure)
  end
  self.failed, attempt.failure = attempt, failure
end

---@private
---@param model any
---@param load omnitok.Load
---@param is_users_model? boolean
function Loader:add(model, load, is_users_model)
  local wait_ns = vim.uv.fs_stat(tostring(model)) and FILE_WAIT_NS or DOWNLOAD_WAIT_NS
  local attempt = {
    model = tostring(model),
    load = load,
    deadline_ns = vim.uv.hrtime() + wait_ns,
    is_users_model = is_users_model,
  }
  table.insert(self.attempts, attempt)
  load:on_end(function(err)
    if err then
      self:report(attempt, err)
    elseif self.failed == attempt then
      self.failed = nil
    end
  end)
end

--- Starts loading what the plugin asks for.
---@param model any A name or a path, as the plugin gave it.
---@param start fun(): omnitok.Load It may raise.
function Loader:request(model, start)
  local ok, load = pcall(start)
  self:add(model, ok and load or loading.failed(load), model == models.global_name())
end

--- Starts loading the user's model, if that has changed.
function Loader:follow_users_model()
  local name, latest = models.global_name(), self.attempts[#self.attempts]
  local load = models.load(name)
  if not latest or latest.load ~= load then
    self:add(name, load, true)
  end
end

--- The tokenizer to count with now. It waits a short time for one that is loading.
---@return omnitok.Tokenizer? tokenizer Nil if the plugin has not asked for any.
function Loader:tokenizer()
  for index = #self.attempts, 1, -1 do
    local attempt = self.attempts[index]
    if attempt.load:wait_until(attempt.deadline_ns) then
      local tokenizer = attempt.load:result()
      if tokenizer then
        self.attempts = vim.list_slice(self.attempts, index)
        return tokenizer
      end
    else
      self:report(attempt, ("omnitok: %s is still loading"):format(models.shown(attempt.model)))
    end
  end
  if self.attempts[1] then
    self.fallback = self.fallback or loading.start(FALLBACK_MODEL):result()
  end
  return self.fallback
end

local M = {}

---@param name string
---@return omnitok.Loader
function M.new(name)
  return setmetatable({ name = name, attempts = {} }, Loader)
end

return M
