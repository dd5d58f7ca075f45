--- Decodes ids as they arrive. The parts add up to the decoding of them all.
local expect = require("omnitok.expect")
local unwrap = require("omnitok.library").unwrap

---@class omnitok.StreamDecoder
---@field package native any
local StreamDecoder = {}
StreamDecoder.__index = StreamDecoder

---@param decoder any
---@return any native
local function native_of(decoder)
  if getmetatable(decoder) ~= StreamDecoder then
    error("omnitok: call a decoder's methods with a colon, as in decoder:push(id)", 0)
  end
  return decoder.native
end

--- The text that this token completes.
---@param id integer
---@return string
function StreamDecoder:push(id)
  local native = native_of(self)
  expect.type("id", id, "number")
  return unwrap(native:push(id))
end

--- The rest of the text, with U+FFFD for a character that was never finished.
---@return string
function StreamDecoder:finish()
  return unwrap(native_of(self):finish())
end

local M = {}

---@param native any
---@return omnitok.StreamDecoder
function M.wrap(native)
  return setmetatable({ native = native }, StreamDecoder)
end

return M
