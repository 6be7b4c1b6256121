import { constants } from "node:fs";
import { codeOf } from "../../core/errors.ts";
import { readAll } from "../expansion/substitution.ts";
import { reasonOf, statOf } from "../io/files.ts";
import { SIGINT, signalNumber } from "../io/signals.ts";
import type { Ending, Launch, Program } from "../io/system.ts";
import { Exit, Killed } from "../state/flow.ts";
import { ShellState } from "../state/shell.ts";
import { mapEntries, toBytes, toText } from "../text/bytes.ts";
import { callFunction, exportedFunctions, importFunctions } from "./functions.ts";
import { assertJudgeable } from "./judged-paths.ts";
import { findProgram, rememberProgram } from "./lookup.ts";
import { cleanFileText, runMainText } from "./script.ts";
import { initialize } from "./start.ts";
import { assertRoomToNest, forkFor, startSubshell } from "./subshell.ts";

const [CANNOT_EXECUTE, NOT_FOUND] = [126, 127];

export interface ProgramOptions {
  /** The shell becomes the program, and ends when it does. */
  replacesShell?: boolean;
  searchPath?: string;
  /** What `exec -a` and `exec -c` ask for. */
  argv0?: string;
  emptyEnv?: boolean;
}

/** Asks the judge about a command. `path` is absent for a builtin and for a command that was not found. */
export async function askToRun(
  shell: ShellState,
  argv: string[],
  path?: string,
  emptyEnv: boolean = false,
): Promise<{ argv: string[]; env: Record<string, string> }> {
  const env = emptyEnv ? {} : { ...shell.variables.exported(), ...exportedFunctions(shell) };
  if (!shell.host.judge) return { argv, env };
  assertJudgeable(shell, [shell.cwd, path ?? "", ...argv]);
  const changed = Object.entries(env).filter(([name, value]) => shell.host.startEnv[name] !== value);
  const ruling = await shell.ask({
    kind: "exec",
    argv: argv.map(toText),
    program: path === undefined ? undefined : toText(shell.path(path)),
    cwd: toText(shell.cwd),
    changedEnv: mapEntries(Object.fromEntries(changed), toText),
  });
  // An argument that comes back unchanged keeps its bytes, even if they are not UTF-8.
  const originals = new Map(argv.map((argument) => [toText(argument), argument]));
  const ruled = ruling.argv?.map((argument) => originals.get(argument) ?? toBytes(argument));
  return { argv: ruled ?? argv, env: { ...env, ...mapEntries(ruling.env ?? {}, toBytes) } };
}

/** The one place where a script starts a program. */
export async function runProgram(shell: ShellState, words: string[], options: ProgramOptions = {}): Promise<number> {
  const { replacesShell = false, searchPath } = options;
  const [written = ""] = words;
  const found = findProgram(shell, written, searchPath);
  const { argv, env } = await askToRun(
    shell,
    words,
    found !== undefined && statOf(shell.path(found)) ? found : undefined,
    options.emptyEnv,
  );
  const [name = "", ...args] = argv;
  const path = name === written ? found : findProgram(shell, name, searchPath);
  if (path === undefined) return notFound(shell, argv, options.argv0 === undefined);
  if (searchPath === undefined) rememberProgram(shell, name, path);

  const ignored = [...shell.task.traps].filter(([, text]) => text === "");
  const launch: Launch = {
    path: shell.system.hasDevFd ? path : shell.path(path),
    argv: [options.argv0 ?? name, ...args],
    env: options.emptyEnv ? env : { ...env, ...(options.argv0 === undefined && { _: path }) },
    cwd: shell.cwd,
    umask: shell.umask,
    descriptors: shell.descriptors.open,
    ignoredSignals: ignored.flatMap(([trap]) => signalNumber(trap) ?? []),
    limits: shell.limits,
    replacesShell,
  };
  let program: Program;
  try {
    shell.task.assertAlive();
    program = await shell.system.spawn(launch);
  } catch (error) {
    return codeOf(error) === "ENOEXEC" ? interpret(shell, path, launch) : cannotStart(shell, path, error);
  }
  return replacesShell ? become(shell, program) : (await waitFor(shell, program)).status;
}

async function waitFor(shell: ShellState, program: Program): Promise<Ending> {
  const { task } = shell;
  const ending = await task.waitFor([program], program.ended);
  shell.cwd = shell.system.afterMove(shell.cwd);
  // A signal that came for this process at the same time is handled one turn of the event loop later.
  if (task.hasTraps || ending.signal) await shell.system.sleep(0);
  if (task.wasInterrupted && ending.signal === SIGINT) task.end(SIGINT);
  task.wasInterrupted = false;
  return ending;
}

async function become(shell: ShellState, program: Program): Promise<never> {
  shell.task.replacement = program;
  shell.task.traps.clear();
  shell.descriptors.closeAll();
  shell.host.announce();
  return endLike(await waitFor(shell, program));
}

function endLike({ status, signal }: Ending): never {
  throw signal === undefined ? new Exit(status) : new Killed(signal);
}

async function notFound(shell: ShellState, argv: string[], mayHandle: boolean): Promise<number> {
  const handler = mayHandle && shell.functions.get("command_not_found_handle");
  if (!handler) {
    await shell.warn(`${argv[0]}: command not found`);
    return NOT_FOUND;
  }
  const child = forkFor(shell, undefined);
  child.functions.delete("command_not_found_handle");
  const ended = startSubshell(child, () => callFunction(child, handler, argv));
  return (await shell.task.waitFor([child.task], ended)).status;
}

async function cannotStart(shell: ShellState, path: string, error: unknown): Promise<number> {
  const stat = statOf(shell.path(path));
  const isMissing = codeOf(error) === "ENOENT";
  const reason = isMissing && stat ? "cannot execute: required file not found" : reasonOf(error);
  await shell.warn(`${path}: ${stat?.isDirectory() ? "Is a directory" : reason}`);
  return isMissing ? NOT_FOUND : CANNOT_EXECUTE;
}

/** A script without a `#!` line runs in a fresh shell of bmo's own, under the same judge. */
async function interpret(shell: ShellState, path: string, launch: Launch): Promise<number> {
  assertRoomToNest(shell);
  const text = await readAll(shell, await shell.system.open(shell.path(path), constants.O_RDONLY, 0));
  if (isBinary(text)) {
    await shell.warn(`${path}: cannot execute binary file: Exec format error`);
    return CANNOT_EXECUTE;
  }
  const child = new ShellState(shell.host, shell.host.newTask(), shell.descriptors.copy());
  initialize(child, shell.cwd, launch.env);
  importFunctions(child, launch.env);
  const { umask, pace, nesting } = shell;
  Object.assign(child, {
    name: path,
    input: "file",
    positional: launch.argv.slice(1),
    umask,
    pace,
    nesting: nesting + 1,
  });
  for (const [letter, limit] of shell.limits) child.limits.set(letter, limit);
  const ended = startSubshell(child, () => runMainText(child, cleanFileText(text)));
  const ending = await shell.task.waitFor([child.task], ended);
  return launch.replacesShell ? endLike(ending) : ending.status;
}

export function isBinary(text: string): boolean {
  return /^[^\n]*\0/.test(text.slice(0, 80));
}
