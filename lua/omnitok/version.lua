--- The plugin's version, which its library must have too. It is that of `Cargo.toml`.
return "0.3.0"
