--- Counts and trims a whole request. Checks arguments, and builds the trimmed copy.
local expect = require("omnitok.expect")
local unwrap = require("omnitok.library").unwrap

---@class omnitok.RequestOptions
---@field skip_unknown? boolean Whether to leave out what cannot be counted offline. Default false.
local OPTIONS = { skip_unknown = "boolean" }

---@class omnitok.RequestPart
---@field kind string Such as `system`, `message`, `tool`, `tool_result` or `overhead`.
---@field path string Where it is in the body's JSON, such as `messages[3]`, counting from 0.
---@field name string The role of its message, or the name of its tool.
---@field num_tokens integer

---@class omnitok.RequestCount
---@field total integer
---@field exact boolean
---@field parts omnitok.RequestPart[] They add up to the total.
---@field skipped string[] The paths of what `skip_unknown` left out.

local M = {}

---@param body table|string
---@param opts? omnitok.RequestOptions
---@return boolean skip_unknown
local function check(body, opts)
  if type(body) ~= "table" and type(body) ~= "string" then
    error(("omnitok: body must be a table or JSON, not %s"):format(type(body)), 0)
  end
  return expect.options(opts, OPTIONS).skip_unknown == true
end

---@param native any
---@param body table|string
---@param opts? omnitok.RequestOptions
---@return omnitok.RequestCount
function M.count(native, body, opts)
  return unwrap(native:count_request(body, check(body, opts)))
end

---@param native any
---@param body table|string
---@param max_tokens integer
---@param opts? omnitok.RequestOptions
---@return table
function M.trim(native, body, max_tokens, opts)
  expect.integer("max_tokens", max_tokens, 0)
  local key, kept = unwrap(native:trim_request(body, max_tokens, check(body, opts)))
  local trimmed = type(body) == "string" and vim.json.decode((body:gsub("^\239\187\191", "")))
    or vim.tbl_extend("error", {}, body)
  local history = trimmed[key]
  if kept then
    trimmed[key] = vim.tbl_map(function(index)
      return history[index]
    end, kept)
  elseif vim.islist(history) then
    trimmed[key] = vim.list_slice(history)
  end
  return trimmed
end

return M
