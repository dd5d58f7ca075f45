# A tag such as v0.1.0 builds everything and publishes it. Started by hand, this only builds.
#
# Each platform is built on its own kind of machine, so the C in Oniguruma and ring needs no
# cross-compiler, and what is built can be run.
name: Release

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  portable:
    name: The sdist and the pure wheel
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - name: Check that the tag is the version
        if: github.ref_type == 'tag'
        run: |
          grep -Fx "version = \"${GITHUB_REF_NAME#v}\"" Cargo.toml
          grep -Fx "return \"${GITHUB_REF_NAME#v}\"" lua/omnitok/version.lua
      - uses: dtolnay/rust-toolchain@stable
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - name: Build
        run: |
          python -m pip install build
          python -m build --sdist
          python -m build --wheel --config-setting=omnitok=offline
      - name: Try them
        run: |
          python -m pip install dist/*.whl
          python tools/release/smoke.py python
          python -m pip install --force-reinstall --no-deps dist/*.tar.gz
          python tools/release/smoke.py native
      - uses: actions/upload-artifact@v6
        with:
          name: portable
          path: dist/
          if-no-files-found: error

  native:
    name: ${{ matrix.target }}
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 60
    strategy:
      fail-fast: false
      matrix:
        # Linux is built in `image`, whose C library is then the oldest that will do. `neovim` is a
        # file of Neovim's own release, which has none for musl: that is tried in its image.
        include:
          - target: x86_64-unknown-linux-gnu
            runner: ubuntu-24.04
            image: almalinux:8
            neovim: nvim-linux-x86_64.tar.gz
          - target: aarch64-unknown-linux-gnu
            runner: ubuntu-24.04-arm
            image: almalinux:8
            neovim: nvim-linux-arm64.tar.gz
          - target: x86_64-unknown-linux-musl
            runner: ubuntu-24.04
            image: alpine:3.21
          - target: aarch64-unknown-linux-musl
            runner: ubuntu-24.04-arm
            image: alpine:3.21
          - target: x86_64-apple-darwin
            runner: macos-15-intel
            neovim: nvim-macos-x86_64.tar.gz
          - target: aarch64-apple-darwin
            runner: macos-15
            neovim: nvim-macos-arm64.tar.gz
          - target: x86_64-pc-windows-msvc
            runner: windows-2025
            neovim: nvim-win64.zip
          - target: aarch64-pc-windows-msvc
            runner: windows-11-arm
            neovim: nvim-win-arm64.zip
    env:
      TARGET: ${{ matrix.target }}
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false

      # Not a job's `container`: actions run on Node, which Alpine on Arm cannot start.
      - name: Build in a container
        if: matrix.image
        env:
          IMAGE: ${{ matrix.image }}
        run: docker run --rm -v "$PWD:/src" -w /src "$IMAGE" sh tools/release/container.sh "$TARGET"

      - if: ${{ !matrix.image }}
        uses: dtolnay/rust-toolchain@stable
        with:
          targets: ${{ matrix.target }}
      - if: ${{ !matrix.image }}
        uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - name: Build
        if: ${{ !matrix.image }}
        run: sh tools/release/build.sh "$TARGET"

      - if: matrix.neovim
        uses: actions/setup-python@v6
        with:
          python-version: "3.x"
      - name: Try the wheel on the newest Python
        if: matrix.neovim
        run: |
          python -m pip install dist/*.whl
          python tools/release/smoke.py native
      - name: Try the library in Neovim
        if: matrix.neovim
        env:
          ARCHIVE: ${{ matrix.neovim }}
          GH_TOKEN: ${{ github.token }}
        run: |
          gh release download stable --repo neovim/neovim --pattern "$ARCHIVE"
          if [[ $ARCHIVE == *.zip ]]; then 7z x "$ARCHIVE"; else tar xzf "$ARCHIVE"; fi
          "${ARCHIVE%%.*}/bin/nvim" --clean -l tools/release/smoke.lua dist

      - uses: actions/upload-artifact@v6
        with:
          name: ${{ matrix.target }}
          path: dist/
          if-no-files-found: error

  publish:
    name: Publish, with checksums
    if: github.event_name == 'push'
    needs: [portable, native]
    runs-on: ubuntu-24.04
    timeout-minutes: 15
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v7
        with:
          path: dist
          merge-multiple: true
      - working-directory: dist
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
        run: |
          sha256sum omnitok-* > SHA256SUMS
          gh release create "$GITHUB_REF_NAME" --verify-tag --generate-notes omnitok-* SHA256SUMS
