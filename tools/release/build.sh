#!/bin/sh
# Builds the wheel and the Neovim library for this machine into dist/, and tries the wheel:
# `build.sh TARGET`, in the checkout. It installs into the environment of `python`.
set -eu
target=$1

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
maturin build --release --locked --target "$target" --out dist \
  ${compatibility:+--compatibility "$compatibility"}

cargo build --release --locked --target "$target" --package omnitok-lua
cp "target/$target/release/$built" "dist/omnitok-nvim-$target.$extension"
# The library has the vocabularies built in, so their licences go with it.
tail -n +1 LICENSE rust/vocab/*/NOTICE rust/vocab/*/LICENSE >dist/omnitok-nvim-LICENSES.txt

python -m pip install --no-deps dist/*.whl
python tools/release/smoke.py native
python -m pip uninstall --yes omnitok
