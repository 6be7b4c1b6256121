import { SIGNAL_NAMES, signalNumber } from "../io/signals.ts";
import { ShellError } from "../state/flow.ts";
import type { ShellState } from "../state/shell.ts";
import { singleQuote } from "../text/quoting.ts";
import { forEachOperand, parseFlags, usageError } from "./builtin.ts";

const EVENTS = ["DEBUG", "ERR", "RETURN"];

function trapName(spelling: string): string | undefined {
  const upper = spelling.toUpperCase();
  if (upper === "EXIT" || /^\s*0+\s*$/.test(upper)) return "EXIT";
  return EVENTS.includes(upper) ? upper : SIGNAL_NAMES.get(signalNumber(upper) ?? 0);
}

function requireTrapName(spelling: string): string {
  const name = trapName(spelling);
  if (!name) throw new ShellError(`${spelling}: invalid signal specification`);
  return name;
}

export async function listSignals(shell: ShellState): Promise<number> {
  const entries = [...SIGNAL_NAMES].map(
    ([number, name], index) => `${String(number).padStart(2)}) SIG${name}${index % 5 === 4 ? "\n" : "\t"}`,
  );
  await shell.print(entries.join("").replace(/\n?$/, "\n"));
  return 0;
}

export function trap(shell: ShellState, args: string[]): Promise<number> {
  const { flags, operands } = parseFlags(args, "lp");
  const [first, ...rest] = operands;
  if (flags.has("l")) return listSignals(shell);
  if (first === undefined || flags.has("p")) return listTraps(shell, operands);
  const resetsAll = trapName(first) !== undefined && (rest.length === 0 || /^\d+$/.test(first));
  if (!resetsAll && rest.length === 0) throw usageError("usage: trap [-lp] [[arg] signal_spec ...]");

  shell.parentTraps = undefined;
  return forEachOperand(shell, "trap", resetsAll ? operands : rest, (spelling) => {
    const name = requireTrapName(spelling);
    const signal = signalNumber(name);
    if (signal && shell.task === shell.host.root) shell.host.listenFor(signal);
    if (resetsAll || first === "-") shell.task.traps.delete(name);
    else shell.task.traps.set(name, first);
  });
}

function listTraps(shell: ShellState, spellings: string[]): Promise<number> {
  const traps = shell.parentTraps ?? shell.task.traps;
  const names = spellings.length > 0 ? spellings : ["EXIT", ...SIGNAL_NAMES.values(), ...EVENTS];
  return forEachOperand(shell, "trap", names, async (spelling) => {
    const name = requireTrapName(spelling);
    const text = traps.get(name);
    const prefix = signalNumber(name) && !shell.options.has("posix") ? "SIG" : "";
    if (text !== undefined) await shell.printLines([`trap -- ${singleQuote(text)} ${prefix}${name}`]);
  });
}
