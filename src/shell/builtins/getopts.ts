import { assign, assignNamed } from "../state/assignment.ts";
import type { ShellState } from "../state/shell.ts";
import { has } from "../state/variables.ts";
import { parseFlags, usageError } from "./builtin.ts";

interface Step {
  /** What the named variable gets. Absent when the options have ended. */
  letter?: string;
  argument?: string;
  complaint?: string;
  /** Where to go on: the argument, counted from 0, and the offset in it. */
  index: number;
  offset: number;
}

export async function getopts(shell: ShellState, args: string[]): Promise<number> {
  const [letters, name, ...given] = parseFlags(args, "").operands;
  if (letters === undefined || name === undefined) throw usageError("usage: getopts optstring name [arg ...]");
  const index = Math.max(0, (Number.parseInt(shell.variables.text("OPTIND") ?? "", 10) || 1) - 1);
  const step = nextOption(letters, given.length > 0 ? given : shell.positional, index, shell.optionOffset);

  if (step.complaint && shell.variables.text("OPTERR") !== "0")
    await shell.print(`${shell.name}: ${step.complaint}\n`, 2);
  await assign(shell, { name: "OPTIND" }, String(step.index + 1));
  shell.optionOffset = step.offset;
  if (step.argument === undefined) shell.variables.unset("OPTARG");
  else await assign(shell, { name: "OPTARG" }, step.argument);
  if (step.letter !== undefined && has(shell.variables.find(name), "r")) throw usageError(`${name}: readonly variable`);
  await assignNamed(shell, name, step.letter ?? "?");
  return Number(step.letter === undefined);
}

function nextOption(letters: string, words: readonly string[], index: number, offset: number): Step {
  const word = words[index] ?? "";
  if (word === "--") return { index: index + 1, offset: 0 };
  if (!/^-./s.test(word)) return { index: Math.min(index, words.length), offset: 0 };
  const position = offset > 0 && offset < word.length ? offset : 1;
  const letter = word.charAt(position);
  const rest = word.slice(position + 1);
  const next = rest ? { index, offset: position + 1 } : { index: index + 1, offset: 0 };
  const isSilent = letters.startsWith(":");

  if (letter === ":" || !letters.includes(letter)) {
    return {
      ...next,
      letter: "?",
      ...(isSilent ? { argument: letter } : { complaint: `illegal option -- ${letter}` }),
    };
  }
  if (letters[letters.indexOf(letter) + 1] !== ":") return { ...next, letter };
  const argument = rest || words[index + 1];
  if (argument !== undefined) return { letter, argument, index: index + (rest ? 1 : 2), offset: 0 };
  if (isSilent) return { ...next, letter: ":", argument: letter };
  return { ...next, letter: "?", complaint: `option requires an argument -- ${letter}` };
}
