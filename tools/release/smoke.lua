-- Does the main job with the library in a folder that `:Omnitok build` would download here:
-- `nvim --clean -l smoke.lua FOLDER`, in the checkout.
vim.opt.runtimepath:prepend(".")
local name = require("omnitok.install.platform").library_name()
local file = assert(vim.uv.fs_realpath(arg[1] .. "/" .. name))
package.loaded["omnitok.native"] = assert(package.loadlib(file, "luaopen_omnitok_native"))()

local omnitok = require("omnitok")
local tok = omnitok.from_pretrained("gpt-4o")
assert(vim.deep_equal(tok:encode("Hello, world!"), { 13225, 11, 2375, 0 }), "wrong ids")

-- Long enough to be counted on another thread.
vim.fn.setline(1, vim.fn["repeat"]({ "Hello, world! 你好" }, 20000))
assert(omnitok.count(0) == 7 * 20000, "wrong count")

-- An error and a panic both unwind, which each platform does in its own way.
assert(not pcall(tok.native.count, tok.native, {}), "no error")
assert(package.loaded["omnitok.native"].panicking_job(false):take() == nil, "no panic")
