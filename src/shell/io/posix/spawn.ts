// This file starts programs with `posix_spawn`, under the limits of `ulimit` if any are set, and can tie their lives to
// this process.
import { ptr } from "bun:ffi";
import { closeSync } from "node:fs";
import { constants } from "node:os";
import { getSystemErrorName } from "node:util";
import { getOwnCommand } from "../../../config/dirs.ts";
import { LIMITER_OPTION } from "../../role.ts";
import { toBytes } from "../../text/bytes.ts";
import { isPlainScript, NO_WORKING_FOLDER, toAbsolutePath } from "../files.ts";
import {
  createSystemError,
  type IoChannel,
  type ResourceLimit,
  SIGKILL,
  type SpawnRequest,
  withUmask,
} from "../system.ts";
import {
  allocateStruct,
  F_SETFD,
  F_SETFL,
  FD_CLOEXEC,
  fcntl,
  isLinux,
  libc,
  SIG_DFL,
  SIG_IGN,
  toCString,
} from "./libc.ts";

const [POSIX_SPAWN_SETSIGDEF, POSIX_SPAWN_SETSIGMASK] = [4, 8];

/** Bun ignores these signals, and a program would inherit that. */
const IGNORED_BY_BUN: number[] = [constants.signals.SIGPIPE, constants.signals.SIGXFSZ];

const cwdBuffer = Buffer.alloc(4096);
let currentDirectory: string | undefined;

/** Each of `ulimit`'s letters stands at the number of its resource. */
const RESOURCE_LETTERS = isLinux ? "tfdscmunlvxiqerR" : "tfdscvlun";
const UNLIMITED = isLinux ? 2n ** 64n - 1n : 2n ** 63n - 1n;

interface LimiterRequest extends Pick<SpawnRequest, "path" | "env" | "ignoredSignals"> {
  limits: [resource: number, soft: string, hard: string][];
  fds: number[];
}

const [F_SETOWN, F_SETSIG, O_ASYNC] = [8, 10, 0x2000];

/**
 * Starts a program and returns its pid. `Bun.spawn` cannot pass arguments that are not UTF-8, leave a standard
 * descriptor closed or a signal ignored, nor share its children with a `waitpid` that collects adopted ones.
 */
export function spawnProgram(request: SpawnRequest): number {
  enterDirectory(request.cwd);
  const actions = createFileActions(request.descriptors);
  const attributes = createSignalAttributes(request.ignoredSignals);
  const pid = new Int32Array(1);
  const argv = toCStringArray(request.argv);
  const env = toCStringArray(Object.entries(request.env).map(([name, value]) => `${name}=${value}`));
  const spawn = (): number => libc.posix_spawn(pid, toCString(request.path), actions, attributes, argv, env);
  const failure = withUmask(request.umask, () => withSignalsIgnored(request.ignoredSignals, spawn));
  libc.posix_spawn_file_actions_destroy(actions);
  libc.posix_spawnattr_destroy(attributes);
  if (failure !== 0) throw createSystemError(getSystemErrorName(-failure));
  return pid[0] ?? 0;
}

/** A folder that was removed cannot be entered, but programs can still start in it if this process never left. */
function enterDirectory(folder: string): void {
  if (libc.chdir(toCString(folder)) !== 0 && currentDirectory !== folder) throw createSystemError(NO_WORKING_FOLDER);
  currentDirectory = folder;
}

export function followRenamedDirectory(folder: string): string {
  if (currentDirectory !== folder || !libc.getcwd(cwdBuffer, cwdBuffer.length)) return folder;
  currentDirectory = cwdBuffer.toString("latin1", 0, cwdBuffer.indexOf(0));
  return currentDirectory;
}

/** Builds a NULL-terminated array of C strings, in one buffer so that the strings live as long as the pointers. */
function toCStringArray(strings: string[]): Buffer {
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

function createFileActions(descriptors: ReadonlyMap<number, IoChannel>): BigUint64Array {
  const actions = allocateStruct();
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

function createSignalAttributes(ignored: number[]): BigUint64Array {
  const attributes = allocateStruct();
  const defaults = allocateStruct();
  for (const signal of IGNORED_BY_BUN) {
    if (!ignored.includes(signal)) libc.sigaddset(defaults, signal);
  }
  libc.posix_spawnattr_init(attributes);
  libc.posix_spawnattr_setsigdefault(attributes, defaults);
  libc.posix_spawnattr_setsigmask(attributes, allocateStruct());
  libc.posix_spawnattr_setflags(attributes, POSIX_SPAWN_SETSIGDEF | POSIX_SPAWN_SETSIGMASK);
  return attributes;
}

function withSignalsIgnored(signals: number[], action: () => number): number {
  const saved = signals.map((signal) => ({ signal, handling: allocateStruct() }));
  for (const { signal, handling } of saved) {
    libc.sigaction(signal, null, handling);
    libc.signal(signal, SIG_IGN);
  }
  const result = action();
  for (const { signal, handling } of saved) libc.sigaction(signal, handling, null);
  return result;
}

export function readLimit(letter: string): ResourceLimit | undefined {
  const pair = new BigUint64Array(2);
  if (!RESOURCE_LETTERS.includes(letter) || libc.getrlimit(RESOURCE_LETTERS.indexOf(letter), pair) !== 0)
    return undefined;
  const [soft = 0n, hard = 0n] = pair;
  return { soft: soft === UNLIMITED ? "unlimited" : soft, hard: hard === UNLIMITED ? "unlimited" : hard };
}

/**
 * Limits cannot be given to `posix_spawn`, and lowering this process's own would outlast the subshell that asked.
 * So a limited program starts as another bmo, which sets them and becomes that program.
 */
export function wrapInLimiter(request: SpawnRequest): SpawnRequest {
  if (isPlainScript(toAbsolutePath(request.cwd, request.path))) throw createSystemError("ENOEXEC");
  const amount = (value: ResourceLimit["soft"]): string => String(value === "unlimited" ? UNLIMITED : value);
  const { path, argv, env, ignoredSignals } = request;
  const limiter: LimiterRequest = { path, env, ignoredSignals, limits: [], fds: [...request.descriptors.keys()] };
  for (const [letter, { soft, hard }] of request.limits) {
    limiter.limits.push([RESOURCE_LETTERS.indexOf(letter), amount(soft), amount(hard)]);
  }
  // The request holds the environment, which other users could read if it were an argument.
  const command = [...getOwnCommand(), "shell", LIMITER_OPTION, ...argv].map(toBytes);
  return { ...request, path: command[0] ?? "", argv: command, env: { ORDER: toBytes(JSON.stringify(limiter)) } };
}

/** Sets the limits and replaces this process with the program. Returns only if that could not be started. */
export function runLimiter(argv: string[]): number {
  const limiter: LimiterRequest = JSON.parse(process.env.ORDER ?? "");
  const env = toCStringArray(Object.entries(limiter.env).map(([name, value]) => `${name}=${value}`));
  const [path, args] = [toCString(limiter.path), toCStringArray(argv)];
  for (const fd of limiter.fds) fcntl(fd, F_SETFD, 0);
  for (const signal of IGNORED_BY_BUN) libc.signal(signal, SIG_DFL);
  for (const signal of limiter.ignoredSignals) libc.signal(signal, SIG_IGN);
  for (const [resource, soft, hard] of limiter.limits) {
    libc.setrlimit(resource, BigUint64Array.of(BigInt(soft), BigInt(hard)));
  }
  libc.execve(path, args, env);
  console.error(`${argv[0]}: cannot be started under the limits that ulimit set`);
  return 126;
}

/**
 * Has Linux kill the process group that `leader` has, or comes to have, when this process ends, even by `kill -9`. Both
 * ends of a pipe ask for SIGKILL as their signal of readiness, and whichever closes first sets off the other. Returns a
 * function that cancels this. With no descriptors to spare, it does nothing.
 */
export function killGroupOnExit(leader: number): () => void {
  const ends = new Int32Array(2);
  if (libc.pipe(ends) !== 0) return () => {};
  for (const fd of ends) {
    fcntl(fd, F_SETFD, FD_CLOEXEC);
    fcntl(fd, F_SETOWN, -leader);
    fcntl(fd, F_SETSIG, SIGKILL);
    fcntl(fd, F_SETFL, O_ASYNC);
  }
  return () => {
    for (const fd of ends) fcntl(fd, F_SETFL, 0);
    for (const fd of ends) closeSync(fd);
  };
}
