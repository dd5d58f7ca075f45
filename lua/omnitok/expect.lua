--- Checks of arguments, whose errors are one plain line.
local M = {}

---@param name string
---@param value any
---@param kind string A type, or several, as in `number or string`.
function M.type(name, value, kind)
  if type(value) ~= kind and not kind:find(type(value), 1, true) then
    error(("omnitok: %s must be a %s, not %s"):format(name, kind, type(value)), 0)
  end
end

---@param name string
---@param value any
---@param min integer
function M.integer(name, value, min)
  if type(value) ~= "number" or value % 1 ~= 0 or value < min or value >= 2 ^ 32 then
    local shown = type(value) == "number" and value or type(value)
    local limits = ("from %d to %d"):format(min, 2 ^ 32 - 1)
    error(("omnitok: %s must be a whole number %s, not %s"):format(name, limits, shown), 0)
  end
end

--- The library's object behind a method's `self`, which a call with a dot lacks.
---@param self any
---@param class table
---@param example string
---@return any native
function M.receiver(self, class, example)
  if getmetatable(self) ~= class then
    error("omnitok: call a method with a colon, as in " .. example, 0)
  end
  return self.native
end

--- A table of options, each of which is known and has its type.
---@param opts? table
---@param kinds table<string, string>
---@return table
function M.options(opts, kinds)
  if opts == nil then
    return {}
  end
  M.type("opts", opts, "table")
  for name, value in pairs(opts) do
    if not kinds[name] then
      local known = vim.tbl_keys(kinds)
      table.sort(known)
      error(("omnitok: %s is not one of the options %s"):format(name, table.concat(known, ", ")), 0)
    end
    M.type(name, value, kinds[name])
  end
  return opts
end

return M
