--- Offers the catalog's models: the list of `:Omnitok pick`, and the completion of a name.
local figures = require("omnitok.figures")
local library = require("omnitok.library")

--- Words in the names of models that nobody writes a prompt for. Completion still offers them.
local SPECIAL_PURPOSES = {
  "audio",
  "computer-use",
  "embedding",
  "image",
  "live",
  "realtime",
  "search",
  "transcribe",
  "tts",
  "vision",
}

local M = {}

---@class omnitok.KnownModel
---@field name string
---@field exact boolean
---@field context_window? integer

--- The names in the catalog, in alphabetical order. There are none without the library.
---@return omnitok.KnownModel[]
local function known()
  local native = library.find()
  return native and native.models() or {}
end

--- 4.5 for both `claude-opus-4-5` and `gpt-4.5-preview`, and 0 for a name with no version.
---@param name string
---@return number
local function version_of(name)
  local major, rest = name:match("%f[%d](%d)%f[%D](.*)")
  return major and tonumber(major .. "." .. (rest:match("^[.-](%d)%f[%D]") or 0)) or 0
end

---@param model omnitok.KnownModel
---@return boolean
local function is_for_prompts(model)
  local function is_in_name(word)
    return model.name:find(word, 1, true) ~= nil
  end
  return model.context_window ~= nil
    and version_of(model.name) > 0
    and not vim.iter(SPECIAL_PURPOSES):any(is_in_name)
end

--- The models to pick from. The current one is first, and then the makers take turns, each with
--- its newest model first.
---@param current string
---@return omnitok.KnownModel[]
local function choices(current)
  local models, ranks, family_sizes = vim.tbl_filter(is_for_prompts, known()), {}, {}
  table.sort(models, function(a, b)
    local newer = version_of(a.name) - version_of(b.name)
    return newer > 0 or (newer == 0 and a.name < b.name)
  end)
  for _, model in ipairs(models) do
    local family = model.name:match("^claude") or model.name:match("^gemini") or "openai"
    family_sizes[family] = (family_sizes[family] or 0) + 1
    ranks[model] = model.name == current and 0 or family_sizes[family]
  end
  table.sort(models, function(a, b)
    return ranks[a] < ranks[b] or (ranks[a] == ranks[b] and a.name < b.name)
  end)
  return models
end

---@param model omnitok.KnownModel
---@return string
local function describe(model)
  local window = figures.tokens(model.context_window, true)
  return ("%-28s %16s%s"):format(model.name, window, model.exact and "" or "  (estimate)")
end

--- Lets the user choose a model. The callback is not called if they cancel.
---@param current string
---@param callback fun(name: string)
function M.pick(current, callback)
  library.require()
  local opts = { prompt = "Count tokens with", kind = "omnitok", format_item = describe }
  vim.ui.select(choices(current), opts, function(model)
    if model then
      callback(model.name)
    end
  end)
end

--- The names that start with `lead`. If there are none, those that hold it, the newest first.
---@param lead string
---@return string[]
function M.complete(lead)
  local starting, holding = {}, {}
  for _, model in ipairs(known()) do
    local position = model.name:find(lead:lower(), 1, true)
    if position then
      table.insert(position == 1 and starting or holding, model.name)
    end
  end
  table.sort(holding, function(a, b)
    return version_of(a) > version_of(b) or (version_of(a) == version_of(b) and a < b)
  end)
  return starting[1] and starting or holding
end

return M
