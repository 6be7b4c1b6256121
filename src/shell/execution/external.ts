// This file runs external programs: it finds one on PATH, asks the judge, starts it and waits for it.
import { constants } from "node:fs";
import { delimiter } from "node:path";
import { getErrorCode } from "../../core/errors.ts";
import { readChannel } from "../expansion/substitution.ts";
import { canAccess, describeSystemError, tryStat } from "../io/files.ts";
import { type ExitStatus, parseSignal, type RunningProgram, SIGINT, type SpawnRequest } from "../io/system.ts";
import { ExitJump, KillJump } from "../state/flow.ts";
import { ShellState } from "../state/shell.ts";
import { mapEntries, toBytes, toText } from "../text/bytes.ts";
import { callFunction, exportFunctions, importFunctions } from "./functions.ts";
import { assertJudgeable } from "./redirections.ts";
import { cleanFileText, initializeShell, runMainText } from "./script.ts";
import { assertNestingLimit, forkShell, startSubshell } from "./subshell.ts";

const [CANNOT_EXECUTE, NOT_FOUND] = [126, 127];

interface ProgramOptions {
  /** The shell becomes the program, and ends when it does. */
  replacesShell?: boolean;
  searchPath?: string;
  /** `argv0` and `emptyEnv` are what `exec -a` and `exec -c` ask for. */
  argv0?: string;
  emptyEnv?: boolean;
}

const isWindows = process.platform === "win32";

/** Asks the judge about a command. `path` is absent for a builtin and for a command that was not found. */
export async function authorizeExec(
  shell: ShellState,
  argv: string[],
  path?: string,
  emptyEnv: boolean = false,
): Promise<{ argv: string[]; env: Record<string, string>; reportsFailure?: boolean }> {
  const env = emptyEnv ? {} : { ...shell.variables.exported(), ...exportFunctions(shell) };
  if (!shell.host.judge) return { argv, env };
  assertJudgeable(shell, [shell.cwd, path ?? "", ...argv]);
  const changed = Object.entries(env).filter(([name, value]) => shell.host.startEnv[name] !== value);
  const ruling = await shell.authorize({
    kind: "exec",
    argv: argv.map(toText),
    program: path === undefined ? undefined : toText(shell.resolvePath(path)),
    cwd: toText(shell.cwd),
    changedEnv: mapEntries(Object.fromEntries(changed), toText),
  });
  // An argument that comes back unchanged keeps its bytes, even if they are not UTF-8.
  const originals = new Map(argv.map((argument) => [toText(argument), argument]));
  const ruled = ruling.argv?.map((argument) => originals.get(argument) ?? toBytes(argument));
  const { reportsFailure } = ruling;
  return { argv: ruled ?? argv, env: { ...env, ...mapEntries(ruling.env ?? {}, toBytes) }, reportsFailure };
}

/** This is the one place where a script starts a program. */
export async function runProgram(shell: ShellState, words: string[], options: ProgramOptions = {}): Promise<number> {
  const { replacesShell = false, searchPath } = options;
  const [written = ""] = words;
  const found = lookUpProgram(shell, written, searchPath);
  const { argv, env, reportsFailure } = await authorizeExec(
    shell,
    words,
    found !== undefined && tryStat(shell.resolvePath(found)) ? found : undefined,
    options.emptyEnv,
  );
  function record(exitCode: number): number {
    if (reportsFailure) shell.host.recordExit({ argv: words.map(toText), exitCode, mayBeCutOff: shell.feedsHead });
    return exitCode;
  }
  function finish(exit: ExitStatus): number {
    record(exit.status);
    return replacesShell ? exitLike(exit) : exit.status;
  }
  const [name = "", ...args] = argv;
  const path = name === written ? found : lookUpProgram(shell, name, searchPath);
  if (path === undefined) return record(await handleNotFound(shell, argv, options.argv0 === undefined));
  if (searchPath === undefined) hashProgram(shell, name, path);

  const ignored = [...shell.task.traps].filter(([, text]) => text === "");
  const request: SpawnRequest = {
    path: shell.system.hasDevFd ? path : shell.resolvePath(path),
    argv: [options.argv0 ?? name, ...args],
    env: options.emptyEnv ? env : { ...env, ...(options.argv0 === undefined && { _: path }) },
    cwd: shell.cwd,
    umask: shell.umask,
    descriptors: shell.descriptors.open,
    ignoredSignals: ignored.flatMap(([trap]) => parseSignal(trap) ?? []),
    limits: shell.limits,
    replacesShell,
  };
  let program: RunningProgram;
  try {
    shell.task.assertAlive();
    program = await shell.system.spawn(request);
  } catch (error) {
    if (getErrorCode(error) !== "ENOEXEC") return record(await reportSpawnError(shell, path, error));
    return finish(await interpretScript(shell, path, request));
  }
  if (replacesShell) replaceShellWith(shell, program);
  return finish(await waitForProgram(shell, program));
}

async function waitForProgram(shell: ShellState, program: RunningProgram): Promise<ExitStatus> {
  const { task } = shell;
  const exit = await task.waitFor([program], program.ended);
  shell.cwd = shell.system.resolveRenamedCwd(shell.cwd);
  // A signal that came for this process at the same time is handled one turn of the event loop later.
  if (task.hasTraps || exit.signal) await shell.system.sleep(0);
  if (task.wasInterrupted && exit.signal === SIGINT) task.end(SIGINT);
  task.wasInterrupted = false;
  return exit;
}

function replaceShellWith(shell: ShellState, program: RunningProgram): void {
  shell.task.replacement = program;
  shell.task.traps.clear();
  shell.descriptors.closeAll();
  shell.host.notifyChange();
}

function exitLike({ status, signal }: ExitStatus): never {
  throw signal === undefined ? new ExitJump(status) : new KillJump(signal);
}

async function handleNotFound(shell: ShellState, argv: string[], mayHandle: boolean): Promise<number> {
  const handler = mayHandle && shell.functions.get("command_not_found_handle");
  if (!handler) {
    await shell.warn(`${argv[0]}: command not found`);
    return NOT_FOUND;
  }
  const child = forkShell(shell, undefined);
  child.functions.delete("command_not_found_handle");
  const ended = startSubshell(child, () => callFunction(child, handler, argv));
  return (await shell.task.waitFor([child.task], ended)).status;
}

async function reportSpawnError(shell: ShellState, path: string, error: unknown): Promise<number> {
  const stat = tryStat(shell.resolvePath(path));
  const isMissing = getErrorCode(error) === "ENOENT";
  const reason = isMissing && stat ? "cannot execute: required file not found" : describeSystemError(error);
  await shell.warn(`${path}: ${stat?.isDirectory() ? "Is a directory" : reason}`);
  return isMissing ? NOT_FOUND : CANNOT_EXECUTE;
}

/** A script without a `#!` line runs in a fresh shell of bmo's own, under the same judge. */
async function interpretScript(shell: ShellState, path: string, request: SpawnRequest): Promise<ExitStatus> {
  assertNestingLimit(shell);
  const text = await readChannel(shell, await shell.system.open(shell.resolvePath(path), constants.O_RDONLY, 0));
  if (isBinary(text)) {
    await shell.warn(`${path}: cannot execute binary file: Exec format error`);
    return { status: CANNOT_EXECUTE };
  }
  const child = new ShellState(shell.host, shell.host.createProcess(), shell.descriptors.copy());
  initializeShell(child, shell.cwd, request.env);
  importFunctions(child, request.env);
  const { umask, yieldCounter, nesting } = shell;
  Object.assign(child, {
    name: path,
    input: "file",
    positional: request.argv.slice(1),
    umask,
    yieldCounter,
    nesting: nesting + 1,
  });
  for (const [letter, limit] of shell.limits) child.limits.set(letter, limit);
  const ended = startSubshell(child, () => runMainText(child, cleanFileText(text)));
  return shell.task.waitFor([child.task], ended);
}

export function isBinary(text: string): boolean {
  return /^[^\n]*\0/.test(text.slice(0, 80));
}

export function hasSlash(name: string): boolean {
  return name.includes("/") || (isWindows && name.includes("\\"));
}

export function isExecutable(shell: ShellState, path: string): boolean {
  const absolute = shell.resolvePath(path);
  return tryStat(absolute)?.isDirectory() === false && canAccess(absolute, constants.X_OK);
}

/** Finds every file that `name` could mean, in order, spelled as the search path spells it. */
export function findFilesOnPath(
  shell: ShellState,
  name: string,
  searchPath = shell.variables.getText("PATH") ?? "",
): IteratorObject<string, undefined> {
  const suffixes = isWindows ? [...(shell.variables.getText("PATHEXT") ?? ".EXE;.CMD;.BAT").split(";"), ""] : [""];
  const inFolder = (folder: string): string => `${(folder || ".").replace(/\/$/, "")}/${name}`;
  return (hasSlash(name) ? [name] : searchPath.split(delimiter).map(inFolder))
    .values()
    .flatMap((path) => suffixes.map((suffix) => path + suffix))
    .filter((path) => tryStat(shell.resolvePath(path))?.isDirectory() === false);
}

/** Finds the file that running `name` would try. One that cannot be executed is the last resort. */
export function lookUpProgram(shell: ShellState, name: string, searchPath?: string): string | undefined {
  const hashed = searchPath === undefined ? shell.hashed.get(name)?.path : undefined;
  const checks = shell.options.has("checkhash") || shell.options.has("posix");
  if (hashed !== undefined && (!checks || isExecutable(shell, hashed))) return hashed;
  const executable = findFilesOnPath(shell, name, searchPath).find((path) => isExecutable(shell, path));
  return executable ?? (hasSlash(name) ? name : findFilesOnPath(shell, name, searchPath).next().value);
}

function hashProgram(shell: ShellState, name: string, path: string): void {
  if (hasSlash(name) || !shell.options.has("hashall")) return;
  shell.hashed.set(name, { path, hits: (shell.hashed.get(name)?.hits ?? 0) + 1 });
}
