// Turns a shell command into the effects that policy judges. A script is analyzed twice: from its text before it runs,
// and then action by action, as bmo's shell expands each one.
import type { Effect, ExecEffect } from "../core/effect.ts";
import { isWithin } from "../core/paths.ts";
import type { ShellAction } from "../shell/contract.ts";
import {
  type Analysis,
  type AnalysisContext,
  type AnalysisEnv,
  type AnalysisState,
  dropPreventedEffects,
  toLiteral,
} from "./command.ts";
import { analyzeCommand } from "./exec.ts";
import { learnGitPlaces } from "./git/repository.ts";
import { toWrite } from "./places.ts";
import { analyzeOutline, analyzeRedirection, outlineInContext } from "./script.ts";

export type { AnalysisEnv };

export interface ActionEffects {
  effects: Effect[];
  /** These words are run in place of the action's own. */
  argv?: string[];
  /** These variables are added to the action's environment. */
  env?: Record<string, string>;
}

/**
 * This keeps what each call's script showed. An exec does not show what is piped into it, so `find | xargs cat` can
 * only be analyzed with its script.
 */
const statesByCall = new WeakMap<object, AnalysisState>();

/** This matches the text of read-only commands that print whole lines, unless they have one of `CUTTING_FLAGS`. */
const PRINTS_WHOLE_LINES =
  /^(cat|tac|nl|head|tail|sort|uniq|wc|[efr]?grep|rg|diff|git|ls|tree|find|fd|xargs|file|stat|du|echo|env|printenv|which|date|cd|pwd|true|test|\[|timeout|sed -n '?[\d,$;p]+'?)( |$)/;
/**
 * With these flags a program prints parts of lines, or changes them. `head -1k` and `tail +9c` are old ways to count
 * bytes. With `-z` each character of wide text is a line, and `cat -v` spells out the zeros between them. The codes that
 * colour a match part a secret, and a second command could make them unrecognizable.
 */
const CUTTING_FLAGS: { program: RegExp; short?: RegExp; long: string[] }[] = [
  { program: /^(head|tail) /, short: /^[-+]\w*[bckm]/, long: ["--bytes"] },
  { program: /^(head|tail|sort|uniq|[efr]?grep) /, short: /^-\w*z/, long: ["--zero-terminated"] },
  { program: /^([efr]?grep|rg) /, short: /^--null-/, long: [] },
  { program: /^cat /, short: /^-\w*[Aetv]/, long: ["--show-all", "--show-nonprinting"] },
  { program: /^tac /, short: /^-\w*s/, long: ["--separator"] },
  { program: /^(git (.* )?)?[efr]?grep /s, short: /^-\w*o/, long: ["--only-matching"] },
  { program: /^((git (.* )?)?[efr]?grep|rg) /s, short: /^(--colou?r(?!=(never|auto))|color\.)/, long: [] },
  { program: /^rg /, short: /^-[\w.]*[oprEM]/, long: ["--only-matching", "--replace", "--max-columns"] },
  { program: /^rg /, long: ["--json", "--encoding", "--pretty"] },
  { program: /^git /, long: ["--word-diff", "--color-words"] },
  { program: /^diff /, short: /^-\w*y/, long: ["--side-by-side"] },
];

/** Returns all the effects that a script's text shows. Throws the parser's error. */
export async function analyzeScript(script: string, environment: AnalysisEnv): Promise<Effect[]> {
  // Until a sandbox has started, neither its variables nor its home are known.
  await environment.workspace.home();
  await learnGitPlaces(environment);
  const { effects } = await analyzeAndWidenSamples(environment, {}, async (context) => {
    const outline = outlineInContext(script, context);
    const analysis = await analyzeOutline(outline, context);
    const { state } = context;
    state.isPiped = !outline.plain || /[|`]|\$\(/.test(script);
    state.isVerbatim = outline.plain && !state.isOpaque && !state.splitsContent && printsWholeLines(analysis.effects);
    statesByCall.set(environment.call ?? environment, state);
    // Only now is it known that the listed files may be sliced, which makes the binary ones among them count.
    if (state.passesNames && !state.isVerbatim) {
      state.commandCount = 0;
      return analyzeOutline(outline, context);
    }
    return analysis;
  });
  return finalizeEffects(effects, statesByCall.get(environment.call ?? environment));
}

/** Returns the effects of one expanded command or redirection. */
export async function analyzeAction(action: ShellAction, environment: AnalysisEnv): Promise<ActionEffects> {
  const known = statesByCall.get(environment.call ?? environment);
  if (action.kind !== "exec") {
    const step = { ...action, target: toLiteral(action.path) };
    return { effects: finalizeEffects(await analyzeRedirection(step, createContext(environment, known ?? {})), known) };
  }
  const initial = { ...known, samplesLargeFiles: false };
  const { effects, hardening } = await analyzeAndWidenSamples(environment, initial, (base) => {
    const context: AnalysisContext = { ...base, cwd: action.cwd, variables: action.changedEnv, running: true };
    if (known && !known.isOpaque) context.input = async () => ({ kind: "analyzed" });
    return analyzeCommand(action.argv.map(toLiteral), context, action.program);
  });
  const argv = hardening?.args && [...action.argv.slice(0, 1), ...hardening.args];
  return { effects: finalizeEffects(dropPreventedEffects({ effects, hardening }), known), argv, env: hardening?.env };
}

/**
 * Runs an analysis, and adds the writes that sampling left out. A sample of what `find` lists is enough for policy, but
 * undo must know of all that is written: in the workspace it lacks only the large files, and elsewhere it needs the
 * whole folder.
 */
async function analyzeAndWidenSamples(
  environment: AnalysisEnv,
  known: Partial<AnalysisState>,
  analyze: (context: AnalysisContext) => Promise<Analysis>,
): Promise<Analysis> {
  const context = createContext(environment, known);
  const analysis = await analyze(context);
  const { root, dirs } = environment.rules;
  const folderWrites: Effect[] = [];
  let deletesInside = false;
  for (const top of context.state.sampledFolders) {
    const writes = analysis.effects
      .filter((effect) => effect.kind === "write")
      .filter(({ path }) => isWithin(top.path, path));
    const deletes = writes.some((each) => each.deletes);
    if (isWithin(root, top.path) && !isWithin(root, dirs.home)) deletesInside ||= deletes;
    else if (writes.length > 0) folderWrites.push({ ...toWrite(top), whole: true, deletes });
  }
  const { effects, ...rest } = deletesInside
    ? await analyze(createContext(environment, { ...known, samplesLargeFiles: true }))
    : analysis;
  return { ...rest, effects: [...effects, ...folderWrites] };
}

function createContext(environment: AnalysisEnv, known: Partial<AnalysisState>): AnalysisContext {
  const { functions, isPiped, isVerbatim, samplesLargeFiles } = known;
  const fresh = { isOpaque: false, functions: new Set(functions), commandCount: 0, sampledFolders: [] };
  const state: AnalysisState = { ...fresh, isPiped, isVerbatim, samplesLargeFiles };
  return {
    environment,
    state,
    cwd: environment.workspace.cwd,
    variables: {},
    startedBy: "bmo",
    depth: 0,
    analyze: analyzeCommand,
  };
}

function finalizeEffects(effects: Effect[], state: AnalysisState | undefined): Effect[] {
  // A wildcard may expand to a flag, which the script's text did not show.
  const marked = state?.isVerbatim && printsWholeLines(effects) ? effects : markSliced(effects);
  return [...new Map(marked.map((effect) => [JSON.stringify(effect), effect])).values()];
}

/**
 * Tells whether a script prints only whole lines. A secret is masked wherever it is printed whole, but not once it is
 * cut up or encoded. A program that needs approval is trusted with whatever it is given.
 */
function printsWholeLines(effects: Effect[]): boolean {
  const keepsLinesWhole = ({ text, readOnly }: ExecEffect): boolean =>
    !readOnly || (PRINTS_WHOLE_LINES.test(text) && !hasCuttingFlag(text));
  return effects.every((effect) => effect.kind !== "exec" || keepsLinesWhole(effect));
}

/** Tells whether a command's text has one of `CUTTING_FLAGS`, which may be quoted or, if it is long, abbreviated. */
function hasCuttingFlag(text: string): boolean {
  const words = text.split(/ '?/);
  // `--color` is a flag of its own, and so does not abbreviate `--color-words`.
  const names = words.flatMap((word) => /^--[\w-]+/.exec(word) ?? []).filter((name) => name !== "--color");
  return CUTTING_FLAGS.filter(({ program }) => program.test(text)).some(
    ({ short, long }) =>
      words.some((word) => short?.test(word)) ||
      names.some((name) => long.some((flag) => flag.startsWith(name) || name.startsWith(flag))),
  );
}

/** Marks the reads of read-only commands and redirections as sliced. The effects of a command follow its own exec. */
function markSliced(effects: Effect[]): Effect[] {
  let isUnprompted = true;
  return effects.map((effect) => {
    if (effect.kind === "exec") isUnprompted = effect.readOnly;
    return effect.kind === "read" && isUnprompted ? { ...effect, sliced: true } : effect;
  });
}
