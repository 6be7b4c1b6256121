import { ptr } from "bun:ffi";
import { constants } from "node:os";
import { getSystemErrorName } from "node:util";
import { type Channel, systemError } from "../channel.ts";
import { NO_WORKING_FOLDER } from "../files.ts";
import { type Launch, withUmask } from "../system.ts";
import { cString, libc, opaque, SIG_IGN } from "./libc.ts";

const [POSIX_SPAWN_SETSIGDEF, POSIX_SPAWN_SETSIGMASK] = [4, 8];

/** Bun ignores these, and a program would inherit that. */
export const IGNORED_BY_BUN: number[] = [constants.signals.SIGPIPE, constants.signals.SIGXFSZ];

const pathRoom = Buffer.alloc(4096);
let entered: string | undefined;

/**
 * Starts a program and gives its pid. `Bun.spawn` cannot pass arguments that are not UTF-8, leave a standard
 * descriptor closed or a signal ignored, nor share its children with a `waitpid` that collects adopted ones.
 */
export function spawnProgram(launch: Launch): number {
  enter(launch.cwd);
  const actions = fileActions(launch.descriptors);
  const attributes = signalAttributes(launch.ignoredSignals);
  const pid = new Int32Array(1);
  const argv = cStrings(launch.argv);
  const env = cStrings(Object.entries(launch.env).map(([name, value]) => `${name}=${value}`));
  const spawn = (): number => libc.posix_spawn(pid, cString(launch.path), actions, attributes, argv, env);
  const failure = withUmask(launch.umask, () => whileIgnoring(launch.ignoredSignals, spawn));
  libc.posix_spawn_file_actions_destroy(actions);
  libc.posix_spawnattr_destroy(attributes);
  if (failure !== 0) throw systemError(getSystemErrorName(-failure));
  return pid[0] ?? 0;
}

/** A folder that was removed cannot be entered, but programs can still start in it if this process never left. */
function enter(folder: string): void {
  if (libc.chdir(cString(folder)) !== 0 && entered !== folder) throw systemError(NO_WORKING_FOLDER);
  entered = folder;
}

export function followMove(folder: string): string {
  if (entered !== folder || !libc.getcwd(pathRoom, pathRoom.length)) return folder;
  entered = pathRoom.toString("latin1", 0, pathRoom.indexOf(0));
  return entered;
}

/** A NULL-terminated array of C strings, in one buffer so that the strings live as long as the pointers. */
export function cStrings(strings: string[]): Buffer {
  const tableSize = 8 * (strings.length + 1);
  const block = Buffer.from(new ArrayBuffer(strings.reduce((size, text) => size + text.length + 1, tableSize)));
  const address = ptr(block);
  let offset = tableSize;
  for (const [index, text] of strings.entries()) {
    block.writeBigUInt64LE(BigInt(address + offset), 8 * index);
    offset += block.write(text, offset, "latin1") + 1;
  }
  return block;
}

function fileActions(descriptors: ReadonlyMap<number, Channel>): BigUint64Array {
  const actions = opaque();
  libc.posix_spawn_file_actions_init(actions);
  const moves = [...descriptors].map(([target, channel]) => ({ target, source: channel.fd ?? -1 }));
  // One move's target can be another's source, so all go by way of numbers that neither uses.
  const spare = Math.max(2, ...moves.flatMap(({ target, source }) => [target, source])) + 1;
  for (const [index, { source }] of moves.entries()) {
    libc.posix_spawn_file_actions_adddup2(actions, source, spare + index);
  }
  for (const [index, { target }] of moves.entries()) {
    libc.posix_spawn_file_actions_adddup2(actions, spare + index, target);
    libc.posix_spawn_file_actions_addclose(actions, spare + index);
  }
  for (const fd of [0, 1, 2]) {
    if (!descriptors.has(fd)) libc.posix_spawn_file_actions_addclose(actions, fd);
  }
  return actions;
}

function signalAttributes(ignored: number[]): BigUint64Array {
  const attributes = opaque();
  const defaults = opaque();
  for (const signal of IGNORED_BY_BUN) {
    if (!ignored.includes(signal)) libc.sigaddset(defaults, signal);
  }
  libc.posix_spawnattr_init(attributes);
  libc.posix_spawnattr_setsigdefault(attributes, defaults);
  libc.posix_spawnattr_setsigmask(attributes, opaque());
  libc.posix_spawnattr_setflags(attributes, POSIX_SPAWN_SETSIGDEF | POSIX_SPAWN_SETSIGMASK);
  return attributes;
}

function whileIgnoring(signals: number[], action: () => number): number {
  const saved = signals.map((signal) => ({ signal, handling: opaque() }));
  for (const { signal, handling } of saved) {
    libc.sigaction(signal, null, handling);
    libc.signal(signal, SIG_IGN);
  }
  const result = action();
  for (const { signal, handling } of saved) libc.sigaction(signal, handling, null);
  return result;
}
