--- Turns the arguments of `:Omnitok files` and `:Omnitok context` into paths and buffer numbers.
local quickfix = require("omnitok.quickfix")

local fn = vim.fn

local M = {}

---@return integer[]
local function listed_buffers()
  return vim.tbl_filter(function(buf)
    return fn.buflisted(buf) == 1
  end, vim.api.nvim_list_bufs())
end

---@type table<string, fun(): integer[]>
local FLAGS = { ["--buffers"] = listed_buffers, ["--quickfix"] = quickfix.buffers }

--- What one argument names. A file that exists is never taken for a pattern.
---@param word string
---@return (string|integer)[]
local function expand(word)
  if FLAGS[word] then
    local buffers = FLAGS[word]()
    return buffers[1] and buffers or error(("omnitok: %s names no file now"):format(word), 0)
  elseif word == "%" or word:find("^#%d*$") then
    local buf = fn.bufnr(tonumber(word:sub(2)) or word)
    return buf > 0 and { buf } or error("omnitok: there is no buffer " .. word, 0)
  elseif vim.uv.fs_stat(word) or word:find("`") then -- Neovim would run what is in backticks
    return { word }
  elseif word:find("^%%:") then
    return { fn.expand(word) }
  end
  local matches = fn.glob(word, false, true)
  return matches[1] and matches or { word }
end

---@param words string[]
---@return (string|integer)[]
function M.parse(words)
  local targets = {}
  for _, word in ipairs(words) do
    vim.list_extend(targets, expand(word))
  end
  return targets
end

--- Whether the current window shows a quickfix list or a location list.
---@return boolean
function M.is_in_list()
  return vim.bo.buftype == "quickfix"
end

--- The current buffer, or in a list's window the entries on these lines.
---@param first integer
---@param last integer
---@return integer[]
function M.current(first, last)
  return M.is_in_list() and quickfix.buffers(first, last) or { vim.api.nvim_get_current_buf() }
end

---@param lead string
---@return string[]
function M.complete(lead)
  if lead:find("^%-") then
    return vim.tbl_filter(function(flag)
      return vim.startswith(flag, lead)
    end, fn.sort(vim.tbl_keys(FLAGS)))
  end
  return vim.tbl_map(function(path)
    return fn.escape(path, ' |"')
  end, fn.getcompletion(lead, "file"))
end

return M
