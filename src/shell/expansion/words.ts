// This is the way into expansion. It takes a word through each step in bash's order, and itself handles quotes, tildes,
// braces and array literals.
import { existsSync, readFileSync } from "node:fs";
import { homedir } from "node:os";
import type { HereDoc, Word } from "unbash";
import { toForwardSlashes } from "../io/files.ts";
import type { ArrayElement } from "../state/assignment.ts";
import { ShellError } from "../state/flow.ts";
import type { ShellState } from "../state/shell.ts";
import {
  flattenParts,
  getSegmentText,
  parseHereDocumentBody,
  parseSubscript,
  parseWord,
  type Segment,
  toSegments,
} from "../syntax/words.ts";
import { toBytes, truncateAtNul } from "../text/bytes.ts";
import { decodeEscapes } from "../text/quoting.ts";
import { expandAndEvaluate } from "./arithmetic.ts";
import {
  createPiece,
  type ExpansionContext,
  expandPathnames,
  joinPieces,
  splitFields,
  type WordPiece,
} from "./fields.ts";
import { expandParameter, expandSimpleParameter } from "./parameter.ts";
import { substituteCommand, substituteProcess } from "./substitution.ts";

const UNQUOTED: ExpansionContext = { quoting: "none" };
const ASSIGNED: ExpansionContext = { quoting: "none", isAssigned: true };
const DOUBLE_QUOTED: ExpansionContext = { quoting: "double" };
const DOCUMENT: ExpansionContext = { quoting: "document" };

const NEEDS_EXPANSION = /[\\~{*?[(]/;
/** `eval` and `let` take `name=(...)` as one word, which unbash leaves unparsed. */
const ARRAY_ARGUMENT = /^\w+\+?=\(/;
const LOOKS_ASSIGNED = /^[A-Za-z_]\w*(?:\[[^\]]*\])?\+?=/;

interface KeyedElement {
  key: Segment[];
  append: boolean;
  value: Segment[];
}

/** These are the positions of two fields in /etc/passwd. */
const [USER_NAME, USER_ID] = [0, 2];

const MAX_BRACE_WORDS = 1_000_000;
const MAX_BRACES = 1000;

/** Strings hold bytes, so a character from here up can stand for a quoted part or an expansion. */
const FIRST_MASK = 0x100;

/**
 * Does all expansions in bash's order: braces, then tildes, parameters, commands and arithmetic, splitting, and globs.
 */
export async function expandWords(
  shell: ShellState,
  words: readonly Word[],
  mayLookAssigned = true,
): Promise<string[]> {
  const results: string[] = [];
  for (const word of words) {
    if (!word.parts && !NEEDS_EXPANSION.test(word.text)) {
      results.push(word.text);
      continue;
    }
    if (ARRAY_ARGUMENT.test(word.text)) {
      results.push(await expandSubscript(shell, word.text));
      continue;
    }
    assertExtglob(shell, word);
    const whole = toSegments(word);
    for (const segments of shell.options.has("braceexpand") ? expandBraces(whole) : [whole]) {
      const pieces = await expandArgument(shell, segments, mayLookAssigned && segments === whole);
      for (const field of splitFields(shell, pieces)) {
        for (const path of expandPathnames(shell, field)) results.push(path);
      }
    }
  }
  return results;
}

/** In an argument such as `prefix=~/x`, tildes count as they do in an assignment. */
async function expandArgument(shell: ShellState, segments: Segment[], mayLookAssigned: boolean): Promise<WordPiece[]> {
  const first = getSegmentText(segments[0] ?? "");
  const name = mayLookAssigned && !shell.options.has("posix") ? LOOKS_ASSIGNED.exec(first)?.[0] : undefined;
  if (name === undefined || name.includes("\\")) return expandSegments(shell, segments, UNQUOTED);
  const value = await expandSegments(shell, [first.slice(name.length), ...segments.slice(1)], ASSIGNED);
  return [{ kind: "literal", text: name }, ...value];
}

/** Bash cannot even parse `!(x)` without the option, and taking it as plain text would name the wrong files. */
export function assertExtglob(shell: ShellState, word: Word): void {
  if (shell.options.has("extglob") || !word.parts?.some(({ type }) => type === "ExtendedGlob")) return;
  throw new ShellError(`syntax error: \`${word.text}' needs \`shopt -s extglob\``, "shell", 2);
}

export function expandPieces(shell: ShellState, word: Word): Promise<WordPiece[]> {
  return expandSegments(shell, toSegments(word), UNQUOTED);
}

/** Expands a word to one string, with no splitting and no globs. */
export async function expandString(shell: ShellState, word: Word): Promise<string> {
  return joinPieces(await expandPieces(shell, word));
}

export async function expandAssigned(shell: ShellState, segments: Segment[]): Promise<string> {
  return joinPieces(await expandSegments(shell, segments, ASSIGNED));
}

/** Expands a subscript to the key that it names in an associative array. */
export async function expandSubscript(shell: ShellState, subscript: string): Promise<string> {
  const segments = /[$`'"\\]/.test(subscript) ? parseSubscript(subscript) : undefined;
  return segments ? joinPieces(await expandSegments(shell, segments, UNQUOTED)) : subscript;
}

export async function expandHereDocument(shell: ShellState, { body, delimiter, operator }: HereDoc): Promise<string> {
  const whole = body.text === "" || body.text.endsWith("\n") ? body.text : `${body.text}\n`;
  const joined = delimiter?.quoted ? whole : whole.replace(/\\./gs, (pair) => (pair === "\\\n" ? "" : pair));
  const text = operator === "<<-" ? joined.replace(/(?<=^|\n)\t+/g, "") : joined;
  return delimiter?.quoted ? text : expandText(shell, text);
}

/** Expands text in which quotes are ordinary characters, such as a prompt. */
export async function expandText(shell: ShellState, text: string): Promise<string> {
  return joinPieces(await expandSegments(shell, toDocumentSegments(text), DOCUMENT));
}

function toDocumentSegments(text: string): Segment[] {
  const segments = /[$`]/.test(text) ? parseHereDocumentBody(text) : [text];
  if (!segments) throw new ShellError(`${text}: bad substitution`);
  return segments;
}

/**
 * Expands the text of arithmetic. Subscripts are left for the evaluation to expand, so that a key cannot be mistaken
 * for arithmetic.
 */
export async function expandArithmetic(shell: ShellState, source: string): Promise<string> {
  if (!/[$`"\\]/.test(source)) return source;
  let expanded = "";
  let depth = 0;
  for (const segment of toDocumentSegments(source)) {
    if (typeof segment !== "string") {
      expanded += depth > 0 ? segment.text : joinPieces(await expandPart(shell, segment, DOUBLE_QUOTED));
      continue;
    }
    expanded += segment.replace(/\\\n|["[\]]/g, (sign) => {
      depth += Number(sign === "[") - Number(sign === "]");
      return sign === "]" || (depth > 0 && sign !== "\\\n") ? sign : "";
    });
  }
  return expanded;
}

export async function expandSegments(
  shell: ShellState,
  segments: readonly Segment[],
  context: ExpansionContext,
): Promise<WordPiece[]> {
  const pieces: WordPiece[] = [];
  for (const [index, segment] of segments.entries()) {
    const added =
      typeof segment === "string"
        ? expandLiteral(shell, segment, context, index === 0, index === segments.length - 1)
        : await expandPart(shell, segment, context);
    for (const piece of added) pieces.push(piece);
  }
  return pieces;
}

function expandLiteral(
  shell: ShellState,
  source: string,
  context: ExpansionContext,
  isFirst: boolean,
  isLast: boolean,
): WordPiece[] {
  if (context.quoting !== "none") return [{ kind: "quoted", text: unescapeQuoted(source, context) }];
  const kind = context.isOperand ? "expanded" : "literal";
  if (!/[\\~]/.test(source)) return [{ kind, text: source }];

  const pieces: WordPiece[] = [];
  for (const { 0: token, index } of source.matchAll(/\\.?|~[^/:\\]*|[^\\~]+/gs)) {
    if (token === "\\\n") continue;
    const next = source[index + token.length];
    const startsPath = index === 0 ? isFirst : context.isAssigned && source[index - 1] === ":";
    const isTilde = token.startsWith("~") && startsPath && (next === undefined ? isLast : next !== "\\");
    const folder = isTilde ? resolveTilde(shell, token.slice(1)) : undefined;
    if (token.startsWith("\\")) pieces.push({ kind: "quoted", text: token.slice(-1) });
    else pieces.push(folder === undefined ? { kind, text: token } : { kind: "quoted", text: folder });
  }
  return pieces;
}

function unescapeQuoted(source: string, { quoting, isOperand }: ExpansionContext): string {
  if (quoting === "nested") return source.replace(/\\(?:\n|(.))/gs, "$1");
  if (isOperand) return source.replace(/\\(?:\n|([$`\\"}]))/g, "$1");
  return source.replace(quoting === "double" ? /\\(?:\n|([$`\\"]))/g : /\\(?:\n|([$`\\]))/g, "$1");
}

async function expandPart(
  shell: ShellState,
  part: Exclude<Segment, string>,
  context: ExpansionContext,
): Promise<WordPiece[]> {
  switch (part.type) {
    case "SingleQuoted":
      // In a here-document, unbash takes the quotes of `${name:-'word'}` as quotes. Bash does not.
      if (context.quoting !== "none") return expandSegments(shell, toDocumentSegments(part.text), context);
      return [{ kind: "quoted", text: part.text.slice(1, -1) }];
    case "AnsiCQuoted":
      return [{ kind: "quoted", text: truncateAtNul(decodeEscapes(part.text.slice(2, -1), "ansi", shell.utf8).text) }];
    case "DoubleQuoted":
    case "LocaleString": {
      const pieces = await expandSegments(shell, flattenParts(part.parts), {
        quoting: context.quoting === "none" ? "double" : "nested",
      });
      if (pieces.some(({ kind, text }) => text !== "" || kind === "break")) return pieces;
      return pieces.some(({ kind }) => kind === "nothing") ? [] : [{ kind: "quoted", text: "" }];
    }
    case "SimpleExpansion":
      return expandSimpleParameter(shell, part.text.slice(1).replaceAll("\\\n", ""), context);
    case "ParameterExpansion":
      return expandParameter(shell, part, context);
    case "CommandExpansion":
      return [createPiece(await substituteCommand(shell, part), context)];
    case "ArithmeticExpansion": {
      const source = part.text.startsWith("$[") ? part.text.slice(2, -1) : part.text.slice(3, -2);
      return [createPiece(String(await expandAndEvaluate(shell, source)), context)];
    }
    case "ProcessSubstitution":
      return [{ kind: "quoted", text: await substituteProcess(shell, part) }];
  }
}

/** Expands the words of `(...)`. For an associative array, words without `[key]=` alternate as keys and values. */
export async function expandArrayLiteral(
  shell: ShellState,
  words: readonly Word[],
  isAssociative: boolean,
): Promise<ArrayElement[]> {
  if (isAssociative && words[0] && !splitKeyed(words[0])) return expandPairs(shell, words);
  const elements: ArrayElement[] = [];
  for (const word of words) {
    const keyed = splitKeyed(word);
    if (keyed && (isAssociative || expandBraces(keyed.value).length === 1)) {
      const subscript = await expandWithoutTilde(shell, keyed.key);
      const value = await (isAssociative ? expandWithoutTilde : expandAssigned)(shell, keyed.value);
      elements.push({ subscript, append: keyed.append, value });
    } else {
      for (const value of await expandWords(shell, [word], false)) elements.push({ value });
    }
  }
  return elements;
}

/** A tilde counts only at the start of a word, where this puts an empty segment. */
async function expandWithoutTilde(shell: ShellState, segments: Segment[]): Promise<string> {
  return joinPieces(await expandSegments(shell, ["", ...segments], { quoting: "none" }));
}

async function expandPairs(shell: ShellState, words: readonly Word[]): Promise<ArrayElement[]> {
  const texts: string[] = [];
  for (const word of words) texts.push(await expandString(shell, word));
  return texts.flatMap((subscript, index) => (index % 2 === 0 ? [{ subscript, value: texts[index + 1] ?? "" }] : []));
}

/** Takes `[key]=value` apart. */
function splitKeyed(word: Word): KeyedElement | undefined {
  if (!word.text.startsWith("[")) return undefined;
  const segments = toSegments(word);
  let depth = 0;
  for (const [position, segment] of segments.entries()) {
    if (typeof segment !== "string") continue;
    for (const { 0: sign, index } of segment.matchAll(/\\.|[[\]]/gs)) {
      depth += Number(sign === "[") - Number(sign === "]");
      if (depth > 0) continue;
      const operator = /^\+?=/.exec(segment.slice(index + 1))?.[0];
      if (!operator) return undefined;
      const [opening, ...key] = [...segments.slice(0, position), segment.slice(0, index)];
      const value = [segment.slice(index + 1 + operator.length), ...segments.slice(position + 1)];
      return { key: [String(opening).slice(1), ...key], append: operator === "+=", value };
    }
  }
  return undefined;
}

/** Returns the folder that `~` followed by `prefix` stands for. */
function resolveTilde(shell: ShellState, prefix: string): string | undefined {
  if (prefix === "")
    return (
      shell.variables.getText("HOME") ??
      findHome(USER_ID, String(process.getuid?.())) ??
      toForwardSlashes(toBytes(homedir()))
    );
  if (prefix === "+") return shell.variables.getText("PWD");
  if (prefix === "-") return shell.variables.getText("OLDPWD");
  if (!/^[-+]?\d+$/.test(prefix)) return findHome(USER_NAME, prefix);
  const stack = shell.listDirectories();
  return (prefix.startsWith("-") ? stack.reverse() : stack)[Math.abs(Number(prefix))];
}

function findHome(field: number, user: string): string | undefined {
  return readAccounts("/etc/passwd").find((fields) => fields[field] === user)?.[5];
}

export function readAccounts(path: "/etc/passwd" | "/etc/group"): string[][] {
  const lines = existsSync(path) ? readFileSync(path, "latin1").split("\n") : [];
  return lines.filter((line) => line.includes(":")).map((line) => line.split(":"));
}

/** Writes the home folder at the start of a path as `~`. */
export function abbreviateHome(shell: ShellState, path: string): string {
  const home = shell.variables.getText("HOME") ?? "";
  return home.length > 1 && `${path}/`.startsWith(`${home}/`) ? `~${path.slice(home.length)}` : path;
}

/** Returns the words that a word's braces stand for. */
export function expandBraces(segments: Segment[]): Segment[][] {
  if (!segments.some((segment) => typeof segment === "string" && segment.includes("{"))) return [segments];
  const masks = segments.map((segment, index) =>
    typeof segment === "string" ? segment : String.fromCharCode(FIRST_MASK + index),
  );
  const masked = masks.join("");
  if (masked.split("{").length > MAX_BRACES) throw new ShellError(`a word has more than ${MAX_BRACES} braces`);
  const words = expandBraceText(masked);
  if (words[0] === masked) return [segments];

  // `$a{b,c}` names the variables ab and ac, so such a word must be read again.
  const mayJoin =
    masked.includes("$") ||
    words.some((word) => word.includes("''")) ||
    segments.some((segment) => typeof segment !== "string" && segment.type === "SimpleExpansion");
  return words.map((word) => {
    const parts = word.split(/([\u0100-\uffff])/).filter((part) => part !== "");
    const unmasked = parts.map((part) => segments[part.charCodeAt(0) - FIRST_MASK] ?? part);
    return (mayJoin && parseWord(unmasked.map(getSegmentText).join(""))) || unmasked;
  });
}

function expandBraceText(text: string): string[] {
  for (let open = 0; open < text.length; open++) {
    if (text[open] === "\\") open++;
    else if (text[open] === "{") {
      const group = parseBraceGroup(text, open);
      if (!group) continue;
      const tails = expandBraceText(text.slice(group.end));
      assertBraceLimit(group.items.length * tails.length);
      return group.items.flatMap((item) => tails.map((tail) => text.slice(0, open) + item + tail));
    }
  }
  return [text];
}

function parseBraceGroup(text: string, open: number): { items: string[]; end: number } | undefined {
  const cuts = [open];
  let depth = 0;
  for (let position = open + 1; position < text.length; position++) {
    const sign = text[position];
    if (sign === "\\") position++;
    if (sign === "{") depth++;
    if (sign === "," && depth === 0) cuts.push(position);
    if (sign !== "}") continue;
    if (depth > 0) {
      depth--;
    } else if (cuts.length > 1) {
      const alternatives = cuts.map((cut, index) => text.slice(cut + 1, cuts[index + 1] ?? position));
      return { items: alternatives.reduce(addExpanded, []), end: position + 1 };
    } else if (text.slice(open, position).includes("..") || (open === 0 && position === 1)) {
      const items = expandSequence(text.slice(open + 1, position));
      return items && { items, end: position + 1 };
    }
  }
  return undefined;
}

function addExpanded(items: string[], alternative: string): string[] {
  for (const item of expandBraceText(alternative)) assertBraceLimit(items.push(item));
  return items;
}

function expandSequence(text: string): string[] | undefined {
  const found = /^(?:([-+]?\d{1,19})\.\.([-+]?\d{1,19})|([a-z])\.\.([a-z]))(?:\.\.([-+]?\d+))?$/i.exec(text);
  if (!found) return undefined;
  const [, from, to = "", fromLetter = "", toLetter = "", step = "1"] = found;
  if (from === undefined) {
    const codes = buildRange(BigInt(fromLetter.charCodeAt(0)), BigInt(toLetter.charCodeAt(0)), BigInt(step));
    // The backslash between Z and a is taken for a quote, and leaves an empty word.
    return codes.map((code) => String.fromCharCode(Number(code)).replace("\\", "''"));
  }
  const width = /^-?0\d/.test(from) || /^-?0\d/.test(to) ? Math.max(from.length, to.length) : 0;
  const pad = (value: bigint): string =>
    value < 0n ? `-${String(-value).padStart(width - 1, "0")}` : String(value).padStart(width, "0");
  return buildRange(BigInt(from), BigInt(to), BigInt(step)).map(pad);
}

function buildRange(from: bigint, to: bigint, given: bigint): bigint[] {
  const stride = (given < 0n ? -given : given) || 1n;
  const step = from <= to ? stride : -stride;
  const length = Number((to - from) / step) + 1;
  assertBraceLimit(length);
  return Array.from({ length }, (_, index) => from + BigInt(index) * step);
}

function assertBraceLimit(words: number): void {
  if (words > MAX_BRACE_WORDS) throw new ShellError(`brace expansion makes more than ${MAX_BRACE_WORDS} words`);
}
