--- What the user has put in the context, and which files that makes members.
local files = require("omnitok.files")

local M = {}

--- What was added or removed by name. For a file, the nearest rule at or above it decides.
---@type table<omnitok.Source, "file"|"folder"|"removed">
M.rules = {}

--- Each buffer and file that counts, with those that were found in folders.
---@type table<omnitok.Source, true>
M.all = {}

M.size = 0

--- The folder of the context that a path is in, unless the path was removed from it.
---@param path omnitok.Source
---@return string?
function M.folder_of(path)
  local nearest = type(path) == "string"
    and M.rules[path] ~= "removed"
    and files.folder_among(path, M.rules)
  return M.rules[nearest] == "folder" and nearest or nil
end

--- Makes a source a member, or ends that.
---@param source omnitok.Source
---@param is_member boolean
function M.set(source, is_member)
  M.size = M.size + (is_member and 1 or 0) - (M.all[source] and 1 or 0)
  M.all[source] = is_member or nil
end

--- The keys of a table that are one of `roots`, or lie under one.
---@param sources table<omnitok.Source, any>
---@param roots table<omnitok.Source, true>
---@return omnitok.Source[]
function M.under(sources, roots)
  return vim.tbl_filter(function(source)
    return roots[source] or (type(source) == "string" and files.folder_among(source, roots) ~= nil)
  end, vim.tbl_keys(sources))
end

return M
