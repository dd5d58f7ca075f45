--- Counts files and folders in the background. A file that is open counts as its buffer is now.
---
--- The library walks, reads and counts on its own thread, by the same rules as the shell command.
local config = require("omnitok.config")
local expect = require("omnitok.expect")
local message = require("omnitok.message")
local models = require("omnitok.models")
local task = require("omnitok.task")
local trackers = require("omnitok.tracker")

local api = vim.api

local M = {}

--- A path as `M.resolve` gives it, or the number of a buffer that is not a file.
---@alias omnitok.Source string|integer

---@class omnitok.FileCounts
---@field counts table<omnitok.Source, integer>
---@field estimated table<omnitok.Source, true> Files whose encoding had to be guessed.
---@field problems string[] Why some files could not be counted.
---@field binary_count integer Files that were left out as binary.
---@field spans? table<omnitok.Source, { first: integer, last: integer }[]> For counts of some lines.

--- The one name of a file: absolute, with links resolved. The file need not exist yet.
---@param path string
---@param cwd? string What a relative path starts from. By default the current directory.
---@return string
function M.resolve(path, cwd)
  local is_absolute = path:find("^[/\\]") or path:find("^%a:[/\\]")
  if path:find("^~/") or path == "~" then
    path = vim.uv.os_homedir() .. path:sub(2)
  elseif not is_absolute then
    path = vim.fs.joinpath(cwd or vim.fn.getcwd(), path)
  end
  return vim.uv.fs_realpath(path) or vim.fn.resolve(path)
end

---@param buf integer
---@return omnitok.Source
function M.source_of(buf)
  local name = api.nvim_buf_get_name(buf)
  local is_file = name ~= "" and vim.bo[buf].buftype == "" and not name:find("^%a[%w+.-]*://")
  return is_file and M.resolve(name) or buf
end

--- A source's name for the user: a path from the current directory, or a buffer's name.
---@param source omnitok.Source
---@return string
function M.name_of(source)
  if type(source) == "string" then
    return vim.fn.fnamemodify(source, ":~:.")
  end
  local name = api.nvim_buf_get_name(source)
  return name == "" and "[No Name]" or vim.fn.fnamemodify(name, ":~:.")
end

--- Within a task: the loaded buffers that can be counted.
---@return table<omnitok.Source, integer>
function M.open_buffers()
  local open = {}
  for _, buf in task.ipairs(api.nvim_list_bufs()) do
    if api.nvim_buf_is_loaded(buf) and trackers.can_count(buf) then
      local source = M.source_of(buf)
      if source == buf or vim.fn.isdirectory(source) == 0 then
        open[source] = buf
      end
    end
  end
  return open
end

--- Within a task: a buffer's count with this tokenizer, which need not be the buffer's own.
---@param buf integer
---@param tokenizer omnitok.Tokenizer
---@return integer? count, string? err
local function count_buffer(buf, tokenizer)
  local tracker, count = trackers.get(buf), nil
  tracker:ask({}, function(document)
    count = tracker.tokenizer == tokenizer and tracker.count
      or task.await(document:count_with(tokenizer.native))
  end)
  tracker:await()
  return count, tracker.failure
end

--- Within a task: counts each file in or under the sources.
---@param sources omnitok.Source[]
---@param tokenizer omnitok.Tokenizer
---@return omnitok.FileCounts
function M.count(sources, tokenizer)
  local open, paths, named_buffers = M.open_buffers(), {}, {}
  for _, source in ipairs(sources) do
    if open[source] then
      named_buffers[source] = true
    elseif type(source) == "string" then
      table.insert(paths, source)
    end
  end
  local options, max_mib = config.options, config.MAX_MIB[tokenizer.engine]
  local result = task.await(
    tokenizer.native:count_files(paths, max_mib, options.parse_special, options.add_special_tokens)
  )
  for source, buf in pairs(open) do
    if (named_buffers[source] or result.counts[source]) and api.nvim_buf_is_loaded(buf) then
      local count, err = count_buffer(buf, tokenizer)
      result.counts[source], result.estimated[source] = count, nil
      if err then
        local name = type(source) == "string" and source or "buffer " .. buf
        table.insert(result.problems, name .. ": " .. err:gsub("^omnitok: ", ""))
      end
    end
  end
  return result
end

--- One message for everything that could not be counted, or for having found nothing to count.
---@param result omnitok.FileCounts
---@return string?
function M.problem(result)
  local first, more = result.problems[1], #result.problems - 1
  if not first and not next(result.counts) then
    local binary = require("omnitok.figures").counted(result.binary_count, "binary file")
    return "omnitok: there is no text file to count"
      .. (result.binary_count > 0 and ", only " .. binary or "")
  end
  return first and "omnitok: " .. first .. (more > 0 and (" (and %d more)"):format(more) or "")
end

--- Within a task: the source of each path, and of each buffer that still exists.
---@param targets (string|integer)[]
---@param cwd string
---@return omnitok.Source[]
function M.resolve_all(targets, cwd)
  local sources = {}
  for _, target in task.ipairs(targets) do
    if type(target) == "string" then
      table.insert(sources, M.resolve(target, cwd))
    elseif api.nvim_buf_is_valid(target) then
      table.insert(sources, M.source_of(target))
    end
  end
  return sources
end

--- `:Omnitok files`: fills the quickfix list.
---@param targets (string|integer)[] Paths, and the numbers of buffers.
function M.run(targets)
  local load, cwd = models.load((models.name_for(0))), vim.fn.getcwd()
  task.start(function()
    local tokenizer = load:await_tokenizer()
    local result = M.count(M.resolve_all(targets, cwd), tokenizer)
    if next(result.counts) then
      require("omnitok.quickfix").show_files(result, tokenizer)
    end
    if M.problem(result) then
      message.problem(M.problem(result))
    end
  end, message.problem)
end

--- The nearest folder above a path that is a key of `folders`.
---@param path string
---@param folders table<omnitok.Source, any>
---@return string?
function M.folder_among(path, folders)
  for folder in vim.fs.parents(path) do
    if folders[folder] then
      return folder
    end
  end
end

--- A file's path as the caller would write it: under the path that they gave for it or its folder.
---@param path string
---@param given table<string, string> What the caller wrote for each resolved path.
---@return string
local function as_given(path, given)
  local folder = not given[path] and M.folder_among(path, given)
  if not folder then
    return given[path] or path
  end
  local rest = path:sub(#folder + 1):gsub("^[/\\]", "")
  return given[folder] == "." and rest or vim.fs.joinpath(given[folder], rest)
end

--- `omnitok.count_files`.
---@param paths string[]
---@param opts? { model?: string }
---@param callback fun(err?: string, counts?: table<string, integer>, exact?: boolean)
function M.count_files(paths, opts, callback)
  expect.type("paths", paths, "table")
  for _, path in pairs(paths) do
    expect.type("each path", path, "string")
  end
  expect.type("callback", callback, "function")
  local model = expect.options(opts, { model = "string" }).model or models.name_for(0)
  local load, cwd = models.load(model), vim.fn.getcwd()
  paths, callback = vim.list_slice(paths), vim.schedule_wrap(callback)
  task.start(function()
    local tokenizer = load:await_tokenizer()
    local sources, given, counts = M.resolve_all(paths, cwd), {}, {}
    for index, source in ipairs(sources) do
      given[source] = given[source] or paths[index]
    end
    local result = M.count(sources, tokenizer)
    for _, path in task.ipairs(vim.tbl_keys(result.counts)) do
      counts[as_given(path, given)] = result.counts[path]
    end
    callback(M.problem(result), counts, tokenizer.exact and not next(result.estimated))
  end, callback)
end

return M
