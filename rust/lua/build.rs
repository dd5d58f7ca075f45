//! Records which sources the library is built from. Also lets the module take Lua's symbols from
//! the editor that loads it, which macOS must be told.

#[path = "src/stamp.rs"]
mod stamp;

fn main() -> std::io::Result<()> {
    println!("cargo::rerun-if-changed=src");
    println!("cargo::rustc-env=OMNITOK_STAMP={}", stamp::of("src".as_ref())?);
    if std::env::var("CARGO_CFG_TARGET_OS").is_ok_and(|os| os == "macos") {
        println!("cargo::rustc-cdylib-link-arg=-Wl,-undefined,dynamic_lookup");
    }
    Ok(())
}
