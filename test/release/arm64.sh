#!/bin/sh
# This runs an arm64 program under qemu-user, along with every arm64 program that it starts.
# Usage: arm64.sh <program> [arguments]
# The rule that sends them to qemu is private to a new user namespace, and ends with it. That needs Linux 6.7.
set -eu
exec unshare --map-root-user --mount sh -euc '
  mount -t binfmt_misc none /proc/sys/fs/binfmt_misc
  printf %s ":arm64:M:18:\xb7\x00::$0:" >/proc/sys/fs/binfmt_misc/register
  exec "$@"
' "$(cd "$(dirname "$0")" && pwd)/qemu-arm64.sh" "$@"
