#!/bin/sh
# Runs build.sh in a bare AlmaLinux or Alpine container: `container.sh TARGET`.
set -eu
target=$1

case $target in
*-musl)
  apk add curl gcc musl-dev neovim python3
  python3 -m venv /venv
  ;;
*)
  dnf install --assumeyes gcc python3.11
  python3.11 -m venv /venv
  ;;
esac
curl --proto =https --silent --show-error --fail --output /rustup.sh https://sh.rustup.rs
sh /rustup.sh -y --profile minimal --default-host "$target"
export PATH="/venv/bin:$HOME/.cargo/bin:$PATH"

sh tools/release/build.sh "$target"
if command -v nvim; then
  nvim --clean -l tools/release/smoke.lua dist
fi
