"""The language server behind `omnitok lsp`. Nothing in this package is public.

`server` routes the protocol's messages, `session` holds the open files and the settings, and
`views` makes the hints, hovers, actions and diagnostics. The core keeps each file's text.
"""
