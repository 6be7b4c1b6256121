import { ShellError } from "../state/flow.ts";
import { OPTION_LETTERS, refusalOf, SET_OPTIONS, SHOPT_OPTIONS, setOption } from "../state/options.ts";
import type { ShellState } from "../state/shell.ts";
import { forEachOperand, parseFlags, printed, usageError } from "./builtin.ts";
import { listEverything } from "./listing.ts";

export function applyOption(shell: ShellState, option: string, on: boolean): void {
  const refusal = on ? refusalOf(option) : undefined;
  if (refusal) throw usageError(refusal);
  setOption(shell.options, option, on);
}

function describe(shell: ShellState, option: string, asCommand: boolean): string {
  const on = shell.options.has(option);
  if (!asCommand) return `${option.padEnd(15)}\t${on ? "on" : "off"}`;
  return SET_OPTIONS.includes(option) ? `set ${on ? "-" : "+"}o ${option}` : `shopt ${on ? "-s" : "-u"} ${option}`;
}

export async function set(shell: ShellState, args: string[]): Promise<number> {
  if (args.length === 0) return listEverything(shell);
  const operands = [...args];
  while (/^[-+]/.test(operands[0] ?? "")) {
    const word = operands.shift() ?? "";
    if (word === "--") shell.positional = [];
    if (word === "-") for (const option of ["xtrace", "verbose"]) applyOption(shell, option, false);
    if (word === "--" || word === "-") break;
    const on = word.startsWith("-");
    const unknown = [...word.slice(1)].find((letter) => letter !== "o" && !OPTION_LETTERS[letter]);
    if (unknown) throw usageError(`${word[0]}${unknown}: invalid option`);
    for (const letter of word.slice(1)) {
      const option = OPTION_LETTERS[letter] ?? (/^[^-+]/.test(operands[0] ?? "") ? operands.shift() : undefined);
      if (option === undefined) await shell.printLines(SET_OPTIONS.map((name) => describe(shell, name, !on)));
      else if (SET_OPTIONS.includes(option)) applyOption(shell, option, on);
      else throw usageError(`${option}: invalid option name`);
    }
  }
  if (operands.length > 0) shell.positional = operands;
  return 0;
}

export function shopt(shell: ShellState, args: string[]): Promise<number> {
  const { flags, operands } = parseFlags(args, "opqsu");
  if (flags.has("s") && flags.has("u")) throw new ShellError("cannot set and unset shell options simultaneously");
  const known = flags.has("o") ? SET_OPTIONS : SHOPT_OPTIONS;
  const changes = flags.has("s") || flags.has("u");
  const lines = (options: string[]): string[] =>
    flags.has("q") ? [] : options.map((name) => describe(shell, name, flags.has("p")));
  if (operands.length === 0)
    return printed(shell, lines(known.filter((name) => !changes || shell.options.has(name) === flags.has("s"))));
  return forEachOperand(shell, "shopt", operands, async (option) => {
    if (!known.includes(option)) throw new ShellError(`${option}: invalid shell option name`);
    if (changes) return applyOption(shell, option, flags.has("s"));
    await shell.printLines(lines([option]));
    return shell.options.has(option);
  });
}
