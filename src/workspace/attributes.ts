// Extended attributes and ACLs, for which Bun has no calls of its own.
import { ACCESS_ACL, type Attributes } from "../core/file-state.ts";

/** Linux allows no more for one value, or for the list of names. */
const MAX_BYTES = 64 * 1024;
/** These vouch for the old content, and the kernel drops or renews them when a file is written. */
const OF_THE_CONTENT = ["security.capability", "security.ima", "security.evm"];
/** These are the owner's to set. The rest, such as a security label, are the system's. */
const OF_THE_OWNER = /^(user\.|system\.posix_acl_)/;
const [COPYFILE_ACL, COPYFILE_XATTR] = [1, 4];

let opened: ReturnType<typeof openLinux> | undefined;

/** Returns undefined if there are none. It does not follow a link. */
export function readAttributes(path: string): Attributes | undefined {
  if (process.platform !== "linux") return undefined;
  const file = inC(path);
  const entries = linux()
    .namesOf(file)
    .flatMap((name) => {
      const value = OF_THE_OWNER.test(name) ? linux().get(file, name) : undefined;
      return value === undefined ? [] : [[name, value]];
    });
  return entries.length > 0 ? Object.fromEntries(entries.sort()) : undefined;
}

/**
 * Gives a file or folder these attributes and no others, and returns the mode that the caller must then set. That is
 * `mode`, unless an ACL could not be put right: then nobody but the owner gets any access.
 */
export function putAttributes(path: string, wanted: Attributes | undefined, mode: number): number {
  if (!wanted || process.platform !== "linux") return mode;
  const present = readAttributes(path) ?? {};
  if (Bun.deepEquals(present, wanted)) return mode;
  const [{ chmod, set }, file] = [linux(), inC(path)];
  // A `user.*` attribute can be set only while the file can be written, so the ACL, which may forbid that, comes last.
  chmod(file, (mode & 0o7100) | 0o600);
  const names = Object.keys({ ...present, ...wanted }).sort(
    (a, b) => Number(a === ACCESS_ACL) - Number(b === ACCESS_ACL),
  );
  const failed = names.filter((name) => !set(file, name, wanted[name]));
  return failed.every((name) => name.startsWith("user.")) ? mode : mode & ~0o077;
}

/** Gives `to` all the attributes and the ACL of `from`. Returns false if it cannot, as on Windows. */
export function carryAttributes(from: string, to: string): boolean {
  const [source, target] = [inC(from), inC(to)];
  if (process.platform === "darwin") return carryOnMacOs(source, target);
  if (process.platform !== "linux") return false;
  const { namesOf, get, set } = linux();
  const names = namesOf(source);
  function copy(name: string): boolean {
    const value = get(source, name);
    // A security label that is right already may be one that this user cannot set.
    return value !== undefined && (get(target, name) === value || set(target, name, value));
  }
  // A new file takes on the default ACL of its folder.
  const inherited = namesOf(target).filter((name) => !names.includes(name));
  return inherited.every((name) => set(target, name, undefined)) && names.every(copy);
}

function inC(text: string, encoding: BufferEncoding = "utf8"): Buffer {
  return Buffer.from(`${text}\0`, encoding);
}

/** The module is loaded on first need, which keeps it off the way to the first request. */
function ffi(): typeof import("bun:ffi") {
  return require("bun:ffi");
}

function linux(): ReturnType<typeof openLinux> {
  opened ??= openLinux();
  return opened;
}

/** An ACL is one of the attributes here. Values are in hex, and to set none removes the attribute. */
function openLinux() {
  const libc = ffi().dlopen("libc.so.6", {
    llistxattr: { args: ["ptr", "ptr", "u64"], returns: "i32" },
    lgetxattr: { args: ["ptr", "ptr", "ptr", "u64"], returns: "i32" },
    lsetxattr: { args: ["ptr", "ptr", "ptr", "u64", "i32"], returns: "i32" },
    lremovexattr: { args: ["ptr", "ptr"], returns: "i32" },
    chmod: { args: ["ptr", "u32"], returns: "i32" },
  }).symbols;
  const room = Buffer.alloc(MAX_BYTES);
  return {
    chmod: libc.chmod,
    namesOf(path: Buffer): string[] {
      // The kernel sets aside as much room as it is offered, so the usual answer of none is quicker without any.
      if (libc.llistxattr(path, null, 0) <= 0) return [];
      const names = room.toString("latin1", 0, Math.max(0, libc.llistxattr(path, room, MAX_BYTES))).split("\0");
      return names.filter((name) => name && !OF_THE_CONTENT.includes(name));
    },
    get(path: Buffer, name: string): string | undefined {
      const size = libc.lgetxattr(path, inC(name, "latin1"), room, MAX_BYTES);
      return size < 0 ? undefined : room.toString("hex", 0, size);
    },
    set(path: Buffer, name: string, value: string | undefined): boolean {
      const key = inC(name, "latin1");
      if (value === undefined) return libc.lremovexattr(path, key) === 0;
      return libc.lsetxattr(path, key, room, room.write(value, "hex"), 0) === 0;
    },
  };
}

function carryOnMacOs(from: Buffer, to: Buffer): boolean {
  const library = ffi().dlopen("/usr/lib/libSystem.B.dylib", {
    copyfile: { args: ["ptr", "ptr", "ptr", "u32"], returns: "i32" },
  });
  const isCarried = library.symbols.copyfile(from, to, null, COPYFILE_ACL | COPYFILE_XATTR) === 0;
  library.close();
  return isCarried;
}
