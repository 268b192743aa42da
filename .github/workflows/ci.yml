name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  # Debian 12 is the system that the tests are written for. They make namespaces and mounts, hence --privileged.
  # The tests in tests/engine need an engine with no route out, which a hosted runner is not.
  linux:
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    container:
      image: debian:12
      options: --privileged --init
    strategy:
      fail-fast: false
      matrix:
        check:
          - scripts/test unit e2e
          - scripts/test sanitize fuzz
          - scripts/lint
          - scripts/cross-macos
    steps:
      - run: apt-get update && apt-get install -y --no-install-recommends bzip2 ca-certificates git
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - run: git config --global --add safe.directory "$PWD"
      - uses: actions/setup-node@v4
        with:
          node-version: 24
      - uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none
      - run: ${{ matrix.check }}

  macos:
    runs-on: macos-14
    timeout-minutes: 15
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - run: brew install libev c-ares libyaml jansson libidn2 pcre2 lowdown
      - run: make -j3 install WERROR= PREFIX="$RUNNER_TEMP/prefix"
      - run: '"$RUNNER_TEMP/prefix/bin/snigate" check --allow example.com example.com'
