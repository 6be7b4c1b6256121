import { ShellError } from "../state/flow.ts";
import type { ShellState } from "../state/shell.ts";
import { singleQuote } from "../text/quoting.ts";
import { forEachOperand, parseFlags, usageError } from "./builtin.ts";

export function aliasDefinition(shell: ShellState, name: string): string {
  const value = shell.aliases.get(name);
  if (value === undefined) throw new ShellError(`${name}: not found`);
  return `alias ${name.startsWith("-") ? "-- " : ""}${name}=${singleQuote(value)}`;
}

export function alias(shell: ShellState, args: string[]): Promise<number> {
  const { flags, operands } = parseFlags(args, "p");
  const listed = flags.has("p") || operands.length === 0 ? [...shell.aliases.keys()].sort() : [];
  return forEachOperand(shell, "alias", [...listed, ...operands], (operand) => {
    const [, name, value = ""] = /^([^=]+)=(.*)$/s.exec(operand) ?? [];
    if (name === undefined) {
      const definition = aliasDefinition(shell, operand);
      const isBare = shell.options.has("posix") && !flags.has("p");
      return shell.printLines([isBare ? definition.replace(/^alias (-- )?/, "") : definition]);
    }
    if (/[ \t\n/$`'"\\|&;()<>]/.test(name)) throw new ShellError(`\`${name}': invalid alias name`);
    return shell.aliases.set(name, value);
  });
}

export function unalias(shell: ShellState, args: string[]): Promise<number> {
  const { flags, operands } = parseFlags(args, "a");
  if (!flags.has("a") && operands.length === 0) throw usageError("usage: unalias [-a] name [name ...]");
  return forEachOperand(shell, "unalias", flags.has("a") ? [...shell.aliases.keys()] : operands, (name) => {
    if (!shell.aliases.delete(name)) throw new ShellError(`${name}: not found`);
  });
}
