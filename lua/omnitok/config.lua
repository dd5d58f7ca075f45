--- The plugin's options.
local expect = require("omnitok.expect")

local M = {}

---@class omnitok.Config: omnitok.Options
---@field model? string Default `gpt-4o`.
---@field load? omnitok.LoadOptions How `model` is loaded.
---@field context_window? integer Replaces the model's own.
---@field warn_at? number The share of the window from which the count is highlighted. Default 0.8.
---@field drop_ins? ("avante_tokenizers"|"tiktoken_core")[] Modules to provide for other plugins.
local KINDS = {
  model = "string",
  load = "table",
  context_window = "number",
  warn_at = "number",
  drop_ins = "table",
  parse_special = "boolean",
  add_special_tokens = "boolean",
}

---@type omnitok.Config
local DEFAULTS = {
  model = "gpt-4o",
  load = {},
  warn_at = 0.8,
  parse_special = true,
  add_special_tokens = false,
}

---@type omnitok.Config
M.options = DEFAULTS

---@param opts? omnitok.Config
function M.set(opts)
  opts = expect.options(opts, KINDS)
  if opts.load then
    require("omnitok.load").check_options(opts.load)
  end
  if opts.context_window then
    expect.integer("context_window", opts.context_window, 1)
  end
  if opts.drop_ins then
    require("omnitok.drop_ins").check(opts.drop_ins)
  end
  M.options = vim.tbl_extend("force", DEFAULTS, opts)
end

return M
