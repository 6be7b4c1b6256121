// This file binds the functions of the C library that the POSIX back end calls.
import { dlopen } from "bun:ffi";

export const isLinux: boolean = process.platform === "linux";

const LIBRARY = isLinux ? "libc.so.6" : "libSystem.B.dylib";

export const libc = dlopen(LIBRARY, {
  chdir: { args: ["ptr"], returns: "i32" },
  dup2: { args: ["i32", "i32"], returns: "i32" },
  execve: { args: ["ptr", "ptr", "ptr"], returns: "i32" },
  fcntl: { args: ["i32", "i32", "i64", "i64", "i64", "i64", "i64", "i64", "i64"], returns: "i32" },
  getcwd: { args: ["ptr", "u64"], returns: "ptr" },
  getrlimit: { args: ["i32", "ptr"], returns: "i32" },
  getrusage: { args: ["i32", "ptr"], returns: "i32" },
  lseek: { args: ["i32", "i64", "i32"], returns: "i64" },
  pipe: { args: ["ptr"], returns: "i32" },
  poll: { args: ["ptr", "u32", "i32"], returns: "i32" },
  posix_spawn: { args: ["ptr", "ptr", "ptr", "ptr", "ptr", "ptr"], returns: "i32" },
  posix_spawn_file_actions_addclose: { args: ["ptr", "i32"], returns: "i32" },
  posix_spawn_file_actions_adddup2: { args: ["ptr", "i32", "i32"], returns: "i32" },
  posix_spawn_file_actions_destroy: { args: ["ptr"], returns: "i32" },
  posix_spawn_file_actions_init: { args: ["ptr"], returns: "i32" },
  posix_spawnattr_destroy: { args: ["ptr"], returns: "i32" },
  posix_spawnattr_init: { args: ["ptr"], returns: "i32" },
  posix_spawnattr_setflags: { args: ["ptr", "i16"], returns: "i32" },
  posix_spawnattr_setsigdefault: { args: ["ptr", "ptr"], returns: "i32" },
  posix_spawnattr_setsigmask: { args: ["ptr", "ptr"], returns: "i32" },
  setrlimit: { args: ["i32", "ptr"], returns: "i32" },
  sigaction: { args: ["i32", "ptr", "ptr"], returns: "i32" },
  sigaddset: { args: ["ptr", "i32"], returns: "i32" },
  signal: { args: ["i32", "i64"], returns: "i64" },
  waitpid: { args: ["i32", "ptr", "i32"], returns: "i32" },
}).symbols;

export const linuxLibc = isLinux
  ? dlopen(LIBRARY, {
      prctl: { args: ["i32", "i64", "i64", "i64", "i64"], returns: "i32" },
      tee: { args: ["i32", "i32", "i64", "u32"], returns: "i64" },
    }).symbols
  : undefined;

export const [F_GETFD, F_SETFD, F_GETFL, F_SETFL, FD_CLOEXEC] = [1, 2, 3, 4, 1];
export const [SIG_DFL, SIG_IGN] = [0, 1];

/** `fcntl` is variadic. Apple's arm64 looks for `value` on the stack, where the ninth argument goes. */
export function fcntl(fd: number, command: number, value = 0): number {
  return libc.fcntl(fd, command, value, 0, 0, 0, 0, 0, value);
}

/** Allocates zeroed room for any of the C library's opaque structures. */
export function allocateStruct(): BigUint64Array {
  return new BigUint64Array(64);
}

export function toCString(bytes: string): Buffer {
  return Buffer.from(`${bytes}\0`, "latin1");
}
