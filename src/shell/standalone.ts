// This is the `bmo shell` command, which runs a script as bash would, with no configuration and no policy.
import { constants, readFileSync } from "node:fs";
import { EXIT } from "../core/errors.ts";
import { applyOption } from "./builtins/options.ts";
import { reportFailure } from "./execution/commands.ts";
import { isBinary } from "./execution/external.ts";
import { importFunctions } from "./execution/functions.ts";
import { openFile } from "./execution/redirections.ts";
import { cleanFileText, createRootShell, EXIT_TRAP_SIGNALS, runMainText } from "./execution/script.ts";
import { runShellToExit } from "./execution/subshell.ts";
import { readChannel } from "./expansion/substitution.ts";
import { tryStat } from "./io/files.ts";
import { openSystem, SIGNAL_NAMES } from "./io/system.ts";
import { LIMITER_OPTION, SUPERVISOR_OPTION } from "./role.ts";
import { ShellError } from "./state/flow.ts";
import { ScriptHost } from "./state/processes.ts";
import { OPTION_LETTERS, SET_OPTIONS, SHOPT_OPTIONS, type ShellState } from "./state/shell.ts";
import { parseSource } from "./syntax/reader.ts";
import { toBytes } from "./text/bytes.ts";

const HELP = `Usage: bmo shell [options] -c SCRIPT [NAME [ARGUMENT...]]
       bmo shell [options] FILE [ARGUMENT...]
       bmo shell [options] < FILE

Runs a script in bmo's own bash-compatible shell, with no configuration and no policy.
The options are those of \`set\` (-e, -u, -x, -n, -o pipefail) and \`shopt\` (-O extglob).
`;

/** Runs `bmo shell`. Returns the script's exit status, or dies of the signal that ended it. */
export async function runShellCommand(given: string[]): Promise<number> {
  const args = recoverBytes(given, "cmdline");
  if (args[0] === LIMITER_OPTION) return (await import("./io/posix/spawn.ts")).runLimiter(args.slice(1));
  if (args[0] === SUPERVISOR_OPTION) return (await import("./supervisor.ts")).runSupervisor();
  const system = await openSystem();
  const host = new ScriptHost(system);
  const env = readStartEnv();
  const shell = createRootShell(host, system.openInherited(false), toBytes(process.cwd()), env);
  importFunctions(shell, env);

  const { status, signal } = await runShellToExit(shell, () => runArguments(shell, args));
  host.close();
  // Dying of the likes of SIGSEGV would look like a crash of bmo's own.
  if (signal && EXIT_TRAP_SIGNALS.includes(SIGNAL_NAMES.get(signal) ?? "")) process.kill(process.pid, signal);
  // Programs can outlive this process, as they would bash. Subshells cannot, so it stays until they are done.
  await host.waitForSubshells((task) => system.hasDevFd && (task.replacement ?? task.stages) !== undefined);
  return status;
}

/** Bun replaces bytes that are not UTF-8. Linux still has the originals. */
function recoverBytes(texts: string[], file: "cmdline" | "environ"): string[] {
  if (process.platform !== "linux" || !texts.some((text) => text.includes("\ufffd"))) return texts.map(toBytes);
  const originals = readFileSync(`/proc/self/${file}`, "latin1").split("\0").slice(0, -1);
  return file === "cmdline" ? originals.slice(-texts.length) : originals;
}

function readStartEnv(): Record<string, string> {
  const entries = Object.entries(process.env).map(([name, value]) => `${name}=${value}`);
  return Object.fromEntries(recoverBytes(entries, "environ").map((entry) => entry.split(/=(.*)/s, 2)));
}

async function runArguments(shell: ShellState, args: string[]): Promise<number> {
  if (args[0] === "--help" || (args[0] === "-h" && args.length === 1)) return shell.print(HELP).then(() => 0);
  for (const option of shell.host.startEnv.SHELLOPTS?.split(":") ?? []) {
    if (SET_OPTIONS.includes(option)) shell.options.add(option);
  }
  const { operands, modes } = applyCliOptions(shell, args);
  const [first, ...rest] = operands;
  if (modes.has("c")) {
    if (first === undefined) throw createCliError("-c needs a script");
    shell.name = rest[0] ?? shell.name;
    shell.positional = rest.slice(1);
    return runMainText(shell, first);
  }
  if (first !== undefined && !modes.has("s")) return runFile(shell, first, rest);
  shell.positional = operands;
  return runStdin(shell);
}

function createCliError(cause: string): ShellError {
  return new ShellError(`${cause}; see \`bmo shell --help\``, "shell", EXIT.usage);
}

function applyCliOptions(shell: ShellState, args: string[]): { operands: string[]; modes: Set<string> } {
  const operands = [...args];
  const modes = new Set<string>();
  while (/^[-+]/.test(operands[0] ?? "")) {
    const word = operands.shift() ?? "";
    if (word === "--" || word === "-") break;
    if (word === "--norc" || word === "--noprofile") continue;
    for (const letter of word === "--posix" ? [""] : word.slice(1)) {
      const option = letter === "o" || letter === "O" ? operands.shift() : letter ? OPTION_LETTERS[letter] : "posix";
      const known = letter === "O" ? SHOPT_OPTIONS : SET_OPTIONS;
      if (letter === "c" || letter === "s" || letter === "l") modes.add(letter);
      else if (letter === "i") throw createCliError("bmo's shell is never interactive");
      else if (option && known.includes(option)) applyOption(shell, option, word.startsWith("-"));
      else throw createCliError(`${option ?? word}: invalid option`);
    }
  }
  return { operands, modes };
}

async function runFile(shell: ShellState, name: string, args: string[]): Promise<number> {
  let text: string;
  try {
    text = await readChannel(shell, await openFile(shell, name, constants.O_RDONLY));
    if (isBinary(text)) throw new ShellError(`${name}: cannot execute binary file`);
  } catch (error) {
    await reportFailure(shell, "", error);
    return tryStat(shell.resolvePath(name)) ? 126 : 127;
  }
  Object.assign(shell, { name, input: "file", positional: args });
  return runMainText(shell, cleanFileText(text));
}

/** Runs the script on stdin. It reads no further than the command that is to run, since that may read what follows. */
async function runStdin(shell: ShellState): Promise<number> {
  shell.input = "stdin";
  let text = "";
  let line = 1;
  for (;;) {
    const more = await shell.descriptors.get(0)?.readUntil(0x0a, Number.POSITIVE_INFINITY, shell.task.signal);
    if (!more) return runMainText(shell, text, line);
    text += more;
    if (!isComplete(text)) continue;
    await runMainText(shell, text, line);
    line += text.split("\n").length - 1;
    text = "";
  }
}

function isComplete(text: string): boolean {
  if (!text.endsWith("\n") || text.endsWith("\\\n")) return false;
  return parseSource(text, 0).faults.every(({ kind }) => kind === "substitution");
}
