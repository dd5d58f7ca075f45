"""Other libraries' interfaces, on omnitok."""
