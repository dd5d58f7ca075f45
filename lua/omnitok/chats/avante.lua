--- Reads avante.nvim's sidebar. The plugin builds the request itself, for a provider with no key.
local chats = require("omnitok.chats")

--- Building a request for any other provider may run a program or ask for a token. So the others
--- are counted in OpenAI's shape, which most of them take.
local PLAIN_PROVIDERS = { claude = true, gemini = true }

---@class omnitok.AvantePlugin: omnitok.ChatPlugin
local M = { name = "avante.nvim", module = "avante" }

---@return table
local function sidebar()
  return (require("avante").get(false))
end

--- The current provider, or nil for an agent, which makes its requests out of sight.
---@return table?
function M.provider()
  local config = require("avante.config")
  local is_agent = config.acp_providers and config.acp_providers[config.provider]
  return not is_agent and require("avante.providers")[config.provider] or nil
end

function M.draft_buffer()
  return sidebar().containers.input.bufnr
end

function M.model()
  local provider = M.provider()
  local is_local = require("avante.config").provider == "ollama"
  return provider and (is_local and "ollama:" or "") .. provider.model
end

--- Has avante count its own figure again, which it would otherwise keep after a change of model.
function M.forget_count()
  sidebar().token_count = nil
end

function M.state()
  local chat = sidebar()
  local parts = {
    require("avante.config").mode,
    tostring(chat.chat_history),
    #(chat.chat_history.messages or {}),
    tostring(chat.chat_history.memory),
    tostring(chat.code.selection),
    tostring(chat.is_generating),
  }
  return table.concat(vim.list_extend(parts, chat.file_selector.selected_filepaths), "\n")
end

--- The system prompt, the messages and the tools, as they would be with this draft.
---@param draft string
---@return table
local function prompts_for(draft)
  local options
  chats.stand_in(sidebar(), {}):get_generate_prompts_options(draft, function(found)
    options = found
  end)
  local message =
    require("avante.history").Message:new("user", draft, { is_user_submission = true })
  options.history_messages = vim.list_extend(vim.list_slice(options.history_messages), { message })
  local prompts = require("avante.llm").generate_prompts(options)
  -- A provider may edit the messages, which are the chat's own.
  prompts.messages = vim.deepcopy(prompts.messages)
  return prompts
end

--- A copy of the provider that has its settings, and neither needs nor can read a key.
---@return table
local function provider_without_key()
  local name, provider = require("avante.config").provider, M.provider() or {}
  local kind = provider.__inherited_from or name
  local base = require("avante.providers." .. (PLAIN_PROVIDERS[kind] and kind or "openai"))
  return vim.tbl_extend("force", base, {
    api_key_name = "",
    disable_tools = provider.disable_tools,
    endpoint = "",
    extra_request_body = vim.deepcopy(provider.extra_request_body or {}),
    model = provider.model or "",
    parse_api_key = function()
      return ""
    end,
    support_previous_response_id = false,
    use_ReAct_prompt = provider.use_ReAct_prompt,
    use_response_api = require("avante.providers").resolve_use_response_api(provider),
  })
end

function M.request(buf)
  local utils, hidden = require("avante.utils"), {}
  local draft = table.concat(vim.api.nvim_buf_get_lines(buf, 0, -1, true), "\n")
  if not M.provider() then
    return {
      body = { messages = { { role = "user", content = draft } } },
      hidden = { "the agent's own context" },
    }
  end
  -- The map of a repository takes seconds to make.
  if draft:find("@codebase", 1, true) then
    draft, hidden = draft:gsub("@codebase", ""), { "@codebase" }
  end
  if draft:find("^/%S") then
    table.insert(hidden, draft:match("^%S+"))
  end
  local function no_tokens()
    return 0
  end
  local body = chats.with_replaced({
    { utils, "error", chats.do_nothing },
    { require("avante.llm"), "calculate_tokens", no_tokens },
    { utils.tokens, "calculate_tokens", no_tokens },
    { require("avante.providers.claude"), "refresh_token", chats.do_nothing },
  }, function()
    local prompts = prompts_for((utils.extract_shortcuts(draft)))
    return provider_without_key():parse_curl_args(prompts).body
  end)
  return { body = body, hidden = hidden }
end

return M
