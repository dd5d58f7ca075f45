--- `:checkhealth omnitok`. Every warning says what to try.
local library = require("omnitok.library")
local message = require("omnitok.message")

local health = vim.health

local M = {}

local function check_build_tools()
  if vim.fn.executable("cargo") == 1 then
    health.ok("cargo is on PATH, to build the library")
  elseif vim.fn.executable("curl") == 1 and vim.fn.executable("git") == 1 then
    health.ok("curl and git are on PATH, to download the library")
  else
    health.warn("The library can be neither built nor downloaded", {
      "Install curl and git, or Rust from https://rustup.rs",
    })
  end
end

--- Whether any of the library's sources has changed since it was built.
---@return boolean
local function is_outdated()
  local built = vim.iter({ "so", "dll" }):fold(-1, function(time, extension)
    return math.max(time, vim.fn.getftime(library.root .. "/lua/omnitok/native." .. extension))
  end)
  for name, kind in vim.fs.dir(library.root .. "/rust", { depth = 8 }) do
    local is_used = kind == "file" and not vim.startswith(name, "python/")
    if is_used and built >= 0 and vim.fn.getftime(library.root .. "/rust/" .. name) > built then
      return true
    end
  end
  return false
end

local function check_model()
  local models = require("omnitok.models")
  local name = models.global_name()
  local tokenizer, err
  local has_ended = false
  models.load(name):on_end(function(...)
    has_ended, err, tokenizer = true, ...
  end)
  vim.wait(2000, function()
    return has_ended
  end, 5)
  name = models.shown(name)
  if not has_ended then
    health.warn(name .. " is still loading", "Wait for its download, and check again")
  elseif not tokenizer then
    health.error(message.printable(err), "Try again, or choose another, with :Omnitok model NAME")
  elseif not tokenizer.exact then
    health.warn(name .. " has no published tokenizer, so its counts are estimates", {
      "For exact counts, choose another with :Omnitok model NAME",
    })
  else
    health.ok(("%s loads, and runs on the engine %s"):format(name, tokenizer.engine))
  end
  if tokenizer and not require("omnitok.figures").total(0, tokenizer).window then
    health.info("Its context window is not known: for a percentage, set the option context_window")
  end
end

local function check_drop_ins()
  for _, name in ipairs(require("omnitok.config").options.drop_ins or {}) do
    local status = require("omnitok.drop_ins").status(name)
    if status.state == "bypassed" then
      health.warn(("%s does not count with the drop-in %s"):format(status.plugin, name), {
        "Restart Neovim, if the library was built after it started",
        "Or have omnitok's setup() run first: see :help omnitok-lazy",
      })
    elseif status.failure then
      health.warn(message.printable(status.failure), {
        "Correct the tokenizer that the plugin asks for, and restart Neovim",
      })
    elseif status.state == "not installed" then
      health.warn(
        ("The drop-in %s is not in use, since %s is not installed"):format(name, status.plugin),
        {
          "Install that plugin, or take the name out of drop_ins",
        }
      )
    elseif status.state == "not loaded" then
      health.info(
        ("The drop-in %s is not in use yet, since %s has not loaded"):format(name, status.plugin)
      )
    else
      health.ok(("%s counts with the drop-in %s"):format(status.plugin, name))
    end
  end
end

local function check_chats()
  for plugin, failure in vim.spairs(require("omnitok.preview").failures) do
    local cause = message.printable(failure)
    health.warn(("A chat of %s shows only its buffer's own count (%s)"):format(plugin, cause), {
      "If the model is the cause, choose another with :Omnitok model --buffer NAME",
      "Otherwise update omnitok, or use a version of the plugin that :help omnitok-chats names",
    })
  end
end

function M.check()
  health.start("omnitok")
  if vim.fn.has("nvim-0.10") == 0 or not jit then
    return health.error("This Neovim is too old or lacks LuaJIT", "Install Neovim 0.10 or later")
  end
  check_build_tools()
  local native, err = library.find()
  if not native then
    local cause, advice = message.printable(err):match("^omnitok: (.-); (.*)")
    return health.error(cause, { advice, "Until then, counts are guesses marked ~" })
  elseif is_outdated() then
    health.warn("The library is older than its sources", "Run :Omnitok build, and restart Neovim")
  else
    health.ok("The library loads: version " .. native.version)
  end
  check_model()
  check_drop_ins()
  check_chats()
end

return M
