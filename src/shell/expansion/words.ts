import type { HereDoc, Word } from "unbash";
import { calculate } from "../arithmetic/evaluate.ts";
import { ShellError } from "../state/flow.ts";
import type { ShellState } from "../state/shell.ts";
import { flatten, parseDocument, parseSubscript, type Segment, segmentsOf, textOf } from "../syntax/words.ts";
import { untilNul } from "../text/bytes.ts";
import { decodeEscapes } from "../text/escapes.ts";
import { expandBraces } from "./braces.ts";
import { splitFields } from "./fields.ts";
import { expandParameter, expandSimpleParameter } from "./parameter.ts";
import { expandPathnames } from "./pathname.ts";
import { type Context, expansionPiece, joinPieces, type Piece } from "./pieces.ts";
import { substituteCommand, substituteProcess } from "./substitution.ts";
import { tildeFolder } from "./tilde.ts";

const UNQUOTED: Context = { quoting: "none" };
const ASSIGNED: Context = { quoting: "none", isAssigned: true };
const DOUBLE_QUOTED: Context = { quoting: "double" };
const DOCUMENT: Context = { quoting: "document" };

const NEEDS_EXPANSION = /[\\~{*?[(]/;
/** `eval` and `let` take `name=(...)` as one word, which unbash leaves unparsed. */
const ARRAY_ARGUMENT = /^\w+\+?=\(/;
const LOOKS_ASSIGNED = /^[A-Za-z_]\w*(?:\[[^\]]*\])?\+?=/;

/** All expansions, in bash's order: braces, then tildes, parameters, commands and arithmetic, splitting, and globs. */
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
    const whole = segmentsOf(word);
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
async function expandArgument(shell: ShellState, segments: Segment[], mayLookAssigned: boolean): Promise<Piece[]> {
  const first = textOf(segments[0] ?? "");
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

export function expandPieces(shell: ShellState, word: Word): Promise<Piece[]> {
  return expandSegments(shell, segmentsOf(word), UNQUOTED);
}

/** One string, with no splitting and no globs. */
export async function expandString(shell: ShellState, word: Word): Promise<string> {
  return joinPieces(await expandPieces(shell, word));
}

export async function expandAssigned(shell: ShellState, segments: Segment[]): Promise<string> {
  return joinPieces(await expandSegments(shell, segments, ASSIGNED));
}

/** The key that a subscript names in an associative array. */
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
  return joinPieces(await expandSegments(shell, documentSegments(text), DOCUMENT));
}

function documentSegments(text: string): Segment[] {
  const segments = /[$`]/.test(text) ? parseDocument(text) : [text];
  if (!segments) throw new ShellError(`${text}: bad substitution`);
  return segments;
}

/** Subscripts are left for the evaluation to expand, so that a key cannot be mistaken for arithmetic. */
export async function expandArithmetic(shell: ShellState, source: string): Promise<string> {
  if (!/[$`"\\]/.test(source)) return source;
  let expanded = "";
  let depth = 0;
  for (const segment of documentSegments(source)) {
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
  context: Context,
): Promise<Piece[]> {
  const pieces: Piece[] = [];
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
  context: Context,
  isFirst: boolean,
  isLast: boolean,
): Piece[] {
  if (context.quoting !== "none") return [{ kind: "quoted", text: unescapeQuoted(source, context) }];
  const kind = context.isOperand ? "expanded" : "literal";
  if (!/[\\~]/.test(source)) return [{ kind, text: source }];

  const pieces: Piece[] = [];
  for (const { 0: token, index } of source.matchAll(/\\.?|~[^/:\\]*|[^\\~]+/gs)) {
    if (token === "\\\n") continue;
    const next = source[index + token.length];
    const startsPath = index === 0 ? isFirst : context.isAssigned && source[index - 1] === ":";
    const isTilde = token.startsWith("~") && startsPath && (next === undefined ? isLast : next !== "\\");
    const folder = isTilde ? tildeFolder(shell, token.slice(1)) : undefined;
    if (token.startsWith("\\")) pieces.push({ kind: "quoted", text: token.slice(-1) });
    else pieces.push(folder === undefined ? { kind, text: token } : { kind: "quoted", text: folder });
  }
  return pieces;
}

function unescapeQuoted(source: string, { quoting, isOperand }: Context): string {
  if (quoting === "nested") return source.replace(/\\(?:\n|(.))/gs, "$1");
  if (isOperand) return source.replace(/\\(?:\n|([$`\\"}]))/g, "$1");
  return source.replace(quoting === "double" ? /\\(?:\n|([$`\\"]))/g : /\\(?:\n|([$`\\]))/g, "$1");
}

async function expandPart(shell: ShellState, part: Exclude<Segment, string>, context: Context): Promise<Piece[]> {
  switch (part.type) {
    case "SingleQuoted":
      // In a here-document, unbash takes the quotes of `${name:-'word'}` as quotes. Bash does not.
      if (context.quoting !== "none") return expandSegments(shell, documentSegments(part.text), context);
      return [{ kind: "quoted", text: part.text.slice(1, -1) }];
    case "AnsiCQuoted":
      return [{ kind: "quoted", text: untilNul(decodeEscapes(part.text.slice(2, -1), "ansi", shell.utf8).text) }];
    case "DoubleQuoted":
    case "LocaleString": {
      const pieces = await expandSegments(shell, flatten(part.parts), {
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
      return [expansionPiece(await substituteCommand(shell, part), context)];
    case "ArithmeticExpansion": {
      const source = part.text.startsWith("$[") ? part.text.slice(2, -1) : part.text.slice(3, -2);
      return [expansionPiece(String(await calculate(shell, source)), context)];
    }
    case "ProcessSubstitution":
      return [{ kind: "quoted", text: await substituteProcess(shell, part) }];
  }
}
