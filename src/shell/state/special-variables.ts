// This file defines the variables that bash provides, such as PWD, RANDOM and BASH_SOURCE.
import { hostname, machine } from "node:os";
import { getOwnCommand } from "../../config/dirs.ts";
import { printHead } from "../syntax/print.ts";
import { toBytes } from "../text/bytes.ts";
import { type CallFrame, SET_OPTIONS, SHOPT_OPTIONS, type ShellState } from "./shell.ts";
import { AssociativeArray, IndexedArray, type Variable, type VariableValue } from "./variables.ts";

/** This is the release of bash whose behaviour this shell follows, for scripts that check. */
const BASH_VERSION_PARTS = ["5", "2", "15", "1", "release"];

const DEFAULT_PATH = "/usr/local/bin:/usr/local/sbin:/usr/bin:/usr/sbin:/bin:/sbin";
const SYSTEM_TYPES: Record<string, string> = { linux: "linux-gnu", darwin: "darwin", win32: "msys" };

type Dynamic = NonNullable<Variable["dynamic"]>;

const DYNAMIC_VARIABLES: Record<string, Variable> = {
  _: createDynamic("", (shell) => shell.lastArgument),
  BASHOPTS: createDynamic("r", (shell) => listEnabledOptions(shell, SHOPT_OPTIONS)),
  BASHPID: createDynamic("i", (shell) => String(shell.task.pid)),
  BASH_ALIASES: createDynamic(
    "A",
    (shell) => new AssociativeArray(shell.aliases),
    (shell, value, key) => shell.aliases.set(key, value),
  ),
  BASH_ARGC: createDynamic("a", (shell) =>
    IndexedArray.of(listFrameArguments(shell).map(({ length }) => String(length))),
  ),
  BASH_ARGV: createDynamic("a", (shell) =>
    IndexedArray.of(listFrameArguments(shell).flatMap((args) => args.toReversed())),
  ),
  BASH_ARGV0: createDynamic(
    "",
    (shell) => shell.name,
    (shell, name) => Object.assign(shell, { name }),
  ),
  BASH_CMDS: createDynamic(
    "A",
    (shell) => new AssociativeArray(new Map([...shell.hashed].map(([name, { path }]) => [name, path]))),
    (shell, path, key) => shell.hashed.set(key, { path, hits: 0 }),
  ),
  BASH_COMMAND: createDynamic("", (shell) => (shell.command ? printHead(shell.command) : "")),
  BASH_LINENO: createDynamic("a", (shell) => collectFromFrames(shell, "calledAtLine")),
  BASH_SOURCE: createDynamic("a", (shell) => collectFromFrames(shell, "source")),
  BASH_SUBSHELL: createDynamic(
    "",
    (shell) => String(shell.subshellLevel),
    (shell, level) => Object.assign(shell, { subshellLevel: Number(level) || 0 }),
  ),
  DIRSTACK: createDynamic(
    "a",
    (shell) => IndexedArray.of(shell.listDirectories()),
    (shell, path, key) => {
      shell.directoryStack = shell.directoryStack.map((old, index) => (index + 1 === Number(key) ? path : old));
    },
  ),
  EPOCHREALTIME: createDynamic("", () => ((performance.timeOrigin + performance.now()) / 1000).toFixed(6)),
  EPOCHSECONDS: createDynamic("", () => String(Math.floor(Date.now() / 1000))),
  FUNCNAME: createDynamic("a", (shell) => (shell.variables.local ? collectFromFrames(shell, "name") : undefined)),
  GROUPS: createDynamic("a", () =>
    IndexedArray.of([...new Set([process.getgid?.() ?? 0, ...(process.getgroups?.() ?? [])])].map(String)),
  ),
  HISTCMD: createDynamic("i", (shell) => String(shell.history.length)),
  LINENO: createDynamic("", (shell) => String(shell.line)),
  PIPESTATUS: createDynamic("a", (shell) => IndexedArray.of(shell.pipeStatus.map(String))),
  RANDOM: createDynamic("i", drawRandom, (shell, seed) => Object.assign(shell, { randomSeed: Number(seed) >>> 0 })),
  SECONDS: createDynamic(
    "i",
    (shell) => String(Math.floor(Date.now() / 1000) - Math.floor(shell.clockStart / 1000)),
    (shell, seconds) => Object.assign(shell, { clockStart: Date.now() - 1000 * Number(seconds) }),
  ),
  SHELLOPTS: createDynamic("r", (shell) => listEnabledOptions(shell, SET_OPTIONS)),
  SRANDOM: createDynamic("i", () => String(crypto.getRandomValues(new Uint32Array(1))[0])),
};

/** Returns the call frames, innermost first. A script file is the outermost frame. */
export function getCallStack(shell: ShellState): CallFrame[] {
  const main =
    shell.input === "file" ? [{ name: "main", source: shell.name, calledAtLine: 0, callerArguments: [] }] : [];
  return [...main, ...shell.frames].reverse();
}

/** Fills a new shell's variables from its environment and with those that bash provides. */
export function defineStartVariables(shell: ShellState, env: Record<string, string>): void {
  const define = (name: string, value: VariableValue, attributes = ""): void => {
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

  define("BASH", toBytes(getOwnCommand()[0] ?? ""));
  define("BASH_VERSION", `${BASH_VERSION_PARTS.slice(0, 3).join(".")}(1)-release`);
  define("BASH_VERSINFO", IndexedArray.of([...BASH_VERSION_PARTS, machineType]), "ar");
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
  for (const [name, variable] of Object.entries(DYNAMIC_VARIABLES)) shell.variables.define(name, variable);
}

function createDynamic(attributes: string, get: Dynamic["get"], set?: Dynamic["set"]): Variable {
  return { value: undefined, attributes, dynamic: { get, set } };
}

function listEnabledOptions(shell: ShellState, options: string[]): string {
  return options.filter((option) => shell.options.has(option)).join(":");
}

function collectFromFrames(shell: ShellState, field: keyof CallFrame): VariableValue {
  return IndexedArray.of(getCallStack(shell).map((frame) => String(frame[field])));
}

function listFrameArguments(shell: ShellState): (readonly string[])[] {
  const outer = shell.frames.map(({ callerArguments }) => callerArguments);
  return shell.options.has("extdebug") ? [...outer, shell.positional].reverse() : [];
}

/** Draws `$RANDOM` with the generator that bash uses, so that a seed gives the same numbers. */
function drawRandom(shell: ShellState): string {
  shell.randomSeed = ((shell.randomSeed || 123459876) * 16807) % 0x7fffffff;
  return String(((shell.randomSeed >> 16) ^ shell.randomSeed) & 0x7fff);
}
