// These are the operators of `${...}` that change a value: removal, replacement, case, slices and the `@` transforms,
// with prompt strings.
import { hostname, userInfo } from "node:os";
import { basename } from "node:path";
import type {
  ParameterCaseOperation,
  ParameterRemoveOperation,
  ParameterReplaceOperation,
  ParameterSliceOperation,
} from "unbash";
import { compileGlob, type Glob } from "../patterns/glob.ts";
import { ArithmeticError, ShellError } from "../state/flow.ts";
import type { ShellState } from "../state/shell.ts";
import { formatArrayLiteral, formatAttributes, hasAttribute, IndexedArray, quoteEntries } from "../state/variables.ts";
import { splitOperands } from "../syntax/words.ts";
import {
  capitalizeBytes,
  changeCase,
  countCharacters,
  measureCharacter,
  sliceCharacters,
  splitCharacters,
  toBytes,
  truncateAtNul,
} from "../text/bytes.ts";
import { strftime } from "../text/format.ts";
import { decodeEscapes, quoteAlways } from "../text/quoting.ts";
import { expandAndEvaluate } from "./arithmetic.ts";
import { toGlobPattern, type WordPiece } from "./fields.ts";
import { mapValue, type ResolvedParameter } from "./parameter.ts";
import { abbreviateHome, expandPieces, expandSegments, expandText } from "./words.ts";

type ParameterValue = ResolvedParameter["value"];

const ITEM_TRANSFORMS: Record<string, (text: string, utf8: boolean) => string> = {
  Q: quoteAlways,
  K: quoteAlways,
  k: quoteAlways,
  E: (text, utf8) => truncateAtNul(decodeEscapes(text, "ansi", utf8).text),
  U: (text, utf8) => changeCase(text, "upper", utf8),
  L: (text, utf8) => changeCase(text, "lower", utf8),
  u: capitalizeBytes,
};

const FIXED_PROMPT_ESCAPES: Record<string, string> = {
  a: "\x07",
  e: "\x1b",
  n: "\n",
  r: "\r",
  "\\": "\\",
  "[": "",
  "]": "",
  "!": "1",
  "#": "1",
  l: "tty",
  v: "5.2",
  V: "5.2.15",
};

const PROMPT_TIME_FORMATS: Record<string, string> = {
  d: "%a %b %d",
  t: "%T",
  T: "%I:%M:%S",
  "@": "%I:%M %p",
  A: "%H:%M",
};

/** Expands `${name#pattern}` and `${name%pattern}`. */
export async function removeAffix(
  shell: ShellState,
  { value }: ResolvedParameter,
  { operator, operand }: ParameterRemoveOperation,
): Promise<ParameterValue> {
  if (value === undefined) return value;
  const glob = compilePattern(shell, toGlobPattern(await expandPieces(shell, operand)));
  const longest = operator.length === 2;
  if (operator.startsWith("%")) return mapValue(value, (text) => text.slice(0, findSuffixStart(glob, text, longest)));
  return mapValue(value, (text) => text.slice(glob.findEnds(text, 0).at(longest ? -1 : 0)));
}

function compilePattern(shell: ShellState, pattern: string, ignoreCase = false): Glob {
  return compileGlob(pattern, { utf8: shell.utf8, ignoreCase, extglob: shell.options.has("extglob") });
}

/** Finds where the longest or shortest suffix that matches begins. */
function findSuffixStart(glob: Glob, text: string, longest: boolean): number | undefined {
  const reachesEnd = (start: number): boolean => glob.findEnds(text, start).at(-1) === text.length;
  const starts = glob.listBoundaries(text, 0);
  const first = starts.find((start) => glob.reachesStar(text, start) || reachesEnd(start));
  if (first === undefined || !reachesEnd(first)) return undefined;
  return longest ? first : starts.findLast(reachesEnd);
}

/** Expands `${name/pattern/replacement}`. */
export async function replaceMatches(
  shell: ShellState,
  { value }: ResolvedParameter,
  operation: ParameterReplaceOperation,
): Promise<ParameterValue> {
  if (value === undefined) return value;
  const [patternWord, replacementWord] = splitOperands(operation.pattern, operation.replacement, "/");
  const patternPieces = await expandSegments(shell, patternWord, { quoting: "none" });
  const [first] = patternPieces;
  const isAnchored = operation.operator === "/" && first?.kind === "expanded" && /^[#%]/.test(first.text);
  const operator = isAnchored ? `/${first.text[0]}` : operation.operator;
  const pattern = toGlobPattern(patternPieces).slice(isAnchored ? 1 : 0);
  const glob = compilePattern(shell, pattern, shell.options.has("nocasematch"));
  const around = splitReplacement(shell, await expandSegments(shell, replacementWord, { quoting: "none" }));

  return mapValue(value, (text) => {
    if (operator === "/" || operator === "//") {
      return pattern === "" ? text : replaceWithin(text, glob, around, operator === "//", shell.utf8);
    }
    const start = operator === "/%" ? findSuffixStart(glob, text, true) : 0;
    const end = operator === "/%" ? text.length : glob.findEnds(text, 0).at(-1);
    if (start === undefined || end === undefined) return text;
    return text.slice(0, start) + around.join(text.slice(start, end)) + text.slice(end);
  });
}

/** Cuts the replacement at each unquoted `&`, which stands for the match. */
function splitReplacement(shell: ShellState, pieces: WordPiece[]): string[] {
  const parts = [""];
  for (const { kind, text } of joinUnquotedPieces(pieces)) {
    const isActive = kind !== "quoted" && shell.options.has("patsub_replacement");
    for (const [index, token] of (isActive ? text.split(/(\\[\\&]|&)/) : [text]).entries()) {
      if (index % 2 === 1 && token === "&") parts.push("");
      else parts[parts.length - 1] += index % 2 === 1 ? token.slice(1) : token;
    }
  }
  return parts;
}

/** A backslash at the end of one expansion escapes the start of the next. */
function joinUnquotedPieces(pieces: WordPiece[]): WordPiece[] {
  const joined: WordPiece[] = [];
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
    const end = glob.findEnds(text, start).at(-1);
    if (end !== undefined) {
      replaced += text.slice(copied, start) + around.join(text.slice(start, end));
      copied = end;
    }
    if (end === undefined ? glob.reachesStar(text, start) : !all) break;
    start = Math.max(copied, start + measureCharacter(text, start, utf8));
  }
  return replaced + text.slice(copied);
}

/** Expands `${name^pattern}` and `${name,pattern}`. */
export async function modifyCase(
  shell: ShellState,
  { value }: ResolvedParameter,
  { operator, operand }: ParameterCaseOperation,
): Promise<ParameterValue> {
  const glob = compilePattern(shell, operand?.text ? toGlobPattern(await expandPieces(shell, operand)) : "?");
  const { utf8 } = shell;
  const change = (character: string, index: number): string => {
    const applies = (index === 0 || operator.length === 2) && glob.matches(character);
    return applies ? changeCase(character, operator.startsWith("^") ? "upper" : "lower", utf8) : character;
  };
  return mapValue(value, (text) => splitCharacters(text, utf8).map(change).join(""));
}

/** Expands `${name~}` and `${name~~}`. */
export function swapCase(shell: ShellState, { value }: ResolvedParameter, operation: string): ParameterValue {
  const { utf8 } = shell;
  const all = operation.startsWith("~~");
  const glob = compilePattern(shell, operation.slice(all ? 2 : 1) || "?");
  const swap = (character: string, index: number): string => {
    if ((index > 0 && !all) || !glob.matches(character)) return character;
    const upper = changeCase(character, "upper", utf8);
    return upper === character ? changeCase(character, "lower", utf8) : upper;
  };
  return mapValue(value, (text) => splitCharacters(text, utf8).map(swap).join(""));
}

/** Expands `${name:offset:length}`. */
export async function sliceParameter(
  shell: ShellState,
  { value, reference }: ResolvedParameter,
  operation: ParameterSliceOperation,
): Promise<ParameterValue> {
  if (value === undefined) return value;
  const offset = Number(await expandAndEvaluate(shell, operation.offset.text));
  const length = operation.length
    ? Number(await expandAndEvaluate(shell, operation.length.text))
    : Number.POSITIVE_INFINITY;
  const backwards = (): ArithmeticError => new ArithmeticError(`${length}: substring expression < 0`);
  const whole = reference && typeof value === "object" ? shell.variables.find(reference.name)?.value : undefined;
  const source = typeof whole === "string" ? whole : value;

  if (typeof source === "string") {
    const size = countCharacters(source, shell.utf8);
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

/** Expands `${name@letter}`. */
export async function transformParameter(
  shell: ShellState,
  parameter: ResolvedParameter,
  letter: string,
  source: string,
): Promise<ResolvedParameter["value"]> {
  const { value, reference } = parameter;
  const { utf8 } = shell;
  const variable = reference && shell.variables.find(reference.name);
  const array = typeof value === "object" && typeof variable?.value === "object" ? variable.value : undefined;

  if (letter === "a" && array?.size === 0) return [];
  if (letter === "a")
    return value?.length ? mapValue(value, () => formatAttributes(variable)) : formatAttributes(variable);
  if (letter === "A") return formatAsAssignment(shell, parameter);
  if (array && letter === "k") return array.keys().flatMap((key) => [String(key), array.get(key) ?? ""]);
  if (array && letter === "K")
    return quoteEntries(array, utf8).flat().join(" ") + (hasAttribute(variable, "A") && array.size ? " " : "");
  if (value === undefined) return value;
  if (letter === "P") {
    const prompts: string[] = [];
    for (const text of [value].flat()) prompts.push(await expandPrompt(shell, text));
    return typeof value === "string" ? prompts[0] : prompts;
  }
  const change = letter.length === 1 ? ITEM_TRANSFORMS[letter] : undefined;
  if (!change) throw new ShellError(`${source}: bad substitution`, "shell");
  return mapValue(value, (text) => change(text, utf8));
}

/** Formats the command that would give the parameter its value and attributes. */
function formatAsAssignment(shell: ShellState, { value, reference }: ResolvedParameter): ResolvedParameter["value"] {
  const quote = (text: string): string => quoteAlways(text, shell.utf8);
  const command = (...words: string[]): string[] => (shell.ifs.includes(" ") ? words : [words.join(" ")]);
  if (!reference) {
    const [first, ...others] = typeof value === "object" ? value.map(quote) : [];
    return first === undefined ? undefined : [...command("set", "--", first), ...others];
  }
  const variable = shell.variables.find(reference.name);
  const letters = formatAttributes(variable);
  if (typeof value === "object" && typeof variable?.value === "object") {
    return command("declare", `-${letters}`, `${reference.name}=${formatArrayLiteral(variable.value, shell.utf8)}`);
  }
  const [text] = [value].flat();
  const assignment = text === undefined ? reference.name : `${reference.name}=${quote(text)}`;
  return letters ? `declare -${letters} ${assignment}` : text === undefined ? undefined : assignment;
}

/** Expands a prompt string, as `$PS4` and `${name@P}` do. */
export async function expandPrompt(shell: ShellState, prompt: string): Promise<string> {
  const expands = shell.options.has("promptvars");
  const decoded = prompt.replace(/\\([0-7]{3}|[0-7]{1,2}$|D\{[^}]*\}?|.)/gs, (whole, code: string) => {
    if (/^[0-7]/.test(code)) return String.fromCharCode(Number.parseInt(code, 8) & 0xff);
    const value = resolvePromptEscape(shell, code);
    if (value === undefined) return FIXED_PROMPT_ESCAPES[code] ?? whole;
    return expands ? value.replace(/[$`\\]/g, "\\$&") : value;
  });
  return expands ? shell.withIndirection(() => expandText(shell, decoded)) : decoded;
}

function resolvePromptEscape(shell: ShellState, code: string): string | undefined {
  const format = code.startsWith("D{") ? code.slice(2).replace(/\}$/, "") || "%X" : PROMPT_TIME_FORMATS[code];
  if (format !== undefined) return strftime(format, Date.now(), shell.variables.exported().TZ);
  const folder = abbreviateHome(shell, shell.variables.getText("PWD") ?? shell.logicalCwd);
  const values: Record<string, () => string | undefined> = {
    $: () => (process.geteuid?.() === 0 ? "#" : "$"),
    h: () => toBytes(hostname()).split(".")[0],
    H: () => toBytes(hostname()),
    j: () => String(shell.jobs.length),
    s: () => basename(shell.name),
    u: () => toBytes(userInfo().username),
    w: () => folder,
    W: () => basename(folder) || folder,
  };
  return values[code]?.();
}
