// Analyzes `find`. It evaluates the expression on the files that are there, to learn which of them are printed, deleted
// or given to a command.
import type { Effect } from "../../core/effect.ts";
import { compileWildcard } from "../../policy/patterns.ts";
import {
  type AnalysisContext,
  type CommandEffects,
  isLater,
  type ListedNames,
  type ShellCommand,
  splitNames,
  toLiteral,
  type Word,
} from "../command.ts";
import {
  defaultToCwd,
  isFolder,
  resolveEntry,
  resolvePlaces,
  resolveWrites,
  toDeletion,
  toListing,
  toWrite,
} from "../places.ts";
import { sampleListing, type WalkEntry } from "../walk.ts";
import { analyzeWithFileNames } from "./wrappers.ts";
import { findWipe } from "./writers.ts";

interface Term {
  name: string;
  values: Word[];
}

interface Search {
  starts: Word[];
  terms: Term[];
  follow: boolean;
  understood: boolean;
}

/** A truth is undefined for a test that only the file's details could settle. */
type Truth = boolean | undefined;

const WITHOUT_VALUE =
  splitNames(`-print -print0 -ls -prune -quit -true -false -empty -readable -writable -executable -depth
  -xdev -mount -noleaf -daystart -nouser -nogroup -follow -ignore_readdir_race ( ) ! -not -a -and -o -or , -delete`);
const WITH_VALUE =
  /^-(i?l?name|i?path|i?wholename|i?regex|regextype|x?type|m(ax|in)depth|[acm](time|min)|[ac]?newer\w{0,2}|size|perm|user|group|[ug]id|links|inum|samefile|fstype|used|printf|fprint0?|fls)$/;
const RUNS = /^-(exec|ok)(dir)?$/;
const WRITES = /^-f(print[0f]?|ls)$/;
/** These tests leave most files out. */
const SELECTS = /^-(i?l?name|i?path|i?wholename|i?regex|[acm](time|min)|[ac]?newer\w*|size|empty|inum|samefile)$/;
const KINDS: Record<string, string> = { f: "file", d: "folder", l: "link" };

export async function analyzeFind(command: ShellCommand): Promise<CommandEffects> {
  const search = parseSearch(command.args);
  const { starts, terms } = search;
  const tops = await resolvePlaces(starts, command);
  const findTerms = (pattern: RegExp): Term[] => terms.filter(({ name }) => pattern.test(name));
  const removes =
    findTerms(/^-delete$/).length > 0 ||
    findTerms(RUNS).some(({ values }) => /(^|\/)(rm|shred)$/.test(values[0]?.text ?? ""));
  const selects = findTerms(SELECTS).some(({ values }) => values[0]?.text !== "*");
  const wipe = removes && !selects ? await findWipe(starts, command) : undefined;
  if (wipe) return { readOnly: false, effects: [], blocked: wipe.reason };

  const outputs = findTerms(WRITES).flatMap(({ values }) => values.slice(0, 1));
  const effects: Effect[] = [...tops.map(toListing), ...(await resolveWrites(outputs, command))];
  let readOnly = search.understood && findTerms(/^-(delete|ok|okdir)$/).length + outputs.length === 0;
  for (const term of findTerms(/^-delete$/)) effects.push(...(await analyzeDelete(search, term, command)));
  for (const term of findTerms(RUNS)) {
    const analysis = await analyzeExecAction(search, term, command);
    effects.push(...analysis.effects);
    readOnly &&= analysis.readOnly;
  }
  // Links could lead a listing out of the workspace, so those that it would follow are looked for.
  if (search.follow) {
    const matches = await sampleMatches({ ...search, terms: findTerms(/^-maxdepth$/) }, undefined, command);
    const places = await resolvePlaces(matches?.names.map(toLiteral) ?? [], command);
    effects.push(...places.filter((place) => place.alias).map(toListing));
    readOnly &&= matches !== undefined || command.cwd === undefined || starts.some(isLater);
  }
  const printsNames = findTerms(/^-(printf|ls|exec|execdir)$/).length === 0;
  return {
    readOnly,
    effects,
    prints: async () => (printsNames ? sampleMatches(search, undefined, command) : undefined),
  };
}

async function analyzeDelete(search: Search, term: Term, command: ShellCommand): Promise<Effect[]> {
  const matches = await sampleMatches(search, term, command);
  const tops = (await resolvePlaces(search.starts, command)).map(toWrite);
  if (!matches) return tops.map((top) => ({ ...top, unchecked: !command.args.some(isLater) }));
  const places = await resolvePlaces(matches.names.map(toLiteral), command, resolveEntry);
  // A folder is deleted only when it is empty, and what it holds is among the names.
  const folders = await Promise.all(places.map((place) => isFolder(place, command.environment)));
  return [...tops, ...places.filter((_, index) => !folders[index]).map(toDeletion)];
}

async function analyzeExecAction(search: Search, term: Term, command: ShellCommand): Promise<CommandEffects> {
  const isPending = command.args.some(isLater) || (command.cwd === undefined && !command.isCwdLost);
  const names = isPending ? [] : (await sampleMatches(search, term, command))?.names;
  const context: AnalysisContext = {
    ...command,
    startedBy: "program",
    input: undefined,
    isCwdLost: command.isCwdLost || term.name.endsWith("dir"),
  };
  const { effects, hardening } = await analyzeWithFileNames(term.values, "{}", names, context);
  const unchecked = names
    ? []
    : (await resolvePlaces(search.starts, command)).map((top) => ({ ...toListing(top), unchecked: true }));
  return { readOnly: !hardening, effects: [...effects, ...unchecked] };
}

function parseSearch(args: Word[]): Search {
  const search: Search = { starts: [], terms: [], follow: false, understood: true };
  let index = 0;
  for (; /^-([HLPEXsx-]|O\d)$/.test(args[index]?.text ?? ""); index++) search.follow ||= args[index]?.text === "-L";
  for (let word = args[index]; word && !/^(-.|[(!]$)/.test(word.text); word = args[++index]) search.starts.push(word);
  while (index < args.length) {
    const word = args[index++] as Word;
    const count = countValues(word.text, args.slice(index));
    search.terms.push({ name: word.text, values: args.slice(index, index + count) });
    search.understood &&= count > 0 || WITHOUT_VALUE.includes(word.text) || isLater(word);
    search.follow ||= word.text === "-follow";
    index += RUNS.test(word.text) ? count + 1 : count;
  }
  return { ...search, starts: defaultToCwd(search.starts) };
}

function countValues(name: string, following: Word[]): number {
  if (name === "-fprintf") return 2;
  if (!RUNS.test(name)) return WITH_VALUE.test(name) ? 1 : 0;
  const end = following.findIndex(({ text }, at) => text === ";" || (text === "+" && following[at - 1]?.text === "{}"));
  return end < 0 ? following.length : end;
}

/** Samples the names for which `action` may be carried out, or without an action, the names that may be printed. */
async function sampleMatches(
  search: Search,
  action: Term | undefined,
  command: ShellCommand,
): Promise<ListedNames | undefined> {
  const { terms } = search;
  if (!search.understood || command.args.some(isLater)) return undefined;
  const readLimit = (name: string): number => Number(terms.findLast((term) => term.name === name)?.values[0]?.text);
  const [minDepth, maxDepth] = [readLimit("-mindepth"), readLimit("-maxdepth")];
  const targets = action ? [action] : terms.filter(({ name }) => /^-print0?$/.test(name));
  const mayPrune = !terms.some(({ name }) => name === "-depth" || name === "-delete");
  const tests = terms.map(compileTest);
  return sampleListing(search.starts, command, {
    follow: search.follow,
    async choose(entry, printed) {
      const isDeepest = entry.depth >= maxDepth;
      if (entry.depth < minDepth) return { prints: false, enters: !isDeepest };
      const { truth, runs } = evaluate(terms, (index) => tests[index]?.(entry, printed));
      const prints = targets.length > 0 ? targets.some((term) => runs.has(term)) : truth !== false;
      const isPruned = mayPrune && [...runs].some(([term, surely]) => surely && term.name === "-prune");
      return { prints, enters: !isDeepest && !isPruned };
    },
  });
}

function compileTest({ name, values }: Term): (entry: WalkEntry, printed: string) => Truth {
  const value = values[0]?.text ?? "";
  if (/^-(prune|print0?|true|depth|m(ax|in)depth|xdev)$/.test(name)) return () => true;
  if (name === "-type" && value in KINDS)
    return (entry) => (entry.depth === 0 && entry.place.alias ? undefined : entry.kind === KINDS[value]);
  if (!/^-i?(name|path|wholename)$/.test(name) || /\[[:=.]/.test(value)) return () => undefined;
  const fold = (text: string): string => (name.startsWith("-i") ? text.toLowerCase() : text);
  const matches = compileWildcard(fold(value));
  return (entry, printed) => matches(fold(/^-i?name$/.test(name) ? entry.name : printed));
}

const not = (truth: Truth): Truth => (truth === undefined ? truth : !truth);
const and = (left: Truth, right: Truth): Truth => (left === false || right === false ? false : left && right);

/** Returns the expression's value, and the terms that may be carried out, each with whether it surely is. */
function evaluate(terms: Term[], test: (index: number) => Truth): { truth: Truth; runs: Map<Term, boolean> } {
  const runs = new Map<Term, boolean>();
  let index = 0;
  const accept = (...names: string[]): boolean => names.includes(terms[index]?.name ?? "") && ++index > 0;
  const evaluateTerm = (isReached: Truth): Truth => {
    if (accept("!", "-not")) return not(evaluateTerm(isReached));
    if (accept("(")) {
      const inner = evaluateOr(isReached);
      accept(")");
      return inner;
    }
    const term = terms[index++];
    if (term && isReached !== false) runs.set(term, isReached === true);
    return isReached === false ? undefined : test(index - 1);
  };
  const evaluateAnd = (isReached: Truth): Truth => {
    let truth: Truth = true;
    while (index < terms.length && !["-o", "-or", ",", ")"].includes(terms[index]?.name ?? "")) {
      if (!accept("-a", "-and")) truth = and(truth, evaluateTerm(and(isReached, truth)));
    }
    return truth;
  };
  const evaluateOr = (isReached: Truth): Truth => {
    let truth = evaluateAnd(isReached);
    while (accept("-o", "-or")) truth = not(and(not(truth), not(evaluateAnd(and(isReached, not(truth))))));
    return accept(",") ? evaluateOr(isReached) : truth;
  };
  return { truth: evaluateOr(true), runs };
}
