// The types that every analyzer shares (a command, its words, its context and its effects), and the small functions
// that build and test them.
import { type Effect, type PartialArgv, type Place, SOME_FILES } from "../core/effect.ts";
import type { GitPlaces, Rules } from "../policy/rules.ts";
import type { OutlineWord } from "../shell/outline.ts";
import type { Workspace } from "../workspace/workspace.ts";

/** This describes where a script runs, and what the analysis may use there. */
export interface AnalysisEnv {
  workspace: Workspace;
  rules: Rules;
  /** Takes the places that git's settings make special, which `rules` must have as a fact from then on. */
  reportGitPlaces(places: GitPlaces): void;
  env: Record<string, string>;
  signal: AbortSignal;
  /**
   * This is the tool call, or any object that is the same for a script and its actions. Without it they are analyzed
   * apart, and `find | xargs cat` asks at exec, where the pipe cannot be seen.
   */
  call?: object;
  secrets?: {
    /** Finds the files below a folder that hold a secret. What they hold is masked from then on. */
    findHolders(folder: string, signal: AbortSignal, includesBinary?: boolean): Promise<Set<string>>;
    /** Has the secrets in a text masked, and says whether there were any. */
    learn(text: string, shownFile?: string): Promise<boolean>;
  };
  /**
   * Runs a read-only program and returns its output, which the model never sees. Returns undefined if the output is too
   * large or too slow.
   */
  preview?(argv: string[], cwd: string, env: Record<string, string>): Promise<string | undefined>;
  /** Adds a note to the command's result. */
  note?(text: string): void;
}

export interface Word extends OutlineWord {
  /**
   * This is set unless the command is sure to get exactly this word. A `later` word is analyzed again after expansion,
   * and an `unseen` one never is.
   */
  unresolved?: "later" | "unseen";
  /** The word stands for any number of names of ordinary files. */
  files?: boolean;
}

/** A listing prints names of files, one a line. Only those that could matter to policy are given. */
export interface ListedNames {
  kind: "names";
  names: string[];
}

/** This is what a command gets on its standard input. */
export type StdinContent =
  | { kind: "text"; text: string }
  | ListedNames
  | { kind: "file" }
  /** The input is another command's output, of which nothing is known. */
  | { kind: "pipe" }
  /** The input was analyzed with the script, whose pipes an exec alone does not show. */
  | { kind: "analyzed" };

/** This is what the analysis of a script has learned about the actions that will follow. */
export interface AnalysisState {
  /** Only a sample of the files in these folders was analyzed. */
  sampledFolders: Place[];
  /** Samples also include each file that is too large for undo to have copied. */
  samplesLargeFiles?: boolean;
  /** The script may run commands, or run them in ways, that its text does not show. */
  isOpaque: boolean;
  functions: Set<string>;
  /** One command's output may go through another. */
  isPiped?: boolean;
  /** Whatever the script prints of a file, it prints in whole lines. */
  isVerbatim?: boolean;
  /** The script has `xargs` split what may be a file's content into words. */
  splitsContent?: boolean;
  /** The script passes the names of listed files to another command. */
  passesNames?: boolean;
  commandCount: number;
}

export interface AnalysisContext {
  environment: AnalysisEnv;
  state: AnalysisState;
  /** The working folder is undefined if it is not known yet, or if `isCwdLost` says that it never will be. */
  cwd?: string;
  isCwdLost?: boolean;
  /** These are the variables that the script has changed. An undefined value is analyzed after expansion. */
  variables: Record<string, string | undefined>;
  /**
   * The command is started by bmo's shell, another shell or a program. Only bmo's shell has its commands analyzed again
   * as they run.
   */
  startedBy: "bmo" | "shell" | "program";
  /** The command has been expanded, and is about to run. */
  running?: boolean;
  depth: number;
  input?(): Promise<StdinContent | undefined>;
  /** Analyzes a command that this one starts. */
  analyze(words: Word[], context: AnalysisContext): Promise<Analysis>;
}

export interface ShellCommand extends AnalysisContext {
  /** This is the program's usual name, even if it is started through a link. */
  name: string;
  args: Word[];
}

/** Hardening keeps a repository's settings from making a read-only command run programs or show secrets. */
export interface Hardening {
  env: Record<string, string>;
  /** These replace the command's arguments. */
  args?: string[];
  /** The variables alone are not enough. */
  needsArgs?: boolean;
  /** These effects of the command do not happen if it gets `args`. */
  prevented?: Effect[];
  /**
   * The hardening only leaves files out and switches no program off, so it also suits a command that is not read-only.
   */
  onlyExcludes?: boolean;
}

export interface Analysis {
  effects: Effect[];
  hardening?: Hardening;
  /** Predicts the command's output. It is called only if another command reads that output. */
  prints?(): Promise<StdinContent | undefined>;
}

/**
 * This is what an analyzer finds that one command does, apart from being run. See `Exec` for `namesItsWrites` and the
 * fields after it.
 */
export interface CommandEffects extends Analysis {
  readOnly: boolean;
  /** This says what the operands are, if more of them would not change what the command does. */
  operandKind?: "files" | "text";
  namesItsWrites?: boolean;
  blocked?: string;
  doubt?: string;
  spellings?: PartialArgv[];
}

export type Analyzer = (command: ShellCommand) => Promise<CommandEffects>;

/** This stands for words that are never seen. */
export const UNSEEN: Word = { text: "…", known: false, unresolved: "unseen" };
export const UNSEEN_FILES: Word = { ...UNSEEN, files: true };

export const toLiteral = (text: string): Word => ({ text, known: true });
export const isUnseen = (word: Word): boolean => !word.known && word.unresolved === "unseen";
export const isLater = (word: Word): boolean => !word.known && word.unresolved === "later";
/** Tells whether a word is one of the sampled names that `find` or `xargs` passes to a command. */
export const isSampledName = (word: Word): boolean =>
  word.known && word.unresolved === "unseen" && word.glob === undefined;
export const splitNames = (names: string): string[] => names.trim().split(/\s+/);

/** Builds a map from table rows whose keys name several commands each. */
export function indexByName<Row>(rows: Record<string, Row>): Map<string, Row> {
  return new Map(Object.entries(rows).flatMap(([names, row]) => splitNames(names).map((name) => [name, row] as const)));
}

/** Returns what the command reads on its standard input, and notes in the state if that may differ at exec. */
export async function resolveStdin(command: ShellCommand): Promise<StdinContent | undefined> {
  if (command.cwd === undefined || command.args.some(isLater)) command.state.isOpaque = true;
  return command.input?.();
}

/** Returns the effects of a command that is sure to get its hardened arguments. */
export function dropPreventedEffects({ effects, hardening }: Analysis): Effect[] {
  const prevented = new Set(hardening?.args && hardening.prevented);
  return effects.filter((effect) => !prevented.has(effect));
}

/** Marks the effects of a command that runs under another's approval. */
export function markInner(effects: Effect[]): Effect[] {
  return effects.map((effect) => (effect.kind === "exec" ? { ...effect, inner: true } : effect));
}

/**
 * Lists the spellings that `denied_commands` is held against. Sampled names are only some of those that a command may
 * get, so it is also spelt without them.
 */
export function listSpellings(words: Word[]): PartialArgv[] {
  return words.some(isSampledName)
    ? [toSpelling(words), toSpelling(words.filter((word) => !isSampledName(word)))]
    : [toSpelling(words)];
}

function toSpelling(words: Word[]): PartialArgv {
  return words.map((word) => {
    if (word.known) return word.text;
    if (word.files) return SOME_FILES;
    return word.unresolved === "later" ? "" : null;
  });
}

/** Analyzes a command that a program starts as a part of its own work. */
export async function analyzeInnerCommand(words: Word[], context: AnalysisContext): Promise<Effect[]> {
  return markInner((await context.analyze(words, { ...context, startedBy: "program" })).effects);
}
