"""Finding and reading a tokenizer's files where there is no extension to do it."""
