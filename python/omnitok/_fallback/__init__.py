"""The backends that run where the extension does not: pure Python, tiktoken and tokenizers.

They read fewer formats than the core, and gain no features. Their entry point is `loading.load`.
"""
