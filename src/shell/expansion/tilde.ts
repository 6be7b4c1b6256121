import { existsSync, readFileSync } from "node:fs";
import { homedir } from "node:os";
import { withSlashes } from "../io/files.ts";
import type { ShellState } from "../state/shell.ts";
import { toBytes } from "../text/bytes.ts";

/** Fields of /etc/passwd. */
const [USER_NAME, USER_ID] = [0, 2];

/** The folder that `~` followed by `prefix` stands for. */
export function tildeFolder(shell: ShellState, prefix: string): string | undefined {
  if (prefix === "")
    return (
      shell.variables.text("HOME") ?? homeOf(USER_ID, String(process.getuid?.())) ?? withSlashes(toBytes(homedir()))
    );
  if (prefix === "+") return shell.variables.text("PWD");
  if (prefix === "-") return shell.variables.text("OLDPWD");
  if (!/^[-+]?\d+$/.test(prefix)) return homeOf(USER_NAME, prefix);
  const stack = [shell.logicalCwd, ...shell.directoryStack];
  return (prefix.startsWith("-") ? stack.reverse() : stack)[Math.abs(Number(prefix))];
}

function homeOf(field: number, user: string): string | undefined {
  return accountsIn("/etc/passwd").find((fields) => fields[field] === user)?.[5];
}

export function accountsIn(path: "/etc/passwd" | "/etc/group"): string[][] {
  const lines = existsSync(path) ? readFileSync(path, "latin1").split("\n") : [];
  return lines.filter((line) => line.includes(":")).map((line) => line.split(":"));
}

/** A path with the home folder written as `~`. */
export function abbreviateHome(shell: ShellState, path: string): string {
  const home = shell.variables.text("HOME") ?? "";
  return home.length > 1 && `${path}/`.startsWith(`${home}/`) ? `~${path.slice(home.length)}` : path;
}
