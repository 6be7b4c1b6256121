import type { Function as FunctionNode, SyntaxNode } from "unbash";
import { codeOf } from "../../core/errors.ts";
import type { Ruling, ShellAction } from "../contract.ts";
import { abortable, systemError } from "../io/channel.ts";
import type { Descriptors } from "../io/descriptors.ts";
import { absolutePath, reasonOf } from "../io/files.ts";
import { SIGPIPE } from "../io/signals.ts";
import type { Limit, System } from "../io/system.ts";
import type { Printable } from "../syntax/print.ts";
import { toBuffer } from "../text/bytes.ts";
import { ArithmeticError, ShellError } from "./flow.ts";
import type { Host } from "./host.ts";
import type { Job } from "./jobs.ts";
import { DEFAULT_OPTIONS } from "./options.ts";
import type { Task } from "./task.ts";
import { Variables } from "./variables.ts";

const MAX_INDIRECTION = 1024;

/** The fields whose values a subshell starts with. */
const INHERITED: (keyof ShellState)[] = [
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
  "lastJob",
  "loopDepth",
  "pace",
  "history",
  "completions",
];

export interface ShellFunction {
  node: FunctionNode;
  /** The file that defined it. */
  source: string;
  attributes: string;
}

/** A running function, or a file being sourced. */
export interface Frame {
  name: string;
  source: string;
  calledAtLine: number;
  callerArguments: readonly string[];
  /** The options as they were at `local -`. */
  savedOptions?: ReadonlySet<string>;
}

/** Everything that belongs to one shell or subshell. There is no `fork`: a subshell is a copy of this. */
export class ShellState {
  readonly variables: Variables;
  readonly options: Set<string>;
  readonly functions: Map<string, ShellFunction>;
  readonly aliases: Map<string, string>;
  readonly hashed: Map<string, { path: string; hits: number }>;
  readonly limits: Map<string, Limit>;
  readonly disabledBuiltins: Set<string>;
  readonly frames: Frame[];

  /** `$0`, and where the script came from. */
  name = "";
  input: "string" | "file" | "stdin" = "string";
  positional: readonly string[] = [];
  /** The working folder with links resolved, and as `cd` was told it. */
  cwd = "";
  logicalCwd = "";
  directoryStack: readonly string[] = [];
  umask = 0o022;

  status = 0;
  pipeStatus: readonly number[] = [];
  /** The status of the latest command substitution in the current command. */
  substitutionStatus: number | undefined;
  lastArgument = "";
  line = 0;
  command: Printable | undefined;
  /** How far `getopts` has come inside a cluster such as `-abc`. */
  optionOffset = 0;
  randomSeed = Math.floor(Math.random() * 0x7fffffff);
  /** When `$SECONDS` was 0. */
  clockStart = Date.now();

  loopDepth = 0;
  subshellDepth = 0;
  /** `$BASH_SUBSHELL`. A stage of a pipeline that is a simple command counts only once its words are expanded. */
  subshellLevel = 0;
  isUncountedStage = false;
  /** The entries of `history`, and the arguments of `complete` for each name. */
  history: readonly string[] = [];
  completions: ReadonlyMap<string, string> = new Map();
  /** How many values are being evaluated or expanded because another one named them. */
  indirectionDepth = 0;
  /** How many `eval`s and substitutions enclose the command, plus one. `set -x` shows it. */
  traceDepth = 1;
  /** How many functions, `eval`s, sourced files and subshells enclose it. */
  nesting = 0;
  /** Above zero in a condition, where a failure does not count for `set -e` or the ERR trap. */
  conditionDepth = 0;
  /** The traps that are running, and `$?` as it was before the innermost one. */
  runningTraps: readonly string[] = [];
  statusBeforeTrap: number | undefined;
  /** The parent's traps, which a subshell lists until it sets one itself. */
  parentTraps: ReadonlyMap<string, string> | undefined;

  jobs: Job[] = [];
  /** The parent's jobs, which `$(jobs -p)` lists. */
  parentJobs: readonly Job[] = [];
  /** What `$!` names. */
  lastJob: Job | undefined;
  lastSubstitution: Job | undefined;
  /** What remains to be done about process substitutions when the current command ends. */
  readonly afterCommand: (() => void | Promise<void>)[] = [];
  /** The command that this subshell was made for, and the simple command that it will run last. */
  soleCommand: SyntaxNode | undefined;
  finalCommand: SyntaxNode | undefined;
  /** Counts commands, so that a busy shell lets others have a turn. Only a background job has a count of its own. */
  pace = { commands: 0 };

  constructor(
    readonly host: Host,
    readonly task: Task,
    readonly descriptors: Descriptors,
    parent?: ShellState,
  ) {
    this.variables = new Variables(this, parent?.variables);
    this.options = new Set(parent?.options ?? DEFAULT_OPTIONS);
    this.functions = new Map(parent?.functions);
    this.aliases = new Map(parent?.aliases);
    this.hashed = new Map(parent?.hashed);
    this.limits = new Map(parent?.limits);
    this.disabledBuiltins = new Set(parent?.disabledBuiltins);
    this.frames = parent?.frames.map((frame) => ({ ...frame })) ?? [];
  }

  fork(): ShellState {
    const child = new ShellState(this.host, this.host.newTask(), this.descriptors.copy(), this);
    for (const field of INHERITED) Object.assign(child, { [field]: this[field] });
    child.runningTraps = this.runningTraps.filter((name) => name !== "EXIT");
    child.subshellDepth++;
    child.subshellLevel++;
    child.nesting++;
    child.parentJobs = this.jobs.length > 0 ? this.jobs : this.parentJobs;
    child.parentTraps = this.parentTraps ?? new Map(this.task.traps);
    for (const [name, text] of this.task.traps) {
      if (text === "" || this.passesOnTrap(name)) child.task.traps.set(name, text);
    }
    return child;
  }

  /** Whether functions and subshells get this trap. */
  passesOnTrap(name: string): boolean {
    if (name === "ERR") return this.options.has("errtrace");
    return (name === "DEBUG" || name === "RETURN") && this.options.has("functrace");
  }

  get system(): System {
    return this.host.system;
  }

  /** Whether the locale takes text as UTF-8 and not as single bytes. */
  get utf8(): boolean {
    const { variables } = this;
    const locale = variables.text("LC_ALL") || variables.text("LC_CTYPE") || variables.text("LANG");
    return locale ? /utf-?8/i.test(locale) : process.platform === "win32";
  }

  get ifs(): string {
    return this.variables.text("IFS") ?? " \t\n";
  }

  /** The file whose commands are running. */
  get source(): string | undefined {
    return this.frames.at(-1)?.source ?? (this.input === "file" ? this.name : undefined);
  }

  async indirectly<T>(action: () => Promise<T>): Promise<T> {
    if (this.indirectionDepth >= MAX_INDIRECTION) throw new ArithmeticError("expression recursion level exceeded");
    this.indirectionDepth++;
    try {
      return await action();
    } finally {
      this.indirectionDepth--;
    }
  }

  path(name: string): string {
    return absolutePath(this.cwd, name);
  }

  /** Returns only if the action is allowed. */
  async ask(action: ShellAction): Promise<Ruling & { allowed: true }> {
    const { task } = this;
    task.assertAlive();
    if (!this.host.judge) return { allowed: true };
    const question = this.host.judge(action);
    task.question = question;
    const ruling = await abortable(question, task.signal).finally(() => {
      task.question = undefined;
    });
    task.assertAlive();
    if (!ruling.allowed) throw new Error("A refusal must end the script.");
    return ruling;
  }

  async print(bytes: string, fd = 1): Promise<void> {
    if (bytes === "") return;
    try {
      const channel = this.descriptors.get(fd);
      if (!channel) throw systemError("EBADF");
      await channel.write(toBuffer(bytes), this.task.signal);
    } catch (error) {
      if (codeOf(error) === "EPIPE") this.task.kill(SIGPIPE, true);
      this.task.assertAlive();
      if (fd === 1) throw new ShellError(`write error: ${reasonOf(error)}`);
    }
  }

  printLines(lines: readonly string[]): Promise<void> {
    return this.print(lines.map((line) => `${line}\n`).join(""));
  }

  warn(message: string): Promise<void> {
    return this.print(`${this.source ?? this.name}: ${this.line > 0 ? `line ${this.line}: ` : ""}${message}\n`, 2);
  }
}
