# The globals that Neovim adds to Lua 5.1, for selene.
globals:
  vim:
    any: true
  jit:
    any: true
