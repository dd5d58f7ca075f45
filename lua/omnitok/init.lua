--- Which tokens, and how many? The public Lua API of omnitok; see `:help omnitok`.
---
--- This is the only public module. The others in this folder may change in any release.
local M = {}

--- Loads the tokenizer of a model, an encoding, a Hub repository, a file or a URL. With a callback
--- as its last argument, it loads in the background and returns nothing.
---@param name string
---@param opts? omnitok.LoadOptions
---@param callback? fun(err?: string, tokenizer?: omnitok.Tokenizer)
---@return omnitok.Tokenizer?
---@overload fun(name: string, opts?: omnitok.LoadOptions): omnitok.Tokenizer
---@overload fun(name: string, callback: fun(err?: string, tokenizer?: omnitok.Tokenizer))
function M.from_pretrained(name, opts, callback)
  if type(opts) == "function" and callback == nil then
    opts, callback = nil, opts
  end
  if callback ~= nil then
    require("omnitok.expect").type("callback", callback, "function")
    return require("omnitok.load").start(name, opts):on_end(callback)
  end
  local tokenizer, err = require("omnitok.load").start(name, opts):result()
  return tokenizer or error(err, 0)
end

--- Changes the plugin's options. It works without this call.
---@param opts? omnitok.Config
function M.setup(opts)
  require("omnitok.config").set(opts)
  if opts and opts.drop_ins then
    require("omnitok.drop_ins").install(opts.drop_ins)
  end
  if package.loaded["omnitok.tracker"] then
    require("omnitok.models").forget()
    require("omnitok.tracker").restart_all()
  end
end

--- A buffer's number of tokens, now. It waits for its model and for a first count.
---@param buf? integer 0 or nil for the current buffer.
---@return integer count, boolean exact `exact` is false for an estimate.
function M.count(buf)
  return require("omnitok.tracker").get(buf):count_now()
end

--- Counts each file in or under `paths`, in the background. An open file counts as its buffer is.
---@param paths string[]
---@param opts? { model?: string } By default the current buffer's model.
---@param callback fun(err?: string, counts?: table<string, integer>, exact?: boolean)
---@overload fun(paths: string[], callback: fun(err?: string, counts?: table<string, integer>))
function M.count_files(paths, opts, callback)
  if type(opts) == "function" and callback == nil then
    opts, callback = nil, opts
  end
  require("omnitok.files").count_files(paths, opts, callback)
end

--- The last known count, such as `12.4k tok · 10%`. It never waits.
---@param opts? omnitok.StatuslineOptions
---@return string text, string? highlight_group The group is nil until the window is nearly full.
function M.statusline(opts)
  -- The variable is set while a statusline is drawn. The first screen does not wait for us.
  if not package.loaded["omnitok.tracker"] and vim.g.actual_curwin then
    vim.schedule(function()
      require("omnitok.statusline")
      vim.cmd("redrawstatus!")
    end)
    return "… tok"
  end
  return require("omnitok.statusline").render(opts)
end

return M
