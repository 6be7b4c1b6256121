import type {
  ParameterCaseOperation,
  ParameterRemoveOperation,
  ParameterReplaceOperation,
  ParameterSliceOperation,
} from "unbash";
import { calculate } from "../arithmetic/evaluate.ts";
import { compileGlob, type Glob } from "../patterns/glob.ts";
import { IndexedArray } from "../state/arrays.ts";
import { ArithmeticError } from "../state/flow.ts";
import type { ShellState } from "../state/shell.ts";
import { splitOperands } from "../syntax/words.ts";
import { changeCase, characterCount, characters, characterWidth, sliceCharacters } from "../text/bytes.ts";
import { type Piece, patternOf } from "./pieces.ts";
import { mapValue, type Subject } from "./subject.ts";
import { expandPieces, expandSegments } from "./words.ts";

type Value = Subject["value"];

function globFor(shell: ShellState, pattern: string, ignoreCase = false): Glob {
  return compileGlob(pattern, { utf8: shell.utf8, ignoreCase, extglob: shell.options.has("extglob") });
}

/** Where the longest or shortest suffix that matches begins. */
function suffixStart(glob: Glob, text: string, longest: boolean): number | undefined {
  const reachesEnd = (start: number): boolean => glob.ends(text, start).at(-1) === text.length;
  const starts = glob.boundaries(text, 0);
  const first = starts.find((start) => glob.reachesStar(text, start) || reachesEnd(start));
  if (first === undefined || !reachesEnd(first)) return undefined;
  return longest ? first : starts.findLast(reachesEnd);
}

/** `${name#pattern}` and `${name%pattern}`. */
export async function removeAffix(
  shell: ShellState,
  { value }: Subject,
  { operator, operand }: ParameterRemoveOperation,
): Promise<Value> {
  if (value === undefined) return value;
  const glob = globFor(shell, patternOf(await expandPieces(shell, operand)));
  const longest = operator.length === 2;
  if (operator.startsWith("%")) return mapValue(value, (text) => text.slice(0, suffixStart(glob, text, longest)));
  return mapValue(value, (text) => text.slice(glob.ends(text, 0).at(longest ? -1 : 0)));
}

/** `${name/pattern/replacement}`. */
export async function replaceMatches(
  shell: ShellState,
  { value }: Subject,
  operation: ParameterReplaceOperation,
): Promise<Value> {
  if (value === undefined) return value;
  const [patternWord, replacementWord] = splitOperands(operation.pattern, operation.replacement, "/");
  const patternPieces = await expandSegments(shell, patternWord, { quoting: "none" });
  const [first] = patternPieces;
  const isAnchored = operation.operator === "/" && first?.kind === "expanded" && /^[#%]/.test(first.text);
  const operator = isAnchored ? `/${first.text[0]}` : operation.operator;
  const pattern = patternOf(patternPieces).slice(isAnchored ? 1 : 0);
  const glob = globFor(shell, pattern, shell.options.has("nocasematch"));
  const around = replacementAround(shell, await expandSegments(shell, replacementWord, { quoting: "none" }));

  return mapValue(value, (text) => {
    if (operator === "/" || operator === "//") {
      return pattern === "" ? text : replaceWithin(text, glob, around, operator === "//", shell.utf8);
    }
    const start = operator === "/%" ? suffixStart(glob, text, true) : 0;
    const end = operator === "/%" ? text.length : glob.ends(text, 0).at(-1);
    if (start === undefined || end === undefined) return text;
    return text.slice(0, start) + around.join(text.slice(start, end)) + text.slice(end);
  });
}

/** The replacement, cut at each unquoted `&`, which stands for the match. */
function replacementAround(shell: ShellState, pieces: Piece[]): string[] {
  const parts = [""];
  for (const { kind, text } of withUnquotedJoined(pieces)) {
    const isActive = kind !== "quoted" && shell.options.has("patsub_replacement");
    for (const [index, token] of (isActive ? text.split(/(\\[\\&]|&)/) : [text]).entries()) {
      if (index % 2 === 1 && token === "&") parts.push("");
      else parts[parts.length - 1] += index % 2 === 1 ? token.slice(1) : token;
    }
  }
  return parts;
}

/** A backslash at the end of one expansion escapes the start of the next. */
function withUnquotedJoined(pieces: Piece[]): Piece[] {
  const joined: Piece[] = [];
  for (const piece of pieces) {
    const last = joined.at(-1);
    if (last && last.kind !== "quoted" && piece.kind !== "quoted") last.text += piece.text;
    else joined.push({ ...piece });
  }
  return joined;
}

function replaceWithin(text: string, glob: Glob, around: string[], all: boolean, utf8: boolean): string {
  if (text === "") return glob.matches("") ? around.join("") : "";
  let replaced = "";
  let copied = 0;
  for (let start = 0; start < text.length; ) {
    const end = glob.ends(text, start).at(-1);
    if (end !== undefined) {
      replaced += text.slice(copied, start) + around.join(text.slice(start, end));
      copied = end;
    }
    if (end === undefined ? glob.reachesStar(text, start) : !all) break;
    start = Math.max(copied, start + characterWidth(text, start, utf8));
  }
  return replaced + text.slice(copied);
}

/** `${name^pattern}` and `${name,pattern}`. */
export async function changeLetters(
  shell: ShellState,
  { value }: Subject,
  { operator, operand }: ParameterCaseOperation,
): Promise<Value> {
  const glob = globFor(shell, operand?.text ? patternOf(await expandPieces(shell, operand)) : "?");
  const { utf8 } = shell;
  const change = (character: string, index: number): string => {
    const applies = (index === 0 || operator.length === 2) && glob.matches(character);
    return applies ? changeCase(character, operator.startsWith("^") ? "upper" : "lower", utf8) : character;
  };
  return mapValue(value, (text) => characters(text, utf8).map(change).join(""));
}

/** `${name~}` and `${name~~}`. */
export function swapCase(shell: ShellState, { value }: Subject, operation: string): Value {
  const { utf8 } = shell;
  const all = operation.startsWith("~~");
  const glob = globFor(shell, operation.slice(all ? 2 : 1) || "?");
  const swap = (character: string, index: number): string => {
    if ((index > 0 && !all) || !glob.matches(character)) return character;
    const upper = changeCase(character, "upper", utf8);
    return upper === character ? changeCase(character, "lower", utf8) : upper;
  };
  return mapValue(value, (text) => characters(text, utf8).map(swap).join(""));
}

/** `${name:offset:length}`. */
export async function slice(
  shell: ShellState,
  { value, reference }: Subject,
  operation: ParameterSliceOperation,
): Promise<Value> {
  if (value === undefined) return value;
  const offset = Number(await calculate(shell, operation.offset.text));
  const length = operation.length ? Number(await calculate(shell, operation.length.text)) : Number.POSITIVE_INFINITY;
  const backwards = (): ArithmeticError => new ArithmeticError(`${length}: substring expression < 0`);
  const whole = reference && typeof value === "object" ? shell.variables.find(reference.name)?.value : undefined;
  const source = typeof whole === "string" ? whole : value;

  if (typeof source === "string") {
    const size = characterCount(source, shell.utf8);
    const start = offset < 0 ? offset + size : offset;
    if (start < 0 || start > size) return "";
    const end = length < 0 ? size + length : start + length;
    if (end < start) throw backwards();
    return sliceCharacters(source, start, end, shell.utf8);
  }

  const items = reference ? source : [shell.name, ...source];
  const indices =
    whole instanceof IndexedArray ? whole.keys() : items.map((_item, index) => (reference ? index + 1 : index));
  const start = offset < 0 ? offset + (indices.at(-1) ?? -1) + 1 : offset;
  const first = start < 0 ? -1 : indices.findIndex((index) => index >= start);
  if (first < 0) return [];
  if (length < 0) throw backwards();
  return items.slice(first, first + length);
}
