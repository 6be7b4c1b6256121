// This file holds `ShellState`, which every part of the interpreter is handed, and the options of `set` and `shopt`.
import type { Function as FunctionNode, SyntaxNode } from "unbash";
import { getErrorCode } from "../../core/errors.ts";
import type { Ruling, ShellAction } from "../contract.ts";
import { describeSystemError, toAbsolutePath } from "../io/files.ts";
import {
  abortable,
  createSystemError,
  type DescriptorTable,
  type ResourceLimit,
  SIGPIPE,
  type System,
} from "../io/system.ts";
import type { Printable } from "../syntax/print.ts";
import { getLineNumber } from "../syntax/reader.ts";
import { toBuffer } from "../text/bytes.ts";
import { ArithmeticError, ShellError } from "./flow.ts";
import type { ScriptHost, ShellJob, VirtualProcess } from "./processes.ts";
import { VariableTable } from "./variables.ts";

const MAX_INDIRECTION = 1024;

/** A subshell starts with its parent's values of these fields. */
const INHERITED_FIELDS: (keyof ShellState)[] = [
  "name",
  "input",
  "positional",
  "cwd",
  "logicalCwd",
  "directoryStack",
  "umask",
  "status",
  "pipeStatus",
  "lastArgument",
  "line",
  "command",
  "optionOffset",
  "clockStart",
  "subshellDepth",
  "subshellLevel",
  "traceDepth",
  "nesting",
  "conditionDepth",
  "feedsHead",
  "lastJob",
  "loopDepth",
  "yieldCounter",
  "history",
  "completions",
];

export interface ShellFunction {
  node: FunctionNode;
  /** This is the file that defined the function. */
  source: string;
  attributes: string;
}

/** A frame is a running function, or a file being sourced. */
export interface CallFrame {
  name: string;
  source: string;
  calledAtLine: number;
  callerArguments: readonly string[];
  /** These are the options as they were at `local -`. */
  savedOptions?: ReadonlySet<string>;
}

const splitNames = (names: string): string[] => names.trim().split(/\s+/);

/** The letters are in the order in which `$-` shows them. */
export const OPTION_LETTERS: Record<string, string> = {
  a: "allexport",
  b: "notify",
  e: "errexit",
  f: "noglob",
  h: "hashall",
  k: "keyword",
  m: "monitor",
  n: "noexec",
  p: "privileged",
  t: "onecmd",
  u: "nounset",
  v: "verbose",
  x: "xtrace",
  B: "braceexpand",
  C: "noclobber",
  E: "errtrace",
  H: "histexpand",
  P: "physical",
  T: "functrace",
};

export const SET_OPTIONS: string[] = [
  ...Object.values(OPTION_LETTERS),
  ...splitNames("emacs history ignoreeof interactive-comments nolog pipefail posix vi"),
].sort();

export const SHOPT_OPTIONS: string[] = splitNames(`
  autocd assoc_expand_once cdable_vars cdspell checkhash checkjobs checkwinsize cmdhist compat31 compat32 compat40
  compat41 compat42 compat43 compat44 complete_fullquote direxpand dirspell dotglob execfail expand_aliases extdebug
  extglob extquote failglob force_fignore globasciiranges globskipdots globstar gnu_errfmt histappend histreedit
  histverify hostcomplete huponexit inherit_errexit interactive_comments lastpipe lithist localvar_inherit
  localvar_unset login_shell mailwarn no_empty_cmd_completion nocaseglob nocasematch noexpand_translation nullglob
  patsub_replacement progcomp progcomp_alias promptvars restricted_shell shift_verbose sourcepath varredir_close
  xpg_echo`);

const DEFAULT_OPTIONS: string[] = splitNames(`
  braceexpand hashall interactive-comments checkwinsize cmdhist complete_fullquote extquote force_fignore
  globasciiranges globskipdots hostcomplete interactive_comments patsub_replacement progcomp promptvars sourcepath`);

/** This is everything that belongs to one shell or subshell. No real process is forked: a subshell is a copy. */
export class ShellState {
  readonly variables: VariableTable;
  readonly options: Set<string>;
  readonly functions: Map<string, ShellFunction>;
  readonly aliases: Map<string, string>;
  readonly hashed: Map<string, { path: string; hits: number }>;
  readonly limits: Map<string, ResourceLimit>;
  readonly disabledBuiltins: Set<string>;
  readonly frames: CallFrame[];

  /** `name` is `$0`, and `input` says where the script came from. */
  name = "";
  input: "string" | "file" | "stdin" = "string";
  positional: readonly string[] = [];
  /** `cwd` is the working folder with links resolved, and `logicalCwd` is that folder as `cd` was told it. */
  cwd = "";
  logicalCwd = "";
  directoryStack: readonly string[] = [];
  umask = 0o022;

  status = 0;
  pipeStatus: readonly number[] = [];
  /** This is the status of the latest command substitution in the current command. */
  substitutionStatus: number | undefined;
  lastArgument = "";
  line = 0;
  command: Printable | undefined;
  /** This is how far `getopts` has come inside a cluster such as `-abc`. */
  optionOffset = 0;
  randomSeed = Math.floor(Math.random() * 0x7fffffff);
  /** This is when `$SECONDS` was 0. */
  clockStart = Date.now();

  loopDepth = 0;
  subshellDepth = 0;
  /**
   * This is `$BASH_SUBSHELL`. A stage of a pipeline that is a simple command counts only once its words are expanded.
   */
  subshellLevel = 0;
  isUncountedStage = false;
  /** `history` holds the entries of that builtin, and `completions` the arguments of `complete` for each name. */
  history: readonly string[] = [];
  completions: ReadonlyMap<string, string> = new Map();
  /** This counts the values that are being evaluated or expanded because another one named them. */
  indirectionDepth = 0;
  /** This counts the `eval`s and substitutions that enclose the command, plus one. `set -x` shows it. */
  traceDepth = 1;
  /** This counts the functions, `eval`s, sourced files and subshells that enclose the command. */
  nesting = 0;
  /** This is above zero in a condition, where a failure does not count for `set -e` or the ERR trap. */
  conditionDepth = 0;
  /** A later stage of the pipeline is `head`, which may close the pipe early. */
  feedsHead = false;
  /** These traps are running. `statusBeforeTrap` is `$?` as it was before the innermost one. */
  runningTraps: readonly string[] = [];
  statusBeforeTrap: number | undefined;
  /** These are the parent's traps, which a subshell lists until it sets one itself. */
  parentTraps: ReadonlyMap<string, string> | undefined;

  jobs: ShellJob[] = [];
  /** These are the parent's jobs, which `$(jobs -p)` lists. */
  parentJobs: readonly ShellJob[] = [];
  /** This is the job that `$!` names. */
  lastJob: ShellJob | undefined;
  lastSubstitution: ShellJob | undefined;
  /** These callbacks clear up process substitutions when the current command ends. */
  readonly afterCommand: (() => void | Promise<void>)[] = [];
  /** `soleCommand` is the command that this subshell was made for, and `finalCommand` the one that it will run last. */
  soleCommand: SyntaxNode | undefined;
  finalCommand: SyntaxNode | undefined;
  /**
   * This counts commands, so that a busy shell lets others have a turn. Only a background job has a count of its own.
   */
  yieldCounter = { commands: 0 };

  constructor(
    readonly host: ScriptHost,
    readonly task: VirtualProcess,
    readonly descriptors: DescriptorTable,
    parent?: ShellState,
  ) {
    this.variables = new VariableTable(this, parent?.variables);
    this.options = new Set(parent?.options ?? DEFAULT_OPTIONS);
    this.functions = new Map(parent?.functions);
    this.aliases = new Map(parent?.aliases);
    this.hashed = new Map(parent?.hashed);
    this.limits = new Map(parent?.limits);
    this.disabledBuiltins = new Set(parent?.disabledBuiltins);
    this.frames = parent?.frames.map((frame) => ({ ...frame })) ?? [];
  }

  fork(): ShellState {
    const child = new ShellState(this.host, this.host.createProcess(), this.descriptors.copy(), this);
    for (const field of INHERITED_FIELDS) Object.assign(child, { [field]: this[field] });
    child.runningTraps = this.runningTraps.filter((name) => name !== "EXIT");
    child.subshellDepth++;
    child.subshellLevel++;
    child.nesting++;
    child.parentJobs = this.jobs.length > 0 ? this.jobs : this.parentJobs;
    child.parentTraps = this.parentTraps ?? new Map(this.task.traps);
    for (const [name, text] of this.task.traps) {
      if (text === "" || this.isTrapInherited(name)) child.task.traps.set(name, text);
    }
    return child;
  }

  /** Says whether functions and subshells get this trap. */
  isTrapInherited(name: string): boolean {
    if (name === "ERR") return this.options.has("errtrace");
    return (name === "DEBUG" || name === "RETURN") && this.options.has("functrace");
  }

  get system(): System {
    return this.host.system;
  }

  /** Says whether the locale takes text as UTF-8 and not as single bytes. */
  get utf8(): boolean {
    const { variables } = this;
    const locale = variables.getText("LC_ALL") || variables.getText("LC_CTYPE") || variables.getText("LANG");
    return locale ? /utf-?8/i.test(locale) : process.platform === "win32";
  }

  get ifs(): string {
    return this.variables.getText("IFS") ?? " \t\n";
  }

  /** This is the file whose commands are running. */
  get source(): string | undefined {
    return this.frames.at(-1)?.source ?? (this.input === "file" ? this.name : undefined);
  }

  async withIndirection<T>(action: () => Promise<T>): Promise<T> {
    if (this.indirectionDepth >= MAX_INDIRECTION) throw new ArithmeticError("expression recursion level exceeded");
    this.indirectionDepth++;
    try {
      return await action();
    } finally {
      this.indirectionDepth--;
    }
  }

  /** Lists the whole directory stack, with the working folder on top. */
  listDirectories(): string[] {
    return [this.logicalCwd, ...this.directoryStack];
  }

  /** Sets `$LINENO` to the line of a node, if it has one. */
  setLineFrom(node: SyntaxNode): void {
    this.line = getLineNumber(node) ?? this.line;
  }

  resolvePath(name: string): string {
    return toAbsolutePath(this.cwd, name);
  }

  /** Asks the judge about an action, and returns only if it is allowed. */
  async authorize(action: ShellAction): Promise<Ruling & { allowed: true }> {
    const { task } = this;
    task.assertAlive();
    if (!this.host.judge) return { allowed: true };
    const pendingRuling = this.host.judge(action);
    task.pendingRuling = pendingRuling;
    const ruling = await abortable(pendingRuling, task.signal).finally(() => {
      task.pendingRuling = undefined;
    });
    task.assertAlive();
    if (!ruling.allowed) throw new Error("A refusal must end the script.");
    return ruling;
  }

  async print(bytes: string, fd = 1): Promise<void> {
    if (bytes === "") return;
    try {
      const channel = this.descriptors.get(fd);
      if (!channel) throw createSystemError("EBADF");
      await channel.write(toBuffer(bytes), this.task.signal);
    } catch (error) {
      if (getErrorCode(error) === "EPIPE") this.task.kill(SIGPIPE, true);
      this.task.assertAlive();
      if (fd === 1) throw new ShellError(`write error: ${describeSystemError(error)}`);
    }
  }

  printLines(lines: readonly string[]): Promise<void> {
    return this.print(lines.map((line) => `${line}\n`).join(""));
  }

  warn(message: string): Promise<void> {
    return this.print(`${this.source ?? this.name}: ${this.line > 0 ? `line ${this.line}: ` : ""}${message}\n`, 2);
  }
}

/**
 * Returns why an option cannot be turned on, if it cannot. Options that only matter at a terminal can, and do nothing.
 */
export function findOptionRefusal(option: string): string | undefined {
  if (option === "monitor") return "job control (`set -m`) is not supported by bmo's shell";
  const refused = /^(compat\d+|restricted_shell)$/.test(option);
  return refused ? `the option \`${option}\` is not supported by bmo's shell` : undefined;
}

export function setOption(options: Set<string>, option: string, on: boolean): void {
  if (options.has(option) === on) return;
  if (on) options.add(option);
  else options.delete(option);
  if (on && (option === "vi" || option === "emacs")) options.delete(option === "vi" ? "emacs" : "vi");
  if (option === "posix") setOption(options, "expand_aliases", on);
  if (option === "extdebug") for (const implied of ["errtrace", "functrace"]) setOption(options, implied, on);
  if (option === "posix" && on) options.add("inherit_errexit");
}
