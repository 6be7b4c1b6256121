// This file reads a script without running it, and lists the commands and redirections that it would run, as far as its
// text tells.
import { resolve } from "node:path";
import {
  type AndOr,
  type Assignment,
  type Command,
  forEachChild,
  type HereDoc,
  type Pipeline,
  type Redirection,
  type SyntaxNode,
  type Word,
  type WordPart,
} from "unbash";
import { parseScript } from "./syntax/validate.ts";

export interface CommandStep {
  kind: "command";
  words: OutlineWord[];
  /**
   * The folder is undefined where the text does not tell. What `eval`, `source` or an unknown command might do is left
   * aside.
   */
  cwd?: string;
  /** These variables may have been changed for the command. Each has its value as far as the text tells. */
  variables: Record<string, string | undefined>;
  /** The standard input is a here-document, a file, or all that another command prints. */
  input?: { text: string } | { file: OutlineWord } | { from: CommandStep };
}

export interface RedirectionStep {
  kind: "read" | "write";
  target: OutlineWord;
  truncates?: boolean;
  cwd?: string;
}

export interface Outline {
  /** The steps are every command and redirection, in the order written. */
  steps: (CommandStep | RedirectionStep)[];
  /**
   * A plain script's steps are all that any POSIX shell would do: it sets and evaluates no variables, and uses no
   * bashisms.
   */
  plain: boolean;
  /** This says that the script evaluates what a variable holds, which can run commands that its text does not show. */
  evaluates: boolean;
  /** These are the functions that the script defines. */
  functions: string[];
}

interface OutlineOptions {
  cwd?: string;
  home?: string;
  path?: string;
  /** These are `$0`, `$1` and so on. */
  parameters?: string[];
  /** Says whether the steps are to report this variable. */
  reports(name: string): boolean;
}

const PLAIN_NODES = new Set(
  `Script Statement CompoundList AndOr Pipeline Negation Command Subshell BraceGroup Redirected If Elif Word Literal
  Glob SingleQuoted DoubleQuoted SimpleExpansion CommandExpansion Assignment Redirect FileDescriptor`.split(/\s+/),
);
const CHANGES_DIRECTORY = /^((command|builtin) (-\S+ )*)*(cd|pushd|popd)( |$)/;

/** This is what a subshell gets a copy of. */
interface OutlineState {
  cwd?: string;
  variables: CommandStep["variables"];
}

/** This is a word of a command, as far as the script's text tells. */
export interface OutlineWord {
  /** The text is the word's value if that is known, and otherwise its source. */
  text: string;
  known: boolean;
  /** If the word holds unquoted wildcards, this is the word as a pattern, with all else escaped. */
  glob?: string;
  /** These are the words that an unknown one becomes if its variables have the values last given to them. */
  guess?: string[];
}

interface KnownVariables {
  /** The home folder is undefined if the script may have changed it. */
  home?: string;
  likely: ReadonlyMap<string, string[]>;
}

/** A piece is text that the word's neighbouring pieces are joined to. */
interface OutlinePiece {
  text: string;
  glob?: boolean;
  guessed?: boolean;
}

const MAX_ALTERNATIVES = 256;
/** This stands between the words of a guess. No argument can hold it. */
const WORD_BREAK = "\0";

/** Reads what a script would do from its text. Throws `ShellSyntaxError` for a script that is not valid. */
export function outlineScript(script: string, options: OutlineOptions): Outline {
  // A bare HOME may be an assignment, an argument of `read` or a loop's variable.
  const home = /(?<!\$\{?|\w)HOME\b/.test(script) ? undefined : options.home;
  const builder = new OutlineBuilder({ ...options, home });
  builder.visit(parseScript(script), { cwd: options.cwd, variables: {} });
  return {
    steps: builder.steps,
    plain: builder.plain,
    evaluates: builder.evaluates,
    functions: [...builder.functions.keys()],
  };
}

/** Walks a syntax tree in the order written, and gathers its steps. */
class OutlineBuilder implements KnownVariables {
  readonly steps: Outline["steps"] = [];
  readonly likely = new Map<string, string[]>();
  readonly home: string | undefined;
  plain = true;
  evaluates = false;
  private readonly reports: OutlineOptions["reports"];
  /** This maps each function to whether calling it may change the folder. */
  readonly functions = new Map<string, boolean>();

  constructor({ home, path, parameters = [], reports }: OutlineOptions) {
    this.reports = reports;
    this.home = home;
    if (path !== undefined) this.likely.set("PATH", [path]);
    for (const [index, value] of parameters.entries()) this.likely.set(String(index), [value]);
    if (parameters.length > 1) this.likely.set("@", parameters.slice(1)).set("*", parameters.slice(1));
  }

  visit(node: SyntaxNode, state: OutlineState): void {
    if (!PLAIN_NODES.has(node.type)) this.plain = false;
    this.evaluates ||= isEvaluation(node);
    const children = (within: OutlineState): void => forEachChild(node, (child) => this.visit(child, within));
    switch (node.type) {
      case "Command":
        this.visitCommand(node, state);
        break;
      case "Pipeline":
        this.visitPipeline(node, state);
        break;
      case "AndOr":
        this.visitAndOr(node, state);
        break;
      case "Redirected":
        for (const redirection of node.redirects) this.visitRedirection(redirection, state);
        this.visit(node.command, state);
        break;
      case "Statement":
        children(node.background ? { ...state } : state);
        break;
      case "Subshell":
      case "CommandExpansion":
      case "ProcessSubstitution":
      case "ArithmeticCommandExpansion":
        children({ ...state });
        break;
      case "Function":
        this.functions.set(node.name.value, this.canChangeDirectory(node.body));
        this.visit(node.body, { ...state, cwd: undefined });
        break;
      case "If":
      case "Case":
      case "For":
      case "While":
      case "ArithmeticFor":
        this.visitBranches(node, state);
        break;
      default:
        children(state);
    }
  }

  /** Visits parts that run any number of times, after which only what they leave alone is still known. */
  private visitBranches(node: SyntaxNode, state: OutlineState): void {
    if (this.canChangeDirectory(node)) state.cwd = undefined;
    const [first] = node.type === "For" && node.wordlist?.[0] ? readWord(node.wordlist[0], this) : [];
    if (node.type === "For") this.recordVariable(state, node.name.value, undefined);
    if (node.type === "For" && first?.known) this.likely.set(node.name.value, [first.text]);
    forEachChild(node, (child) => {
      const branch = { ...state };
      this.visit(child, branch);
      mergeBranch(state, branch);
    });
  }

  private canChangeDirectory(node: SyntaxNode): boolean {
    if (node.type === "Subshell" || node.type === "CommandExpansion") return false;
    let found = false;
    if (node.type === "Command" && node.name) {
      const words = [node.name, ...node.args].flatMap((word) => (word.type === "Word" ? readWord(word, this) : []));
      found =
        CHANGES_DIRECTORY.test(words.map(({ text }) => text).join(" ")) || this.functions.get(node.name.value) === true;
    }
    forEachChild(node, (child) => {
      found ||= this.canChangeDirectory(child);
    });
    return found;
  }

  /** A `cd` is taken to succeed. Any other command may fail, and so skip what `&&` joins to it. */
  private visitAndOr({ commands, operators }: AndOr, state: OutlineState): void {
    const branch = { ...state };
    for (const [index, command] of commands.entries()) {
      if (operators[index - 1] === "||") mergeBranch(branch, state);
      this.visit(command, branch);
      if (index === 0) Object.assign(state, branch);
      else mergeBranch(state, branch);
      if (operators[index - 1] === "||") mergeBranch(branch, state);
    }
  }

  private visitPipeline({ commands, operators, prefixes }: Pipeline, state: OutlineState): void {
    let from: CommandStep | undefined;
    if (prefixes.some((prefix) => prefix.type === "Time") || operators.includes("|&")) this.plain = false;
    for (const [index, command] of commands.entries()) {
      const own = commands.length > 1 ? { ...state } : state;
      if (command.type !== "Command") {
        this.visit(command, own);
        from = undefined;
        continue;
      }
      const step = this.visitCommand(command, own, from);
      from = operators[index] === "|" && command.redirects.every(isOutputUntouched) ? step : undefined;
    }
  }

  private visitCommand(node: Command, state: OutlineState, from?: CommandStep): CommandStep | undefined {
    if (state.cwd === undefined) this.likely.delete("PWD");
    else this.likely.set("PWD", [state.cwd]);
    const given = [...(node.name ? [node.name] : []), ...node.args];
    const assignments = node.prefix.filter((part) => part.type === "Assignment");
    for (const part of [...assignments, ...given]) this.visit(part, state);
    const words = given.flatMap((part) =>
      part.type === "Word" ? readWord(part, this) : [this.readAssignmentWord(part)],
    );
    let input: CommandStep["input"] = from && { from };
    for (const redirection of node.redirects) {
      this.visitRedirection(redirection, state);
      if (isInput(redirection)) input = this.findInput(redirection);
    }
    const [name] = words;
    if (!name) {
      for (const assignment of assignments) this.assign(assignment, state, false);
      return undefined;
    }
    const own = { ...state };
    for (const assignment of assignments) this.recordVariable(own, assignment.name, this.guessValue(assignment));
    if (assignments.some((assignment) => assignment.index)) this.plain = false;
    const step: CommandStep = { kind: "command", words, ...own, input };
    this.steps.push(step);
    for (const part of node.args) if (part.type === "Assignment") this.assign(part, state, name.text === "export");
    const isSimple = !this.functions.has(name.text) && node.redirects.every(isInfallible);
    if (this.canChangeDirectory(node)) state.cwd = isSimple ? findCdTarget(words, own) : undefined;
    return step;
  }

  private guessValue({ value, append, index }: Assignment): string | undefined {
    if (value.type !== "Word" || append || index) return undefined;
    const [word, ...others] = readWord(value, this);
    if (!word || others.length > 0) return undefined;
    return word.known ? word.text : word.guess?.join(" ");
  }

  private readAssignmentWord(assignment: Assignment): OutlineWord {
    const value = assignment.text.includes("$") ? undefined : this.guessValue(assignment);
    if (value === undefined) return { text: assignment.text, known: false };
    return { text: `${assignment.name}=${value}`, known: true };
  }

  private assign(assignment: Assignment, state: OutlineState, exported: boolean): void {
    const value = this.guessValue(assignment);
    this.plain = false;
    this.recordVariable(state, assignment.name, exported ? value : undefined);
    if (value === undefined) this.likely.delete(assignment.name);
    else this.likely.set(assignment.name, [value]);
  }

  private recordVariable(state: OutlineState, name: string, value: string | undefined): void {
    if (this.reports(name)) state.variables = { ...state.variables, [name]: value };
  }

  private visitRedirection(node: Redirection, state: OutlineState): void {
    this.visit(node, state);
    if (node.type !== "Redirect" || !node.target) return;
    const { operator } = node;
    // To dash `&>` ends a command, and a file that is open for reading can be written through /dev/fd.
    if (operator.startsWith("&") || operator === "<&" || (operator === "<" && !isInput(node))) this.plain = false;
    if (operator === ">&" && !/^[12]$/.test(node.target.text)) this.plain = false;
    if (operator === "<&" || (operator === ">&" && /^(\d+-?|-)$/.test(node.target.value))) return;
    if (node.target.parts?.[0]?.type === "ProcessSubstitution") return;
    for (const target of readWord(node.target, this)) {
      if (operator.includes("<")) this.steps.push({ kind: "read", target, cwd: state.cwd });
      const truncates = !/>>|<>/.test(operator);
      if (operator.includes(">")) this.steps.push({ kind: "write", target, truncates, cwd: state.cwd });
    }
  }

  private findInput(node: Redirection): CommandStep["input"] {
    if (node.type === "HereDoc") return readHereDocument(node);
    const [word] = node.target ? readWord(node.target, this) : [];
    if (!word?.known || node.operator === "<&") return undefined;
    return node.type === "HereString" ? { text: `${word.text}\n` } : { file: word };
  }
}

function isEvaluation(node: SyntaxNode): boolean {
  if (node.type === "Assignment") return node.index !== undefined || node.value.type === "ArrayValue";
  if (node.type === "Default") return node.operator.endsWith("=");
  if (node.type === "ParameterExpansion") return node.index !== undefined || node.prefix === "!";
  if (node.type === "TestBinary" || node.type === "TestUnary") return /^-(v|eq|ne|[lg][te])$/.test(node.operator);
  return /^(Arithmetic|Slice|Transform|FileDescriptorVariable)/.test(node.type);
}

/** Keeps in `state` what holds whether or not the branch was taken. */
function mergeBranch(state: OutlineState, branch: OutlineState): void {
  if (state.cwd !== branch.cwd) state.cwd = undefined;
  if (state.variables === branch.variables) return;
  const changed = Object.entries(branch.variables).filter(
    ([name, value]) => !(name in state.variables) || state.variables[name] !== value,
  );
  state.variables = { ...state.variables, ...Object.fromEntries(changed.map(([name]) => [name, undefined])) };
}

function findCdTarget([name, ...args]: OutlineWord[], { cwd, variables }: OutlineState): string | undefined {
  const [target, ...others] = args[0]?.text === "--" ? args.slice(1) : args;
  if (name?.text !== "cd" || !target?.known || target.glob || others.length > 0) return undefined;
  if (target.text.startsWith("-") || "CDPATH" in variables) return undefined;
  return target.text.startsWith("/") ? resolve(target.text) : cwd && resolve(cwd, target.text);
}

function isInput({ descriptor, operator }: Redirection): boolean {
  return descriptor ? descriptor.type === "FileDescriptor" && descriptor.value === 0 : operator.startsWith("<");
}

function isOutputUntouched(node: Redirection): boolean {
  if (isInput(node)) return true;
  const isErrors = node.descriptor?.type === "FileDescriptor" && node.descriptor.value === 2;
  return isErrors && node.type === "Redirect" && node.target?.text === "/dev/null";
}

/**
 * Reads a here-document's text. Each expansion in it becomes `${_}`, whose value no shell that reads the text could
 * foresee.
 */
function readHereDocument({ body, delimiter, operator }: HereDoc): { text: string } {
  const unescaped = (text: string): string => text.replace(/\\([$`\\])|\\\n/g, "$1");
  const expanded = body.parts?.map((part) => (part.type === "Literal" ? unescaped(part.text) : "${_}")).join("");
  const text = delimiter?.quoted ? body.text : (expanded ?? unescaped(body.text));
  return { text: operator === "<<-" ? text.replace(/^\t+/gm, "") : text };
}

function isInfallible(node: Redirection): boolean {
  return node.type === "Redirect" && /^(&?>>?\/dev\/null|>&[12])$/.test(node.operator + node.target?.text);
}

/** Returns the words that one word of the source becomes, after braces, tilde and quotes. */
function readWord(word: Word, variables: KnownVariables): OutlineWord[] {
  const unknown = { text: word.text, known: false };
  const parts = word.parts ?? [{ type: "Literal", text: word.text, value: word.value, pos: word.pos, end: word.end }];
  let alternatives: OutlinePiece[][] = [[]];
  for (const part of parts) {
    const choices = readAlternatives(part, variables, false);
    if (!choices || alternatives.length * choices.length > MAX_ALTERNATIVES) return [unknown];
    alternatives = alternatives.flatMap((pieces) => choices.map((choice) => [...pieces, choice]));
  }
  const words = alternatives.map(joinPieces);
  if (/^(~|\{(.*,)?~|\w+=~)/s.test(word.text)) {
    const { home } = variables;
    if (home === undefined || words.some(({ text }) => /^(\w+=)?~[^/]/.test(text))) return [unknown];
    for (const each of words) expandTilde(each, home);
  }
  if (!alternatives.flat().some((piece) => piece.guessed)) return words;
  return [{ ...unknown, guess: words.flatMap(({ text }) => text.split(WORD_BREAK)) }];
}

function expandTilde(word: OutlineWord, home: string): void {
  const tilde = /(?<=^(\w+=)?)~/;
  word.text = word.text.replace(tilde, () => home);
  if (word.glob) word.glob = word.glob.replace(tilde, () => escapeGlob(home));
}

function escapeGlob(text: string): string {
  return text.replace(/[\\*?[\]{}!]/g, "\\$&");
}

function joinPieces(pieces: OutlinePiece[]): OutlineWord {
  const text = pieces.map((piece) => piece.text).join("");
  if (!pieces.some((piece) => piece.glob)) return { text, known: true };
  return {
    text,
    known: true,
    glob: pieces.map((piece) => (piece.glob ? piece.text : escapeGlob(piece.text))).join(""),
  };
}

function readAlternatives(part: WordPart, variables: KnownVariables, quoted: boolean): OutlinePiece[] | undefined {
  switch (part.type) {
    case "Literal":
    case "SingleQuoted":
      return [{ text: part.value }];
    case "AnsiCQuoted":
      return [{ text: part.value.replace(/\0.*/s, "") }];
    case "Glob":
      return /["'$`]|\[[:=.]/.test(part.text) ? undefined : [{ text: part.text, glob: true }];
    case "DoubleQuoted":
    case "LocaleString":
      return readQuoted(part.parts, variables);
    case "BraceExpansion":
      if (!/^\{[^{}"'\\$`]*,[^{}"'\\$`]*\}$/.test(part.text)) return undefined;
      return part.text
        .slice(1, -1)
        .split(",")
        .map((text) => ({ text, glob: /[*?[]/.test(text) }));
    case "SimpleExpansion":
      return readVariable(part.text.slice(1), variables, quoted);
    case "ParameterExpansion":
      if (part.prefix || part.index || (part.operation && !/^\$\{\w+:?[?-]/.test(part.text))) return undefined;
      return readVariable(part.parameter, variables, quoted);
    default:
      return undefined;
  }
}

function readQuoted(parts: readonly WordPart[], variables: KnownVariables): OutlinePiece[] | undefined {
  const pieces = parts.map((part) => readAlternatives(part, variables, true)?.[0]);
  if (!pieces.every((piece) => piece !== undefined)) return undefined;
  return [{ text: pieces.map((piece) => piece.text).join(""), guessed: pieces.some((piece) => piece.guessed) }];
}

function readVariable(name: string, { home, likely }: KnownVariables, quoted: boolean): OutlinePiece[] | undefined {
  if (name === "HOME" && home !== undefined && (quoted || !/[\s*?[]/.test(home))) return [{ text: home }];
  const text = likely.get(name)?.join(WORD_BREAK);
  if (text === undefined) return undefined;
  return [{ text: quoted ? text : text.trim().replace(/\s+/g, WORD_BREAK), guessed: true }];
}
