--- Decodes ids as they arrive. The parts add up to the decoding of them all.
local expect = require("omnitok.expect")
local unwrap = require("omnitok.library").unwrap

---@class omnitok.StreamDecoder
---@field package native any
local StreamDecoder = {}
StreamDecoder.__index = StreamDecoder

--- The text that this token completes.
---@param id integer
---@return string
function StreamDecoder:push(id)
  local native = expect.receiver(self, StreamDecoder, "decoder:push(id)")
  expect.type("id", id, "number")
  return unwrap(native:push(id))
end

--- The rest of the text, with U+FFFD for a character that was never finished.
---@return string
function StreamDecoder:finish()
  return unwrap(expect.receiver(self, StreamDecoder, "decoder:finish()"):finish())
end

local M = {}

---@param native any
---@return omnitok.StreamDecoder
function M.wrap(native)
  return setmetatable({ native = native }, StreamDecoder)
end

return M
