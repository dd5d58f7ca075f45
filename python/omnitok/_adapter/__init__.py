"""Builds every method of `Tokenizer` from the few that a `Backend` has.

The extension needs none of this. The fallbacks, the remote client and registered modes share it.
"""
