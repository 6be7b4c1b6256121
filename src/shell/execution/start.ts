import { isAbsolute } from "node:path";
import type { Channel } from "../io/channel.ts";
import { Descriptors } from "../io/descriptors.ts";
import { isSameFile, realPathOf, statOf, withSlashes } from "../io/files.ts";
import { signalNumber } from "../io/signals.ts";
import type { Ending } from "../io/system.ts";
import { parseScript, ShellSyntaxError } from "../parse.ts";
import type { Host } from "../state/host.ts";
import { ShellState } from "../state/shell.ts";
import { defineStartVariables } from "../state/special-variables.ts";
import { mapEntries, toBytes } from "../text/bytes.ts";
import { runMainText } from "./script.ts";
import { runToEnd } from "./subshell.ts";

const SHELL_NAME = "bmo-sh";

/** These end a shell that does not trap them, but only after its EXIT trap. */
export const ENDING_SIGNALS = ["HUP", "INT", "TERM", "USR1", "USR2", "ALRM"];

/** Gives a new shell its folder and variables. */
export function initialize(shell: ShellState, cwd: string, env: Record<string, string>): void {
  const { PWD = "" } = env;
  shell.name = SHELL_NAME;
  shell.cwd = statOf(cwd) ? realPathOf(cwd) : cwd;
  shell.logicalCwd = isAbsolute(PWD) && isSameFile(statOf(PWD), statOf(cwd)) ? PWD : withSlashes(cwd);
  defineStartVariables(shell, env);
}

/** The shell that this process stands for, which gets the process's signals. */
export function rootShell(
  host: Host,
  descriptors: Map<number, Channel>,
  cwd: string,
  env: Record<string, string>,
): ShellState {
  const shell = new ShellState(host, host.root, new Descriptors(descriptors));
  initialize(shell, cwd, env);
  shell.umask = process.umask();
  host.stdin = descriptors.get(0);
  host.startEnv = shell.variables.exported();
  for (const name of ENDING_SIGNALS) {
    const signal = signalNumber(name);
    if (signal && host.system.ignoresSignal(signal)) host.root.traps.set(name, "");
    else if (signal) host.listenFor(signal);
  }
  return shell;
}

export interface AgentScript {
  script: string;
  cwd: string;
  env: Record<string, string>;
  descriptors: Map<number, Channel>;
}

/** Unlike bash, this runs no part of a script that has a syntax error anywhere. */
export function runAgentScript(host: Host, { script, cwd, env, descriptors }: AgentScript): Promise<Ending> {
  const shell = rootShell(host, descriptors, toBytes(cwd), mapEntries(env, toBytes));
  const refuse = async (message: string, status: number): Promise<number> => {
    await shell.print(toBytes(`${message}\n`), 2);
    return status;
  };
  return runToEnd(shell, () => {
    if (!statOf(shell.cwd)?.isDirectory()) return refuse(`The working folder ${cwd} does not exist.`, 1);
    try {
      parseScript(script);
    } catch (error) {
      if (error instanceof ShellSyntaxError) return refuse(error.message, error.exitCode);
      throw error;
    }
    return runMainText(shell, toBytes(script));
  });
}
