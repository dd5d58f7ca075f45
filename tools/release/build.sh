#!/bin/sh
# Builds the wheel and the Neovim library for this machine into dist/, and tries the wheel:
# `build.sh TARGET`, in the checkout. It installs into the environment of `python`.
set -eu
target=$1

export CARGO_PROFILE_RELEASE_LTO=thin
built=libomnitok_native.so extension=so compatibility=
case $target in
*-linux-gnu) compatibility=manylinux_2_28 ;;
*-linux-musl)
  compatibility=musllinux_1_2
  # Rust links musl statically unless it is told not to, and then makes no shared library.
  export RUSTFLAGS="-C target-feature=-crt-static"
  ;;
*-apple-darwin)
  built=libomnitok_native.dylib # but Lua looks for .so
  export MACOSX_DEPLOYMENT_TARGET=11.0
  ;;
# mlua imports from Neovim's lua51.dll by name, so the linker needs no copy of it.
*-windows-msvc) built=omnitok_native.dll extension=dll ;;
esac

# With patchelf, maturin adds libgcc to a wheel for musl.
python -m pip install "maturin>=1.9.4,<2" "patchelf; sys_platform == 'linux'"
build_wheel() {
  maturin build --release --locked --target "$target" --out "$1" \
    ${compatibility:+--compatibility "$compatibility"}
}

# Profile-guided optimisation: an instrumented wheel records what train.py makes it do. The Neovim
# library has the same core, and so uses the same profile.
case $target in
*-linux-gnu | *-apple-darwin)
  if [ -z "${LLVM_PROFDATA:-}" ]; then
    rustup component add llvm-tools
    LLVM_PROFDATA=$(rustc --print target-libdir)/../bin/llvm-profdata
  fi
  work=$(mktemp -d)
  export RUSTFLAGS="-C profile-generate=$work/raw"
  build_wheel "$work"
  python -m pip install --no-deps "$work"/*.whl
  OMNITOK_CACHE_DIR=$work/cache python tools/release/train.py
  python -m pip uninstall --yes omnitok
  "$LLVM_PROFDATA" merge --output "$work/profile" "$work/raw"
  export RUSTFLAGS="-C profile-use=$work/profile"
  ;;
esac
build_wheel dist

cargo build --release --locked --target "$target" --package omnitok-lua
cp "target/$target/release/$built" "dist/omnitok-nvim-$target.$extension"
# The library has the vocabularies built in, so their licences go with it.
tail -n +1 LICENSE rust/vocab/*/NOTICE rust/vocab/*/LICENSE >dist/omnitok-nvim-LICENSES.txt

python -m pip install --no-deps dist/*.whl
python tools/release/smoke.py native
python -m pip uninstall --yes omnitok
