import { asInner, byName, type Command, type Conduct, type Reading, type Word } from "./command.ts";
import { parseArguments } from "./flags.ts";
import { reads } from "./places.ts";
import { joined, judgeText } from "./script.ts";

/** These can evaluate a variable's text, or change what later commands mean. bmo's shell has those judged as they run. */
async function stateOnly({ starter, foresight, name, args }: Command): Promise<Conduct> {
  if (name !== "export" || !args.every(({ text }) => /^\w+=/.test(text))) foresight.blind = true;
  return { readOnly: starter === "bmo", effects: [] };
}

const harmless: Reading = async () => ({ readOnly: true, effects: [] });

/** Harmless anywhere, but for `-v`, which evaluates a variable's name. */
function withoutVariables(command: Command): Promise<Conduct> {
  const args = command.name === "printf" && command.starter === "bmo" ? command.args.slice(0, 1) : command.args;
  const mayEvaluate = args.some(({ known, text }) => !known || /^-[vR-]|%n/.test(text));
  return mayEvaluate ? stateOnly(command) : harmless(command);
}

function printing(reading: Reading, textOf: (args: string[]) => string | undefined): Reading {
  return async (command) => {
    const isKnown = command.args.every((word) => word.known);
    const text = isKnown ? textOf(command.args.map((word) => word.text)) : undefined;
    return { ...(await reading(command)), prints: async () => (text === undefined ? text : { kind: "text", text }) };
  };
}

function echoed(args: string[]): string | undefined {
  const start = args.findIndex((word) => !/^-[neE]+$/.test(word));
  const text = args.slice(Math.max(start, 0)).join(" ");
  return /\\[^"'\\ $]/.test(text) || text.includes("\\\\") ? undefined : `${text}\n`;
}

function formatted([format = "", ...values]: string[]): string | undefined {
  if (/^%s\\[n0]$/.test(format) || (format === "%s" && values.length === 1)) return `${values.join("\n")}\n`;
  return /^-|%|\\[^n]/.test(format) ? undefined : format.replaceAll("\\n", "\n");
}

function set(command: Command): Promise<Conduct> {
  const isStrictness = command.args.every(
    (word) => word.known && /^(-[euxo]+|pipefail|errexit|nounset)$/.test(word.text),
  );
  return isStrictness ? harmless(command) : stateOnly(command);
}

async function evaluated(script: Word | undefined, command: Command): Promise<Conduct> {
  const { readOnly } = await stateOnly(command);
  // By now each of its commands will come up on its own.
  if (!script || (readOnly && command.running)) return { readOnly, effects: [] };
  return { readOnly, effects: (await judgeText(script, command)).effects };
}

function trap(command: Command): Promise<Conduct> {
  const { operands } = parseArguments(command.args, "-lp", true);
  const script = operands.length > 1 && operands[0]?.text !== "-" ? operands[0] : undefined;
  return evaluated(script, { ...command, cwd: undefined });
}

async function source(command: Command): Promise<Conduct> {
  const file = command.args.slice(0, 1);
  const { readOnly } = await stateOnly(command);
  const isStream = file.some((word) => !word.known || word.text.startsWith("/dev/"));
  if (!readOnly && isStream) return evaluated({ text: "", known: false, open: "unseen" }, command);
  return { readOnly, effects: await reads(file, command) };
}

async function alias(command: Command): Promise<Conduct> {
  const { readOnly } = await stateOnly(command);
  const bodies = readOnly
    ? []
    : command.args.map((word) => ({ ...word, text: `${word.text.replace(/^[^=]*=/, "")} "$@"` }));
  const judged = await Promise.all(bodies.map((body) => judgeText(body, command)));
  return { readOnly, effects: asInner(judged.flatMap(({ effects }) => effects)) };
}

/** `command`, `builtin` and `exec`. */
async function forwarding(command: Command): Promise<Conduct> {
  const parsed = parseArguments(command.args, "-pvVcl -a=", true);
  const isOwn = command.starter === "bmo";
  if (parsed.has("-v -V") || (isOwn && command.running)) return { readOnly: true, effects: [] };
  const starter = command.name === "exec" && !isOwn ? "program" : command.starter;
  const judged = await command.judge(parsed.operands, { ...command, starter });
  const isPlain = parsed.flags.length === 0 && !parsed.operands.some(({ text }) => /^(cd|pushd|popd)$/.test(text));
  // `exec -c` would drop the variables that harden git, and `-a` can make a program act as another.
  return { ...judged, readOnly: isOwn ? !parsed.has("-c -a") : isPlain };
}

export const BUILTINS: Map<string, Reading> = byName({
  ": true false pwd cd exit type": harmless,
  "test [": withoutVariables,
  echo: printing(harmless, echoed),
  printf: printing(withoutVariables, formatted),
  set,
  [`export unset declare typeset local readonly read mapfile readarray shift getopts let return break continue wait
    pushd popd dirs umask ulimit times jobs disown caller unalias help compgen shopt hash`]: stateOnly,
  alias,
  kill: async () => ({ readOnly: false, effects: [] }),
  eval: (command) => evaluated(joined(command.args.filter((word, index) => index > 0 || word.text !== "--")), command),
  trap,
  "source .": source,
  "command builtin exec": forwarding,
});
