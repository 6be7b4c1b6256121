import { existsSync, readFileSync } from "node:fs";
import { homedir } from "node:os";
import { withSlashes } from "../io/files.ts";
import type { ShellState } from "../state/shell.ts";
import { toBytes } from "../text/bytes.ts";

/** The folder that `~` followed by `prefix` stands for. */
export function tildeFolder(shell: ShellState, prefix: string): string | undefined {
  if (prefix === "") return shell.variables.text("HOME") ?? withSlashes(toBytes(homedir()));
  if (prefix === "+") return shell.variables.text("PWD");
  if (prefix === "-") return shell.variables.text("OLDPWD");
  if (!/^[-+]?\d+$/.test(prefix)) return homeOf(prefix);
  const stack = [shell.logicalCwd, ...shell.directoryStack];
  return (prefix.startsWith("-") ? stack.reverse() : stack)[Math.abs(Number(prefix))];
}

function homeOf(user: string): string | undefined {
  const accounts = existsSync("/etc/passwd") ? readFileSync("/etc/passwd", "latin1").split("\n") : [];
  return accounts.map((account) => account.split(":")).find(([name]) => name === user)?.[5];
}

/** A path with the home folder written as `~`. */
export function abbreviateHome(shell: ShellState, path: string): string {
  const home = shell.variables.text("HOME") ?? "";
  return home.length > 1 && `${path}/`.startsWith(`${home}/`) ? `~${path.slice(home.length)}` : path;
}
