import type { Assignment, Command, Statement, TestExpression, Word, WordPart } from "unbash";
import { unclosedExpansion } from "./faults.ts";
import { parseSource } from "./source.ts";

const MAX_REMEMBERED = 2000;

/** A word as expansion needs it: unquoted source text, with its backslashes, between quotes and expansions. */
export type Segment = string | Exclude<WordPart, { type: "Literal" | "Glob" | "ExtendedGlob" | "BraceExpansion" }>;

/** unbash does not see an expansion whose opening is continued on the next line. */
const BROKEN_EXPANSION = /\$(?:\{\w*)?\\\n/;

/** A delimiter that no text can hold, since each of its characters is a byte. */
const NO_BYTE = "\u0100";

const segmentsByWord = new WeakMap<Word, Segment[]>();

export function segmentsOf(word: Word): Segment[] {
  if (BROKEN_EXPANSION.test(word.text) && !word.text.includes("'")) {
    const mended = parseWord(word.text.replace(/\\./gs, (pair) => (pair === "\\\n" ? "" : pair)));
    if (mended) return mended;
  }
  if (!word.parts) return [word.text];
  let segments = segmentsByWord.get(word);
  if (!segments) {
    segments = flatten(word.parts);
    segmentsByWord.set(word, segments);
  }
  return segments;
}

/** Globs and braces become plain text again, since expansions can add to them or break them up. */
export function flatten(parts: readonly WordPart[]): Segment[] {
  const segments: Segment[] = [];
  for (const segment of parts.flatMap(unwrap)) {
    const last = segments.at(-1);
    if (typeof segment === "string" && typeof last === "string") segments[segments.length - 1] = last + segment;
    else segments.push(segment);
  }
  return segments;
}

function unwrap(part: WordPart): Segment[] {
  switch (part.type) {
    case "Literal":
      return [part.text];
    case "Glob":
      return part.parts ? ["[", ...part.parts.flatMap(unwrap), "]"] : [part.text];
    case "ExtendedGlob":
      return part.parts ? [`${part.operator}(`, ...part.parts.flatMap(unwrap), ")"] : [part.text];
    case "BraceExpansion":
      return part.parts ? ["{", ...part.parts.flatMap(unwrap), "}"] : [part.text];
    default:
      return [part];
  }
}

export function textOf(segment: Segment): string {
  return typeof segment === "string" ? segment : segment.text;
}

/** Caches a function of text that loops call again and again. */
export function remembering<T>(compute: (text: string) => T): (text: string) => T {
  const results = new Map<string, T>();
  return (text) => {
    if (results.size > MAX_REMEMBERED) results.clear();
    const result = results.get(text) ?? compute(text);
    results.set(text, result);
    return result;
  };
}

/*
 * Text that is expanded only at run time is parsed as part of a made-up command, and checked like any script.
 * Each of these gives nothing if the text does not fit its place.
 */

function soleStatement(text: string): Statement["command"] | undefined {
  const { script, faults } = parseSource(text, 0);
  const isSound = script.commands.length === 1 && faults.every((fault) => fault.deferred);
  return isSound ? script.commands[0]?.command : undefined;
}

function soleCommand(text: string): Command | undefined {
  const command = soleStatement(text);
  return command?.type === "Command" ? command : undefined;
}

/** A command's argument. */
export const parseWord = remembering((text: string): Segment[] | undefined => {
  const [word, ...others] = soleCommand(`: _${text}`)?.suffix ?? [];
  if (word?.type !== "Word" || others.length > 0) return undefined;
  const [first = "", ...rest] = segmentsOf(word);
  return [textOf(first).slice(1), ...rest];
});

/** A subscript: like a word, but blanks and operators are ordinary characters. */
export const parseSubscript = remembering((text: string): Segment[] | undefined => {
  const [assignment] = soleCommand(`_[${text}]=`)?.prefix ?? [];
  return assignment?.type === "Assignment" && assignment.index?.text === text
    ? segmentsOf(assignment.index)
    : undefined;
});

/**
 * The two words of `${name/pattern/replacement}` or `${name:offset:length}`. unbash cuts them at the first separator
 * even if that is inside a command substitution.
 */
export function splitOperands(first: Word, second: Word | undefined, separator: string): [Segment[], Segment[]] {
  const whole = second && /\$\(|`/.test(first.text) ? parseSubscript(first.text + separator + second.text) : undefined;
  for (const [position, segment] of whole?.entries() ?? []) {
    const cut = typeof segment === "string" ? segment.replace(/\\./gs, "__").indexOf(separator) : -1;
    if (cut < 0 || !whole) continue;
    const text = textOf(segment);
    return [
      [...whole.slice(0, position), text.slice(0, cut)],
      [text.slice(cut + 1), ...whole.slice(position + 1)],
    ];
  }
  return [whole ?? segmentsOf(first), whole || !second ? [] : segmentsOf(second)];
}

/** A here-document's body, in which quotes are ordinary characters. */
export const parseDocument = remembering((text: string): Segment[] | undefined => {
  const [document] = soleCommand(`: <<${NO_BYTE}\n${text} \n${NO_BYTE}`)?.redirects ?? [];
  if (document?.type !== "HereDoc" || unclosedExpansion(document.body)) return undefined;
  const isBroken = (part: WordPart): boolean =>
    part.type === "CommandExpansion" && part.text.startsWith("$") && Boolean(part.script?.errors?.length);
  if (document.body.parts?.some(isBroken)) return undefined;
  const segments = document.body.parts ? flatten(document.body.parts) : [document.body.text];
  return [...segments.slice(0, -1), textOf(segments.at(-1) ?? "").slice(0, -2)];
});

/** The inside of `[[ ]]`. */
export function parseTest(text: string): TestExpression | undefined {
  const command = soleStatement(`[[ ${text} ]]`);
  return command?.type === "TestCommand" ? command.expression : undefined;
}

/** A word of the form `name=value`. */
export function parseAssignment(text: string): Assignment | undefined {
  const [assignment] = soleCommand(text)?.prefix ?? [];
  return assignment?.type === "Assignment" ? assignment : undefined;
}

/** The elements of `(...)`. */
export function parseArray(text: string): readonly Word[] | undefined {
  const command = soleCommand(`_=${text}`);
  const [assignment, ...others] = command?.prefix ?? [];
  if (command?.name || others.length > 0 || assignment?.type !== "Assignment") return undefined;
  return assignment.value.type === "ArrayValue" ? assignment.value.elements : undefined;
}
