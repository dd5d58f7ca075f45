--- Which tokens, and how many? The public Lua API of omnitok.
local M = {}

--- Loads the tokenizer of a model (`gpt-4o`, `azure/gpt-35-turbo`) or of an encoding.
---@param name string
---@param opts? omnitok.LoadOptions
---@return omnitok.Tokenizer
function M.from_pretrained(name, opts)
  return require("omnitok.tokenizer").load(name, opts)
end

return M
