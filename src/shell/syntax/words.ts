// This file cuts words into segments for expansion, and parses the text that a script builds at run time: words,
// subscripts, arrays and variable names.
import type { Assignment, Command, Statement, TestExpression, Word, WordPart } from "unbash";
import { parseSource } from "./reader.ts";
import { findUnclosedExpansion } from "./validate.ts";

const MAX_MEMOIZED = 2000;

/**
 * A segment is part of a word as expansion needs it: a quoted part, an expansion, or the unquoted source between them,
 * with its backslashes.
 */
export type Segment = string | Exclude<WordPart, { type: "Literal" | "Glob" | "ExtendedGlob" | "BraceExpansion" }>;

/** unbash does not see an expansion whose opening is continued on the next line. */
const BROKEN_EXPANSION = /\$(?:\{\w*)?\\\n/;

/** No text can hold this delimiter, since each character of a text is a byte. */
const IMPOSSIBLE_DELIMITER = "\u0100";

const segmentsByWord = new WeakMap<Word, Segment[]>();

/** A reference names a variable or one of its elements, as written. The subscript is not yet expanded. */
export interface VariableRef {
  name: string;
  subscript?: string;
}

export function toSegments(word: Word): Segment[] {
  if (BROKEN_EXPANSION.test(word.text) && !word.text.includes("'")) {
    const mended = parseWord(word.text.replace(/\\./gs, (pair) => (pair === "\\\n" ? "" : pair)));
    if (mended) return mended;
  }
  if (!word.parts) return [word.text];
  let segments = segmentsByWord.get(word);
  if (!segments) {
    segments = flattenParts(word.parts);
    segmentsByWord.set(word, segments);
  }
  return segments;
}

/**
 * Turns parts into segments. Globs and braces become plain text again, since expansions can add to them or break them
 * up.
 */
export function flattenParts(parts: readonly WordPart[]): Segment[] {
  const segments: Segment[] = [];
  for (const segment of parts.flatMap(unwrapPart)) {
    const last = segments.at(-1);
    if (typeof segment === "string" && typeof last === "string") segments[segments.length - 1] = last + segment;
    else segments.push(segment);
  }
  return segments;
}

function unwrapPart(part: WordPart): Segment[] {
  switch (part.type) {
    case "Literal":
      return [part.text];
    case "Glob":
      return part.parts ? ["[", ...part.parts.flatMap(unwrapPart), "]"] : [part.text];
    case "ExtendedGlob":
      return part.parts ? [`${part.operator}(`, ...part.parts.flatMap(unwrapPart), ")"] : [part.text];
    case "BraceExpansion":
      return part.parts ? ["{", ...part.parts.flatMap(unwrapPart), "}"] : [part.text];
    default:
      return [part];
  }
}

export function getSegmentText(segment: Segment): string {
  return typeof segment === "string" ? segment : segment.text;
}

/** Caches a function of text that loops call again and again. */
export function memoizeByText<T>(compute: (text: string) => T): (text: string) => T {
  const results = new Map<string, T>();
  return (text) => {
    if (results.size > MAX_MEMOIZED) results.clear();
    const result = results.get(text) ?? compute(text);
    results.set(text, result);
    return result;
  };
}

/** Parses a command's argument. */
export const parseWord = memoizeByText((text: string): Segment[] | undefined => {
  const [word, ...others] = parseSoleCommand(`: _${text}`)?.suffix ?? [];
  if (word?.type !== "Word" || others.length > 0) return undefined;
  const [first = "", ...rest] = toSegments(word);
  return [getSegmentText(first).slice(1), ...rest];
});

function parseSoleCommand(text: string): Command | undefined {
  const command = parseSoleStatement(text);
  return command?.type === "Command" ? command : undefined;
}

/**
 * Parses text that is expanded only at run time as a made-up command, and checks it like any script. Like the parsers
 * that call it, it returns undefined if the text does not fit its place.
 */

function parseSoleStatement(text: string): Statement["command"] | undefined {
  const { script, faults } = parseSource(text, 0);
  const isSound = script.commands.length === 1 && faults.every((fault) => fault.deferred);
  return isSound ? script.commands[0]?.command : undefined;
}

/** Parses a subscript, which is like a word in which blanks and operators are ordinary characters. */
export const parseSubscript = memoizeByText((text: string): Segment[] | undefined => {
  const [assignment] = parseSoleCommand(`_[${text}]=`)?.prefix ?? [];
  return assignment?.type === "Assignment" && assignment.index?.text === text
    ? toSegments(assignment.index)
    : undefined;
});

/**
 * Separates the two words of `${name/pattern/replacement}` or `${name:offset:length}`. unbash cuts them at the first
 * separator even if that is inside a command substitution.
 */
export function splitOperands(first: Word, second: Word | undefined, separator: string): [Segment[], Segment[]] {
  const whole = second && /\$\(|`/.test(first.text) ? parseSubscript(first.text + separator + second.text) : undefined;
  for (const [position, segment] of whole?.entries() ?? []) {
    const cut = typeof segment === "string" ? segment.replace(/\\./gs, "__").indexOf(separator) : -1;
    if (cut < 0 || !whole) continue;
    const text = getSegmentText(segment);
    return [
      [...whole.slice(0, position), text.slice(0, cut)],
      [text.slice(cut + 1), ...whole.slice(position + 1)],
    ];
  }
  return [whole ?? toSegments(first), whole || !second ? [] : toSegments(second)];
}

/** Parses a here-document's body, in which quotes are ordinary characters. */
export const parseHereDocumentBody = memoizeByText((text: string): Segment[] | undefined => {
  const [document] =
    parseSoleCommand(`: <<${IMPOSSIBLE_DELIMITER}\n${text} \n${IMPOSSIBLE_DELIMITER}`)?.redirects ?? [];
  if (document?.type !== "HereDoc" || findUnclosedExpansion(document.body)) return undefined;
  const isBroken = (part: WordPart): boolean =>
    part.type === "CommandExpansion" && part.text.startsWith("$") && Boolean(part.script?.errors?.length);
  if (document.body.parts?.some(isBroken)) return undefined;
  const segments = document.body.parts ? flattenParts(document.body.parts) : [document.body.text];
  return [...segments.slice(0, -1), getSegmentText(segments.at(-1) ?? "").slice(0, -2)];
});

/** Parses the inside of `[[ ]]`. */
export function parseTest(text: string): TestExpression | undefined {
  const command = parseSoleStatement(`[[ ${text} ]]`);
  return command?.type === "TestCommand" ? command.expression : undefined;
}

/** Parses a word of the form `name=value`. */
export function parseAssignment(text: string): Assignment | undefined {
  const [assignment] = parseSoleCommand(text)?.prefix ?? [];
  return assignment?.type === "Assignment" ? assignment : undefined;
}

/** Parses the elements of `(...)`. */
export function parseArray(text: string): readonly Word[] | undefined {
  const command = parseSoleCommand(`_=${text}`);
  const [assignment, ...others] = command?.prefix ?? [];
  if (command?.name || others.length > 0 || assignment?.type !== "Assignment") return undefined;
  return assignment.value.type === "ArrayValue" ? assignment.value.elements : undefined;
}

export function isName(text: string): boolean {
  return /^[A-Za-z_]\w*$/.test(text);
}

/** Returns the position of the `]` that closes the `[` at `open`, or -1. */
export function findClosingBracket(text: string, open: number): number {
  const tokens = /\\.|'[^']*'|"(?:\\.|[^"\\])*"|[[\]]/gs;
  tokens.lastIndex = open;
  let depth = 0;
  for (let token = tokens.exec(text); token; token = tokens.exec(text)) {
    if (token[0] === "[") depth++;
    if (token[0] === "]" && --depth === 0) return token.index;
  }
  return -1;
}

/** Parses the reference that `text` starts with, and returns it with what follows. */
export function parseLeadingReference(text: string): { reference: VariableRef; rest: string } | undefined {
  const name = /^[A-Za-z_]\w*/.exec(text)?.[0];
  if (name === undefined) return undefined;
  const close = text[name.length] === "[" ? findClosingBracket(text, name.length) : -1;
  if (close < 0) return { reference: { name }, rest: text.slice(name.length) };
  return { reference: { name, subscript: text.slice(name.length + 1, close) }, rest: text.slice(close + 1) };
}

export function parseReference(text: string): VariableRef | undefined {
  const found = parseLeadingReference(text);
  return found?.rest === "" && found.reference.subscript !== "" ? found.reference : undefined;
}

export function isWholeArray(subscript: string | undefined): boolean {
  return subscript === "@" || subscript === "*";
}

export function formatReference({ name, subscript }: VariableRef): string {
  return subscript === undefined ? name : `${name}[${subscript}]`;
}
