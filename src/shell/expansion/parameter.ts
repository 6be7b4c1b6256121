// This file expands `$name` and `${...}`: it finds the parameter's value, applies defaults, and leaves other operators
// to operators.ts.
import type { ParameterDefaultOperation, ParameterExpansionPart } from "unbash";
import {
  assignVariable,
  findTargetVariable,
  followNameRefs,
  isBadKey,
  readSlot,
  resolveSlot,
} from "../state/assignment.ts";
import { ShellError } from "../state/flow.ts";
import { OPTION_LETTERS, type ShellState } from "../state/shell.ts";
import { hasAttribute } from "../state/variables.ts";
import { findCaseSwap, isBadSubstitution, repairLastJobParameter } from "../syntax/validate.ts";
import {
  formatReference,
  isName,
  isWholeArray,
  parseReference,
  toSegments,
  type VariableRef,
} from "../syntax/words.ts";
import { countCharacters } from "../text/bytes.ts";
import {
  createListPieces,
  createPiece,
  type ExpansionContext,
  getStarSeparator,
  joinPieces,
  type WordPiece,
} from "./fields.ts";
import { modifyCase, removeAffix, replaceMatches, sliceParameter, swapCase, transformParameter } from "./operators.ts";
import { expandSegments, expandString } from "./words.ts";

/** This is what a parameter expansion starts from. */
export interface ResolvedParameter {
  /** Messages name the parameter by this label. */
  label: string;
  value: string | readonly string[] | undefined;
  /** This says whether a list was asked for with `*` and not `@`. */
  isStar?: boolean;
  /** The reference is absent for a positional or special parameter. */
  reference?: VariableRef;
  isOutOfRange?: boolean;
}

/** Expands `$name`. */
export async function expandSimpleParameter(
  shell: ShellState,
  name: string,
  context: ExpansionContext,
): Promise<WordPiece[]> {
  const parameter = await resolveParameter(shell, name);
  assertSet(shell, parameter);
  return toPieces(shell, parameter, context);
}

/** Expands `${...}`. */
export async function expandParameter(
  shell: ShellState,
  written: ParameterExpansionPart,
  context: ExpansionContext,
): Promise<WordPiece[]> {
  const part = repairLastJobParameter(written);
  const { parameter: name, prefix, operation } = part;
  const subscript = part.index?.text;
  if (isBadSubstitution(part)) throw new ShellError(`${part.text}: bad substitution`);
  if (prefix === "#") return [createPiece(String(await measureParameter(shell, name, subscript)), context)];
  if (operation?.type === "Names") {
    const isListed = (other: string): boolean =>
      other.startsWith(name) && shell.variables.find(other)?.value !== undefined;
    const names = shell.variables.names().filter(isListed);
    if (operation.operator === "*" && context.quoting === "none")
      return [createPiece(names.join(getStarSeparator(shell)), context)];
    return joinLikeStar(shell, createListPieces(shell, names, operation.operator === "*", context), context);
  }
  if (prefix === "!" && isWholeArray(subscript) && !operation) {
    const keys = listArrayKeys(shell, name);
    if (subscript === "*" && shell.ifs === "" && context.quoting === "none")
      return [createPiece(keys.join(" "), context)];
    const pieces = createListPieces(shell, keys, subscript === "*", context);
    return context.quoting === "none" ? pieces : joinLikeStar(shell, pieces, context);
  }

  const parameter = await (prefix === "!" ? resolveIndirectParameter : resolveParameter)(shell, name, subscript);
  if (operation?.type === "Default") return applyDefault(shell, parameter, operation, context);
  assertSet(shell, parameter);
  const pieces = toPieces(shell, { ...parameter, value: await applyOperator(shell, parameter, part) }, context);
  const keepsSpaces = context.quoting === "none" && /^(Slice|Replace|CaseModification)$/.test(operation?.type ?? "");
  return !operation || keepsSpaces ? pieces : joinLikeStar(shell, pieces, context);
}

/** Where one string is wanted, the items that some operators give are joined like those of `$*`. */
function joinLikeStar(shell: ShellState, pieces: WordPiece[], { quoting }: ExpansionContext): WordPiece[] {
  if (shell.ifs === "" || quoting === "document") return pieces;
  return pieces.map((piece) =>
    piece.kind === "gap" || piece.kind === "break" ? { ...piece, text: getStarSeparator(shell) } : piece,
  );
}

async function applyOperator(
  shell: ShellState,
  parameter: ResolvedParameter,
  part: ParameterExpansionPart,
): Promise<ResolvedParameter["value"]> {
  const { operation, text } = part;
  switch (operation?.type) {
    case "Remove":
      return removeAffix(shell, parameter, operation);
    case "Replace":
      return replaceMatches(shell, parameter, operation);
    case "Slice":
      return sliceParameter(shell, parameter, operation);
    case "CaseModification":
      return modifyCase(shell, parameter, operation);
    case "Transform":
      return transformParameter(shell, parameter, operation.operand.text, text);
    case "Unknown":
      return swapCase(shell, parameter, findCaseSwap(part) ?? "");
    default:
      return parameter.value;
  }
}

function toPieces(
  shell: ShellState,
  { value = "", isStar = false }: ResolvedParameter,
  context: ExpansionContext,
): WordPiece[] {
  return typeof value === "string" ? [createPiece(value, context)] : createListPieces(shell, value, isStar, context);
}

function assertSet(shell: ShellState, { value, label, reference }: ResolvedParameter): void {
  if (value !== undefined || !shell.options.has("nounset")) return;
  throw new ShellError(`${reference || label.length > 1 ? "" : "$"}${label}: unbound variable`, "shell");
}

async function measureParameter(shell: ShellState, name: string, subscript: string | undefined): Promise<number> {
  const whole = isName(name) && isWholeArray(subscript) ? followNameRefs(shell, { name }) : undefined;
  const array = whole && shell.variables.find(whole.name)?.value;
  if (typeof array === "object" && isWholeArray(subscript)) return array.size;
  if (whole && array === undefined && shell.options.has("nounset")) throw new ShellError(`${name}: unbound variable`);
  const parameter = await resolveParameter(shell, name, subscript);
  if (subscript === undefined || typeof shell.variables.find(parameter.reference?.name ?? name)?.value !== "object")
    assertSet(shell, parameter);
  if (parameter.isOutOfRange) throw new ShellError(`\${#${parameter.label}}: bad substitution`);
  const { value = "" } = parameter;
  return typeof value === "string" ? countCharacters(value, shell.utf8) : value.length;
}

async function applyDefault(
  shell: ShellState,
  parameter: ResolvedParameter,
  { operator, operand }: ParameterDefaultOperation,
  context: ExpansionContext,
): Promise<WordPiece[]> {
  const missing = isMissing(shell, parameter, operator.startsWith(":"), context);
  const sign = operator.at(-1);
  if (missing === (sign === "+")) return toPieces(shell, parameter, context);
  if (sign === "?") {
    const fallback = operator === "?" ? "parameter not set" : "parameter null or not set";
    throw new ShellError(`${parameter.label}: ${(await expandString(shell, operand)) || fallback}`, "shell");
  }
  const quoting = context.quoting === "nested" ? "double" : context.quoting;
  const pieces = await expandSegments(shell, toSegments(operand), { ...context, quoting, isOperand: true });
  // Unlike a bare "$@", "${name:-$@}" makes a field even when there are no arguments.
  if (sign !== "=") return pieces.filter(({ kind }) => kind !== "nothing");
  if (!parameter.reference) throw new ShellError(`$${parameter.label}: cannot assign in this way`);
  await assignVariable(shell, parameter.reference, joinPieces(pieces));
  return [createPiece(readSlot(shell, await resolveSlot(shell, parameter.reference)) ?? "", context)];
}

function isMissing(
  shell: ShellState,
  { value, isStar }: ResolvedParameter,
  orEmpty: boolean,
  context: ExpansionContext,
): boolean {
  if (typeof value !== "object") return value === undefined || (orEmpty && value === "");
  const separator = isStar && context.quoting !== "none" ? getStarSeparator(shell) : " ";
  return value.length === 0 || (orEmpty && value.join(separator) === "");
}

export async function resolveParameter(
  shell: ShellState,
  name: string,
  subscript?: string,
): Promise<ResolvedParameter> {
  if (!isName(name)) return { label: name, value: await readSpecialParameter(shell, name), isStar: name === "*" };
  const label = formatReference({ name, subscript });
  const reference = followNameRefs(shell, { name, subscript });
  if (!reference) {
    await shell.warn(`warning: ${name}: circular name reference`);
    return { label, value: undefined };
  }
  if (reference.subscript === undefined) return { label, reference, value: shell.variables.getText(reference.name) };
  if (isWholeArray(reference.subscript)) {
    const { value } = shell.variables.find(reference.name) ?? {};
    const items = typeof value === "object" ? value.values() : value === undefined ? [] : [value];
    return { label, reference, value: items, isStar: reference.subscript === "*" };
  }
  const slot = await resolveSlot(shell, reference);
  if (isBadKey(slot.key)) await shell.warn(`${name}: bad array subscript`);
  return { label, reference, value: readSlot(shell, slot), isOutOfRange: isBadKey(slot.key) };
}

async function readSpecialParameter(shell: ShellState, name: string): Promise<ResolvedParameter["value"]> {
  switch (name) {
    case "@":
    case "*":
      return shell.positional;
    case "#":
      return String(shell.positional.length);
    case "?":
      return String(shell.status);
    case "$":
      return String(shell.host.root.pid);
    case "!":
      return (await shell.lastJob?.pid())?.toString();
    case "-": {
      const letters = Object.entries(OPTION_LETTERS).filter(([, option]) => shell.options.has(option));
      return letters.map(([letter]) => letter).join("") + { string: "c", stdin: "s", file: "" }[shell.input];
    }
    default:
      return Number(name) === 0 ? shell.name : shell.positional[Number(name) - 1];
  }
}

/**
 * Resolves `${!name}` to the parameter that another one names. For a name reference, the value is the name that it
 * holds.
 */
async function resolveIndirectParameter(
  shell: ShellState,
  name: string,
  subscript?: string,
): Promise<ResolvedParameter> {
  const variable = shell.variables.find(name);
  const end = hasAttribute(variable, "n") && subscript === undefined ? followNameRefs(shell, { name }) : undefined;
  if (end && end.name !== name) return { label: name, value: formatReference(end) };
  const { value, label } = await resolveParameter(shell, name, subscript);
  if (value === undefined || (typeof value === "object" && value.length === 0)) {
    if (isName(name) && (!variable || hasAttribute(variable, "n")))
      throw new ShellError(`${label}: invalid indirect expansion`);
    return { label: `!${label}`, value: undefined };
  }
  const text = typeof value === "string" ? value : value.join(" ");
  const target = /^(\d+|[-@*#?$!])$/.test(text) ? { name: text } : parseReference(text);
  if (!target) throw new ShellError(`${text}: invalid variable name`);
  return { ...(await resolveParameter(shell, target.name, target.subscript)), label: `!${label}` };
}

function listArrayKeys(shell: ShellState, name: string): string[] {
  const { value } = findTargetVariable(shell, name) ?? {};
  if (typeof value === "object") return value.keys().map(String);
  return value === undefined ? [] : ["0"];
}

export function mapValue(
  value: ResolvedParameter["value"],
  change: (item: string) => string,
): ResolvedParameter["value"] {
  return typeof value === "object" ? value.map(change) : value === undefined ? value : change(value);
}
