//! Renders chat templates as transformers does.
