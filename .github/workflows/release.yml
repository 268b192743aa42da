name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  # The Feature is built once, so that every package gives a project the same bytes.
  common:
    runs-on: ubuntu-24.04
    container: debian:12
    steps:
      - run: |
          sed -i 's/^Types: deb$/Types: deb deb-src/' /etc/apt/sources.list.d/debian.sources
          apt-get update
          apt-get install -y --no-install-recommends ca-certificates git gcc-aarch64-linux-gnu libc6-dev-arm64-cross
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - run: |
          git config --global --add safe.directory "$PWD"
          scripts/deps build
          scripts/release "$GITHUB_SERVER_URL/$GITHUB_REPOSITORY/releases/download/$GITHUB_REF_NAME"
      - name: Add the sources of what the helper links
        run: |
          mkdir helper-sources
          (cd helper-sources && apt-get source --download-only libnftnl libmnl libev glibc)
          tar -cf build/dist/helper-sources.tar helper-sources
      - uses: actions/upload-artifact@v4
        with:
          name: common
          path: build/dist

  debian:
    needs: common
    strategy:
      matrix:
        runner: [ubuntu-24.04, ubuntu-24.04-arm]
    runs-on: ${{ matrix.runner }}
    container: debian:12
    steps:
      - uses: actions/download-artifact@v4
        with:
          name: common
      - run: |
          tar -xf snigate-*.tar.gz --strip-components=1
          mkdir feature && tar -xf devcontainer-feature-snigate.tgz -C feature
          scripts/deps build
          make -j"$(nproc)" deb FEATURE_FROM=feature
          apt-get install -y ./build/dist/snigate_*.deb
          snigate --version
          /usr/lib/snigate/snigate-setup --version
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.runner }}
          path: build/dist/*.deb

  # What the formula does. Homebrew builds from source, so no binary is kept.
  macos:
    needs: common
    runs-on: macos-14
    steps:
      - uses: actions/download-artifact@v4
        with:
          name: common
      - run: |
          ruby -c snigate.rb
          brew install libev c-ares libyaml jansson libidn2 pcre2 lowdown
          tar -xf snigate-*.tar.gz --strip-components=1
          mkdir feature && tar -xf devcontainer-feature-snigate.tgz -C feature
          make -j3 install WERROR= PREFIX="$RUNNER_TEMP/prefix" FEATURE_FROM=feature
          "$RUNNER_TEMP/prefix/bin/snigate" --version

  draft:
    needs: [debian, macos]
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          merge-multiple: true
      - env:
          GH_TOKEN: ${{ github.token }}
        run: |
          sha256sum -- * >"$RUNNER_TEMP/SHA256SUMS"
          gh release create "$GITHUB_REF_NAME" --repo "$GITHUB_REPOSITORY" --draft --verify-tag --generate-notes \
            ./* "$RUNNER_TEMP/SHA256SUMS"
