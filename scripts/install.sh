#!/bin/sh
# Installs bmo for the current user, on Linux or macOS.
set -eu

# shellcheck disable=SC2016
USAGE='Usage: install.sh [release URL or folder]
The release is the place that holds SHA256SUMS and the archives. It is by default the folder of this script.
bmo goes into $BMO_INSTALL_DIR, which is by default ~/.local/bin.'

fail() {
  printf 'install.sh: %s\n' "$1" >&2
  exit 1
}

target() {
  case $(uname -sm) in
    'Linux x86_64') echo linux-x64 ;;
    'Linux aarch64' | 'Linux arm64') echo linux-arm64 ;;
    'Darwin x86_64') echo darwin-x64 ;;
    'Darwin arm64') echo darwin-arm64 ;;
    *) fail "This script has no bmo for $(uname -sm). On Windows, use install.ps1." ;;
  esac
}

fetch() {
  case $release in
    http://* | https://*)
      command -v curl >/dev/null || fail "Downloading needs curl. Install it, or download the release and name its folder."
      curl --fail --silent --show-error --location --proto-redir =https --connect-timeout 30 \
        --speed-limit 1 --speed-time 60 --output "$work/$1" "$release/$1"
      ;;
    *) cp -- "$release/$1" "$work/$1" ;;
  esac || fail "Could not get $1 from $release."
}

sha256() {
  if command -v sha256sum >/dev/null; then sha256sum; else shasum -a 256; fi
}

verify() {
  actual=$(sha256 <"$work/$1" | cut -d ' ' -f 1)
  grep -q "[ *]$1" "$work/SHA256SUMS" || fail "SHA256SUMS does not list $1. Nothing was installed."
  grep -qi "$actual [ *]$1" "$work/SHA256SUMS" ||
    fail "$1 does not match its checksum. Nothing was installed. Download the release again."
}

main() {
  case ${1-} in
    -h | --help) echo "$USAGE" && return ;;
    -*) fail "$USAGE" ;;
  esac
  [ $# -le 1 ] || fail "$USAGE"
  # Piped into a shell, the script has no folder, and the working folder is no stand-in for one.
  [ $# -eq 1 ] || { [ "${0##*/}" = install.sh ] && [ -f "$(dirname "$0")/SHA256SUMS" ]; } || fail "$USAGE"
  release=${1:-$(dirname "$0")}
  release=${release%/}
  [ ! -f "$release" ] || fail "$release is a file. Name the folder that holds it and SHA256SUMS."
  archive=bmo-$(target).tar.gz
  folder=${BMO_INSTALL_DIR:-$HOME/.local/bin}
  case $folder in /*) ;; *) folder=$PWD/$folder ;; esac
  [ ! -d "$folder/bmo" ] || fail "$folder/bmo is a folder. Move it, or set BMO_INSTALL_DIR."

  # Unpacked beside its place, so that one rename installs it, even over a running bmo.
  { mkdir -p "$folder" && work=$(mktemp -d "$folder/.bmo-install.XXXXXX"); } ||
    fail "Cannot write to $folder. Set BMO_INSTALL_DIR to a folder of your own."
  trap 'rm -rf "$work"' EXIT
  trap 'exit 130' HUP INT TERM

  fetch SHA256SUMS
  fetch "$archive"
  verify "$archive"
  tar -xzOf "$work/$archive" bmo >"$work/bmo" || fail "Could not unpack $archive. Nothing was installed."
  chmod 755 "$work/bmo"
  version=$("$work/bmo" --version </dev/null) ||
    fail "bmo does not start on this machine, so nothing was installed. It needs Linux with glibc, or macOS 13."
  mv -f "$work/bmo" "$folder/bmo"

  printf 'Installed %s as %s\n' "$version" "$folder/bmo"
  case :$PATH: in
    *:"$folder":*) [ "$(command -v bmo)" = "$folder/bmo" ] || printf '%s comes before it on your PATH.\n' "$(command -v bmo)" ;;
    *) printf 'Add %s to your PATH to start it as bmo.\n' "$folder" ;;
  esac
}

# Called last, so that a download of this script that was cut short does nothing.
main "$@"
