--- Counts and trims a whole request. This module checks the arguments.
local expect = require("omnitok.expect")
local unwrap = require("omnitok.library").unwrap

---@class omnitok.RequestOptions
---@field skip_unknown? boolean Whether to leave out what cannot be counted offline. Default false.
local OPTIONS = { skip_unknown = "boolean" }

---@class omnitok.TrimOptions: omnitok.RequestOptions
---@field keep? "ends"|"end" `ends`, the default, keeps the task and clears old tool results first.
---@field free_at_least? integer Cut in batches of this many tokens, to keep the provider's cache.
---@field json? boolean Whether to return JSON text in place of a table.
local TRIM_OPTIONS =
  { skip_unknown = "boolean", keep = "string", free_at_least = "number", json = "boolean" }

--- The values of a trimmed request that the library cannot make itself.
local VALUES = {
  null = vim.NIL,
  empty_object = vim.empty_dict,
  long_integer = function(digits)
    return assert(loadstring("return " .. digits .. (digits:find("^-") and "LL" or "ULL")))()
  end,
}

---@class omnitok.RequestGroup The parts that have the same kind and name.
---@field kind string
---@field name string
---@field num_tokens integer
---@field num_parts integer

---@class omnitok.RequestPart
---@field kind string Such as `system`, `message`, `tool`, `tool_result` or `overhead`.
---@field path string Where it is in the body's JSON, such as `messages[3]`, counting from 0.
---@field name string The role of its message, or the name of its tool.
---@field num_tokens integer

---@class omnitok.RequestCount
---@field total integer
---@field exact boolean
---@field parts omnitok.RequestPart[] They add up to the total.
---@field groups omnitok.RequestGroup[] The largest comes first.
---@field skipped string[] The paths of what `skip_unknown` left out.

local M = {}

---@param body table|string
local function check(body)
  if type(body) ~= "table" and type(body) ~= "string" then
    error(("omnitok: body must be a table or JSON, not %s"):format(type(body)), 0)
  end
end

---@param native any
---@param body table|string
---@param opts? omnitok.RequestOptions
---@return omnitok.RequestCount
function M.count(native, body, opts)
  check(body)
  return unwrap(native:count_request(body, expect.options(opts, OPTIONS).skip_unknown == true))
end

---@param native any
---@param body table|string
---@param max_tokens integer
---@param opts? omnitok.TrimOptions
---@return table|string
function M.trim(native, body, max_tokens, opts)
  check(body)
  expect.integer("max_tokens", max_tokens, 0)
  opts = expect.options(opts, TRIM_OPTIONS)
  local keep, batch, skip = opts.keep or "ends", opts.free_at_least or 0, opts.skip_unknown == true
  expect.integer("free_at_least", batch, 0)
  local values = not opts.json and VALUES or nil
  return unwrap(native:trim_request(body, max_tokens, keep, batch, skip, values))
end

return M
