name: CI

on:
  push:
    branches: [main]
    tags: ["v*"]
  pull_request:

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v5
      - name: Allow user namespaces, which the sandboxes need
        run: sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
      - run: .ci/run

  build:
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v5
      - name: Allow user namespaces, which the arm64 and npm tests need
        run: sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
      - run: sudo apt-get update && sudo apt-get install -y bubblewrap qemu-user libc6-arm64-cross
      - run: npm run release
      - run: npm run test:release
      - uses: actions/upload-artifact@v5
        with:
          name: release
          path: dist/release
          compression-level: 0
          retention-days: 7

  # The whole suite assumes Linux. Here each archive is installed on its own system, and does the main job.
  try:
    needs: build
    strategy:
      fail-fast: false
      matrix:
        system: [ubuntu-24.04-arm, macos-15, macos-15-intel, windows-2025]
    runs-on: ${{ matrix.system }}
    timeout-minutes: 20
    env:
      # The tests run dist/bmo, and do not recompile one that is newer than the source.
      BMO_INSTALL_DIR: dist
    steps:
      - uses: actions/checkout@v5
      - uses: actions/download-artifact@v5
        with:
          name: release
          path: dist/release
      - if: runner.os != 'Windows'
        run: sh dist/release/install.sh
      - if: runner.os == 'Windows'
        shell: powershell
        run: |
          dist/release/install.ps1
          (Get-Item dist/bmo.exe).LastWriteTime = Get-Date
      - run: npm test -- ./test/release/smoke.test.ts

  publish:
    if: github.ref_type == 'tag'
    needs: [test, try]
    runs-on: ubuntu-24.04
    timeout-minutes: 15
    permissions:
      contents: write
    steps:
      - uses: actions/checkout@v5
      - uses: actions/download-artifact@v5
        with:
          name: release
          path: dist/release
      - name: Publish the archives, with the changelog's entry as the notes
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          version=$(jq -r .version package.json)
          [ "$GITHUB_REF_NAME" = "v$version" ] || { echo "The tag must be v$version, as in package.json."; exit 1; }
          awk -v version="$version" '/^## / { wanted = $2 == version; next } wanted' CHANGELOG.md > notes.md
          [ -s notes.md ] || { echo "CHANGELOG.md has no entry for $version."; exit 1; }
          url=$GITHUB_SERVER_URL/$GITHUB_REPOSITORY/releases/download/$GITHUB_REF_NAME
          printf '\nTo install on Linux or macOS:\n\n    curl -fsSL %s/install.sh | sh -s %s\n' "$url" "$url" >> notes.md
          gh release create "$GITHUB_REF_NAME" dist/release/* --verify-tag --title "bmo $version" --notes-file notes.md
