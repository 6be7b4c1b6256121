// Analyzes the shell's builtins, including those that run other commands, such as `eval`, `trap`, `source` and `exec`.
import {
  type Analyzer,
  type CommandEffects,
  indexByName,
  markInner,
  type ShellCommand,
  type Word,
} from "../command.ts";
import { parseArgs } from "../flags.ts";
import { resolveReads } from "../places.ts";
import { analyzeScriptWord, joinAsScript } from "../script.ts";

export const BUILTIN_ANALYZERS: Map<string, Analyzer> = indexByName({
  ": true false pwd cd exit type": analyzeHarmless,
  "test [": analyzeTestOrPrintf,
  echo: withOutput(analyzeHarmless, predictEcho),
  printf: withOutput(analyzeTestOrPrintf, predictPrintf),
  set: analyzeSet,
  [`export unset declare typeset local readonly read mapfile readarray shift getopts let return break continue wait
    pushd popd dirs umask ulimit times jobs disown caller unalias help compgen shopt hash`]: analyzeStateChange,
  alias: analyzeAlias,
  kill: async () => ({ readOnly: false, effects: [] }),
  eval: (command) =>
    analyzeEvaluated(joinAsScript(command.args.filter((word, index) => index > 0 || word.text !== "--")), command),
  trap: analyzeTrap,
  "source .": analyzeSource,
  "command builtin exec": analyzeForwarding,
});

/**
 * Analyzes a builtin that can evaluate a variable's text, or change what later commands mean. That is harmless only in
 * bmo's shell, which has those commands analyzed as they run.
 */
async function analyzeStateChange({ startedBy, state, name, args }: ShellCommand): Promise<CommandEffects> {
  if (name !== "export" || !args.every(({ text }) => /^\w+=/.test(text))) state.isOpaque = true;
  return { readOnly: startedBy === "bmo", effects: [] };
}

async function analyzeHarmless(): Promise<CommandEffects> {
  return { readOnly: true, effects: [] };
}

/** `test` and `printf` are harmless in any shell, but for `-v`, which evaluates a variable's name. */
function analyzeTestOrPrintf(command: ShellCommand): Promise<CommandEffects> {
  const args = command.name === "printf" && command.startedBy === "bmo" ? command.args.slice(0, 1) : command.args;
  const mayEvaluate = args.some(({ known, text }) => !known || /^-[vR-]|%n/.test(text));
  return mayEvaluate ? analyzeStateChange(command) : analyzeHarmless();
}

function withOutput(analyzer: Analyzer, predict: (args: string[]) => string | undefined): Analyzer {
  return async (command) => {
    const isKnown = command.args.every((word) => word.known);
    const text = isKnown ? predict(command.args.map((word) => word.text)) : undefined;
    return { ...(await analyzer(command)), prints: async () => (text === undefined ? text : { kind: "text", text }) };
  };
}

function predictEcho(args: string[]): string | undefined {
  const start = args.findIndex((word) => !/^-[neE]+$/.test(word));
  const text = args.slice(Math.max(start, 0)).join(" ");
  return /\\[^"'\\ $]/.test(text) || text.includes("\\\\") ? undefined : `${text}\n`;
}

function predictPrintf([format = "", ...values]: string[]): string | undefined {
  if (/^%s\\[n0]$/.test(format) || (format === "%s" && values.length === 1)) return `${values.join("\n")}\n`;
  return /^-|%|\\[^n]/.test(format) ? undefined : format.replaceAll("\\n", "\n");
}

function analyzeSet(command: ShellCommand): Promise<CommandEffects> {
  const isStrictness = command.args.every(
    (word) => word.known && /^(-[euxo]+|pipefail|errexit|nounset)$/.test(word.text),
  );
  return isStrictness ? analyzeHarmless() : analyzeStateChange(command);
}

async function analyzeEvaluated(script: Word | undefined, command: ShellCommand): Promise<CommandEffects> {
  const { readOnly } = await analyzeStateChange(command);
  // Once the script runs, each of its commands is analyzed on its own.
  if (!script || (readOnly && command.running)) return { readOnly, effects: [] };
  return { readOnly, effects: (await analyzeScriptWord(script, command)).effects };
}

function analyzeTrap(command: ShellCommand): Promise<CommandEffects> {
  const { operands } = parseArgs(command.args, "-lp", true);
  const script = operands.length > 1 && operands[0]?.text !== "-" ? operands[0] : undefined;
  return analyzeEvaluated(script, { ...command, cwd: undefined });
}

async function analyzeSource(command: ShellCommand): Promise<CommandEffects> {
  const file = command.args.slice(0, 1);
  const { readOnly } = await analyzeStateChange(command);
  const isStream = file.some((word) => !word.known || word.text.startsWith("/dev/"));
  if (!readOnly && isStream) return analyzeEvaluated({ text: "", known: false, unresolved: "unseen" }, command);
  return { readOnly, effects: await resolveReads(file, command) };
}

async function analyzeAlias(command: ShellCommand): Promise<CommandEffects> {
  const { readOnly } = await analyzeStateChange(command);
  const bodies = readOnly
    ? []
    : command.args.map((word) => ({ ...word, text: `${word.text.replace(/^[^=]*=/, "")} "$@"` }));
  const analyses = await Promise.all(bodies.map((body) => analyzeScriptWord(body, command)));
  return { readOnly, effects: markInner(analyses.flatMap(({ effects }) => effects)) };
}

/** Analyzes `command`, `builtin` and `exec`. */
async function analyzeForwarding(command: ShellCommand): Promise<CommandEffects> {
  const parsed = parseArgs(command.args, "-pvVcl -a=", true);
  const isOwn = command.startedBy === "bmo";
  if (parsed.has("-v -V") || (isOwn && command.running)) return { readOnly: true, effects: [] };
  const startedBy = command.name === "exec" && !isOwn ? "program" : command.startedBy;
  const analysis = await command.analyze(parsed.operands, { ...command, startedBy });
  const isPlain = parsed.flags.length === 0 && !parsed.operands.some(({ text }) => /^(cd|pushd|popd)$/.test(text));
  // `exec -c` would drop the variables that harden git, and `-a` can make a program act as another.
  return { ...analysis, readOnly: isOwn ? !parsed.has("-c -a") : isPlain };
}
