"""The language server behind `omnitok lsp`. Nothing in this package is public.

`text` follows the client's edits, `sections` finds Markdown's headings, `views` makes the hints,
hovers, actions and diagnostics, `session` holds the open files and the settings, and `server`
routes the protocol's messages.
"""
