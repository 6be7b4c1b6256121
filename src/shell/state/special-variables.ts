import { hostname, machine } from "node:os";
import { ownCommand } from "../../config/executable.ts";
import { printHead } from "../syntax/print.ts";
import { toBytes } from "../text/bytes.ts";
import { AssociativeArray, IndexedArray } from "./arrays.ts";
import { SET_OPTIONS, SHOPT_OPTIONS } from "./options.ts";
import type { Frame, ShellState } from "./shell.ts";
import type { Value, Variable } from "./variables.ts";

/** The release of bash whose behaviour this shell follows, for scripts that check. */
const VERSION = ["5", "2", "15", "1", "release"];

const DEFAULT_PATH = "/usr/local/bin:/usr/local/sbin:/usr/bin:/usr/sbin:/bin:/sbin";
const SYSTEM_TYPES: Record<string, string> = { linux: "linux-gnu", darwin: "darwin", win32: "msys" };

type Dynamic = NonNullable<Variable["dynamic"]>;

function dynamic(attributes: string, get: Dynamic["get"], set?: Dynamic["set"]): Variable {
  return { value: undefined, attributes, dynamic: { get, set } };
}

function enabled(shell: ShellState, options: string[]): string {
  return options.filter((option) => shell.options.has(option)).join(":");
}

/** Innermost first. A script file is the outermost frame. */
export function callStack(shell: ShellState): Frame[] {
  const main =
    shell.input === "file" ? [{ name: "main", source: shell.name, calledAtLine: 0, callerArguments: [] }] : [];
  return [...main, ...shell.frames].reverse();
}

function fromCallStack(shell: ShellState, field: keyof Frame): Value {
  return IndexedArray.of(callStack(shell).map((frame) => String(frame[field])));
}

function debuggedArguments(shell: ShellState): (readonly string[])[] {
  const outer = shell.frames.map(({ callerArguments }) => callerArguments);
  return shell.options.has("extdebug") ? [...outer, shell.positional].reverse() : [];
}

/** The generator that bash uses, so that a seed gives the same numbers. */
function nextRandom(shell: ShellState): string {
  shell.randomSeed = ((shell.randomSeed || 123459876) * 16807) % 0x7fffffff;
  return String(((shell.randomSeed >> 16) ^ shell.randomSeed) & 0x7fff);
}

const DYNAMIC: Record<string, Variable> = {
  _: dynamic("", (shell) => shell.lastArgument),
  BASHOPTS: dynamic("r", (shell) => enabled(shell, SHOPT_OPTIONS)),
  BASHPID: dynamic("i", (shell) => String(shell.task.pid)),
  BASH_ALIASES: dynamic(
    "A",
    (shell) => new AssociativeArray(shell.aliases),
    (shell, value, key) => shell.aliases.set(key, value),
  ),
  BASH_ARGC: dynamic("a", (shell) => IndexedArray.of(debuggedArguments(shell).map(({ length }) => String(length)))),
  BASH_ARGV: dynamic("a", (shell) => IndexedArray.of(debuggedArguments(shell).flatMap((args) => args.toReversed()))),
  BASH_ARGV0: dynamic(
    "",
    (shell) => shell.name,
    (shell, name) => Object.assign(shell, { name }),
  ),
  BASH_CMDS: dynamic(
    "A",
    (shell) => new AssociativeArray(new Map([...shell.hashed].map(([name, { path }]) => [name, path]))),
    (shell, path, key) => shell.hashed.set(key, { path, hits: 0 }),
  ),
  BASH_COMMAND: dynamic("", (shell) => (shell.command ? printHead(shell.command) : "")),
  BASH_LINENO: dynamic("a", (shell) => fromCallStack(shell, "calledAtLine")),
  BASH_SOURCE: dynamic("a", (shell) => fromCallStack(shell, "source")),
  BASH_SUBSHELL: dynamic(
    "",
    (shell) => String(shell.subshellLevel),
    (shell, level) => Object.assign(shell, { subshellLevel: Number(level) || 0 }),
  ),
  DIRSTACK: dynamic(
    "a",
    (shell) => IndexedArray.of([shell.logicalCwd, ...shell.directoryStack]),
    (shell, path, key) => {
      shell.directoryStack = shell.directoryStack.map((old, index) => (index + 1 === Number(key) ? path : old));
    },
  ),
  EPOCHREALTIME: dynamic("", () => ((performance.timeOrigin + performance.now()) / 1000).toFixed(6)),
  EPOCHSECONDS: dynamic("", () => String(Math.floor(Date.now() / 1000))),
  FUNCNAME: dynamic("a", (shell) => (shell.variables.local ? fromCallStack(shell, "name") : undefined)),
  GROUPS: dynamic("a", () =>
    IndexedArray.of([...new Set([process.getgid?.() ?? 0, ...(process.getgroups?.() ?? [])])].map(String)),
  ),
  HISTCMD: dynamic("i", (shell) => String(shell.history.length)),
  LINENO: dynamic("", (shell) => String(shell.line)),
  PIPESTATUS: dynamic("a", (shell) => IndexedArray.of(shell.pipeStatus.map(String))),
  RANDOM: dynamic("i", nextRandom, (shell, seed) => Object.assign(shell, { randomSeed: Number(seed) >>> 0 })),
  SECONDS: dynamic(
    "i",
    (shell) => String(Math.floor(Date.now() / 1000) - Math.floor(shell.clockStart / 1000)),
    (shell, seconds) => Object.assign(shell, { clockStart: Date.now() - 1000 * Number(seconds) }),
  ),
  SHELLOPTS: dynamic("r", (shell) => enabled(shell, SET_OPTIONS)),
  SRANDOM: dynamic("i", () => String(crypto.getRandomValues(new Uint32Array(1))[0])),
};

/** Fills a new shell's variables from its environment and with those that bash provides. */
export function defineStartVariables(shell: ShellState, env: Record<string, string>): void {
  const define = (name: string, value: Value, attributes = ""): void => {
    shell.variables.define(name, { value, attributes });
  };
  const systemType = SYSTEM_TYPES[process.platform] ?? process.platform;
  const machineType = `${machine()}-pc-${systemType}`;

  define("PATH", DEFAULT_PATH);
  define("TERM", "dumb");
  define("SHELL", "/bin/sh");
  define("HOSTNAME", toBytes(hostname()));
  define("HOSTTYPE", machine());
  define("MACHTYPE", machineType);
  define("OSTYPE", systemType);
  define("OLDPWD", undefined, "x");
  for (const [name, value] of Object.entries(env)) {
    // Windows spells it `Path`.
    define(process.platform === "win32" && /^path$/i.test(name) ? "PATH" : name, value, "x");
  }

  define("BASH", toBytes(ownCommand()[0] ?? ""));
  define("BASH_VERSION", `${VERSION.slice(0, 3).join(".")}(1)-release`);
  define("BASH_VERSINFO", IndexedArray.of([...VERSION, machineType]), "ar");
  define("EUID", String(process.geteuid?.() ?? 1000), "ir");
  define("UID", String(process.getuid?.() ?? 1000), "ir");
  define("PPID", String(process.ppid), "ir");
  define("IFS", " \t\n");
  define("COMP_WORDBREAKS", " \t\n\"'@><=;|&(:");
  define("OPTERR", "1");
  define("OPTIND", "1", "i");
  define("PS4", "+ ");
  define("PWD", shell.logicalCwd, "x");
  define("SHLVL", String((Number.parseInt(env.SHLVL ?? "", 10) || 0) + 1), "x");
  for (const [name, variable] of Object.entries(DYNAMIC)) shell.variables.define(name, variable);
}
