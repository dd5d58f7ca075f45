-- The parts of avante.nvim that omnitok uses, as commit a9334315 has them. The buffer is the input.
local loaded = package.loaded

local Sidebar = {}

function Sidebar:get_generate_prompts_options(_, callback)
  self.token_count = 1
  callback({ history_messages = {}, selected_filepaths = self.file_selector.selected_filepaths })
end

local sidebar = setmetatable({
  chat_history = {},
  code = {},
  containers = { input = { bufnr = vim.api.nvim_get_current_buf() } },
  file_selector = { selected_filepaths = {} },
}, { __index = Sidebar })

local claude = { model = "claude-sonnet-4-5", tokenizer_id = "gpt-4o" }

function claude.refresh_token()
  vim.notify("a token was refreshed")
end

function claude.parse_api_key()
  vim.notify("the key was read")
end

function claude:parse_curl_args(prompts)
  claude.refresh_token()
  self.parse_api_key()
  local tools = { { name = "view", input_schema = { type = "object" } } }
  return { body = { system = prompts.system_prompt, messages = prompts.messages, tools = tools } }
end

loaded.avante = {
  get = function()
    return sidebar
  end,
}
loaded["avante.config"] = { provider = "claude", mode = "agentic", acp_providers = { agent = {} } }
loaded["avante.providers"] = { claude = claude, resolve_use_response_api = function() end }
loaded["avante.providers.claude"] = claude
loaded["avante.utils"] = { tokens = {}, extract_shortcuts = tostring }
loaded["avante.history"] = {
  Message = {
    new = function(_, role, content)
      return { message = { role = role, content = content } }
    end,
  },
}
loaded["avante.llm"] = {
  generate_prompts = function(options)
    local messages = vim.tbl_map(function(path)
      return { role = "user", content = io.open(path):read("*a") }
    end, options.selected_filepaths)
    table.insert(messages, options.history_messages[1].message)
    return { system_prompt = "Be brief.", messages = messages }
  end,
}
vim.bo.filetype = "AvanteInput"
