// Analyzes a script step by step: its commands, redirections, pipes and wildcards, and the scripts that its commands
// are given as words.
import { isAbsolute, resolve } from "node:path";
import type { Effect } from "../core/effect.ts";
import { compileWildcard } from "../policy/patterns.ts";
import {
  type CommandStep,
  type Outline,
  type OutlineWord,
  outlineScript,
  type RedirectionStep,
} from "../shell/outline.ts";
import { ShellSyntaxError } from "../shell/syntax/validate.ts";
import {
  type Analysis,
  type AnalysisContext,
  type CommandEffects,
  dropPreventedEffects,
  type Hardening,
  markInner,
  type StdinContent,
  toLiteral,
  UNSEEN,
  type Word,
} from "./command.ts";
import { isAlteringVariable } from "./executable.ts";
import { isFolder, markLargeOverwrite, resolvePlace, resolvePlaces, tryGetStatus, tryListFolder } from "./places.ts";
import { collectTreeReads } from "./walk.ts";

const MAX_MATCHES = 5000;

export function outlineInContext(
  script: string,
  { cwd, variables, environment }: AnalysisContext,
  parameters?: string[],
): Outline {
  const { HOME, PATH } = { ...environment.env, ...variables };
  return outlineScript(script, { cwd, parameters, home: HOME, path: PATH, reports: isAlteringVariable });
}

/**
 * Analyzes every step of a script. The result is `readOnly` if its effects tell all that the shell which runs it would
 * do.
 */
export async function analyzeOutline(
  { steps, plain, evaluates, functions }: Outline,
  outer: AnalysisContext,
): Promise<CommandEffects> {
  const analyses = new Map<CommandStep, Analysis>();
  const result: CommandEffects = { effects: [], readOnly: plain };
  if (outer.startedBy === "bmo") for (const name of functions) outer.state.functions.add(name);
  if (evaluates || functions.length > 0) outer.state.isOpaque = true;

  for (const step of steps) {
    const context = await createStepContext(step, outer);
    if (step.kind !== "command") {
      const isSeen = step.target.known && !step.target.glob && !context.isCwdLost;
      result.readOnly &&= isSeen;
      result.effects.push(...(await analyzeRedirection(step, context)));
      continue;
    }
    const analysis = await analyzeStep(step, { ...context, input: () => findStepStdin(step, analyses, context) });
    analyses.set(step, analysis);
    for (const effect of outer.startedBy === "bmo" ? dropPreventedEffects(analysis) : analysis.effects)
      result.effects.push(effect);
    if (outer.startedBy === "bmo" || !analysis.hardening) continue;
    result.readOnly &&= !analysis.hardening.needsArgs && isSameHardening(result.hardening, analysis.hardening);
    result.hardening = { env: analysis.hardening.env };
  }
  return result;
}

function isSameHardening(earlier: Hardening | undefined, next: Hardening): boolean {
  return !earlier || Bun.deepEquals(earlier.env, next.env);
}

async function createStepContext(step: Outline["steps"][number], outer: AnalysisContext): Promise<AnalysisContext> {
  const isForeign = outer.startedBy !== "bmo";
  // If a `cd` fails, what follows runs somewhere else.
  const isMissing =
    step.cwd !== undefined && step.cwd !== outer.cwd && !(await isFolder({ path: step.cwd }, outer.environment));
  if (isMissing) outer.state.isOpaque = true;
  const isCwdLost =
    outer.isCwdLost || (isForeign && (isMissing || (outer.cwd !== undefined && step.cwd === undefined)));
  const own = Object.entries(step.kind === "command" ? step.variables : {});
  const values = own.map(([name, value]) => [name, value ?? (isForeign ? UNSEEN.text : undefined)]);
  return { ...outer, cwd: step.cwd, isCwdLost, variables: { ...outer.variables, ...Object.fromEntries(values) } };
}

async function analyzeStep(step: CommandStep, context: AnalysisContext): Promise<Analysis> {
  const words = (await Promise.all(step.words.map((word) => expandWildcards(word, context)))).flat();
  const analysis = await context.analyze(words, context);
  if (context.startedBy === "bmo" || !words.some((word) => word.guess)) return analysis;
  const guessed = words.flatMap((word) => word.guess?.map(toLiteral) ?? word);
  return { effects: [...analysis.effects, ...markInner((await context.analyze(guessed, context)).effects)] };
}

async function findStepStdin(
  { input }: CommandStep,
  analyses: Map<CommandStep, Analysis>,
  context: AnalysisContext,
): Promise<StdinContent | undefined> {
  if (!input) return undefined;
  if ("text" in input) return { kind: "text", text: input.text };
  if ("from" in input) return (await analyses.get(input.from)?.prints?.()) ?? { kind: "pipe" };
  const place = await resolvePlace(input.file, context);
  return place && (await tryGetStatus(place.path, context.environment))?.kind === "file" ? { kind: "file" } : undefined;
}

export async function analyzeRedirection(
  { kind, target, truncates }: RedirectionStep,
  context: AnalysisContext,
): Promise<Effect[]> {
  const guessed = context.startedBy === "bmo" ? undefined : target.guess?.map(toLiteral);
  const places = await resolvePlaces(guessed ?? (await expandWildcards(target, context)), context);
  // All that an open folder holds can be read through /dev/fd.
  if (kind === "read") return collectTreeReads(places, context.environment, { showsBinary: true });
  const effects = places.map((place) => ({ kind, ...place, redirection: true }));
  return truncates ? Promise.all(effects.map((effect) => markLargeOverwrite(effect, context.environment))) : effects;
}

/** Analyzes a script that a command is given as a word. What is not known of the script may be anything. */
export async function analyzeScriptWord(
  script: Word,
  context: AnalysisContext,
  parameters?: string[],
): Promise<CommandEffects> {
  const text = script.known ? script.text : script.guess?.join(" ");
  const isAnalyzedAgain = context.startedBy === "bmo" || script.unresolved === "later";
  const parsed =
    text === undefined || script.unresolved === "later" ? undefined : tryOutline(text, context, parameters);
  const seen =
    parsed &&
    (await analyzeOutline({ ...parsed, plain: parsed.plain && !script.unresolved }, { ...context, input: undefined }));
  // A guess shows some of what the script does, but what is put into its text can be any command.
  if (seen && (script.known || isAnalyzedAgain)) return seen;
  context.state.isOpaque = true;
  if (isAnalyzedAgain) return { readOnly: true, effects: [] };
  const { effects } = await context.analyze([{ ...UNSEEN, text: "(a script that cannot be seen)" }], context);
  return { readOnly: false, effects: [...(seen?.effects ?? []), ...effects] };
}

/** Analyzes scripts that a program is told to run, as a part of its own work. */
export async function analyzeInnerScripts(scripts: Word[], context: AnalysisContext): Promise<Effect[]> {
  const analyses = await Promise.all(
    scripts.map((script) => analyzeScriptWord(script, { ...context, startedBy: "shell" })),
  );
  return markInner(analyses.flatMap(({ effects }) => effects));
}

function tryOutline(text: string, context: AnalysisContext, parameters?: string[]): Outline | undefined {
  try {
    return outlineInContext(text, context, parameters);
  } catch (error) {
    if (error instanceof ShellSyntaxError) return undefined;
    throw error;
  }
}

/** Joins words into one script, the way `eval` does. */
export function joinAsScript(words: Word[]): Word {
  const unknown = words.find((word) => !word.known);
  const text = words.map((word) => word.text).join(" ");
  return unknown ? { text, known: false, unresolved: unknown.unresolved } : toLiteral(text);
}

/**
 * Expands a word as the command will get it. What a wildcard matches now is a forecast, so those words stay unresolved.
 */
async function expandWildcards(word: OutlineWord, context: AnalysisContext): Promise<Word[]> {
  const unresolved = context.startedBy === "bmo" ? "later" : "unseen";
  if (!word.known) return [{ ...word, unresolved }];
  if (word.glob === undefined) return [word];
  if (context.cwd === undefined && !isAbsolute(word.glob)) {
    return [{ text: word.text, known: false, unresolved: context.isCwdLost ? "unseen" : "later" }];
  }
  const matches = await findMatches(word.glob, context);
  if (!matches) return [{ text: word.text, known: false, unresolved }];
  return (matches.length > 0 ? matches : [word.text]).map((text) => ({ ...word, text, unresolved }));
}

async function findMatches(
  glob: string,
  { cwd = "/", environment, startedBy }: AnalysisContext,
): Promise<string[] | undefined> {
  let paths = [""];
  for (const [index, segment] of glob.split("/").entries()) {
    const join = (path: string, name: string): string => (index === 0 ? name : `${path}/${name}`);
    if (!/[*?[]/.test(segment.replace(/\\./gs, ""))) {
      paths = paths.map((path) => join(path, segment.replace(/\\(.)/gs, "$1")));
      continue;
    }
    const matches = compileWildcard(segment);
    const found: string[] = [];
    for (const path of paths) {
      environment.signal.throwIfAborted();
      const entries = await tryListFolder(resolve(cwd, index === 0 ? "." : `${path}/`), environment);
      // Other shells let `.*` match `..`.
      const names = [...entries.map(({ name }) => name), ...(startedBy === "bmo" ? [] : [".."])].sort();
      const visible = names.filter((name) => segment.startsWith(".") || !name.startsWith("."));
      found.push(...visible.filter(matches).map((name) => join(path, name)));
      if (found.length > MAX_MATCHES) return undefined;
    }
    paths = found;
  }
  const present = await Promise.all(
    paths.map((path) => tryGetStatus(isAbsolute(path) ? path : `${cwd}/${path}`, environment)),
  );
  return paths.filter((_, index) => present[index]);
}
