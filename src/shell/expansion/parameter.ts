import type { ParameterDefaultOperation, ParameterExpansionPart } from "unbash";
import { assign, follow, locate, valueAt } from "../state/assignment.ts";
import { ShellError } from "../state/flow.ts";
import type { ShellState } from "../state/shell.ts";
import { isName, isWholeArray } from "../syntax/names.ts";
import { caseSwapOf, isBadSubstitution, withLastJobMended } from "../syntax/parameters.ts";
import { segmentsOf } from "../syntax/words.ts";
import { characterCount } from "../text/bytes.ts";
import { changeLetters, removeAffix, replaceMatches, slice, swapCase } from "./operators.ts";
import { type Context, expansionPiece, joinPieces, listPieces, type Piece, starSeparator } from "./pieces.ts";
import { indirectSubject, keysOf, type Subject, subjectOf } from "./subject.ts";
import { transform } from "./transform.ts";
import { expandSegments, expandString } from "./words.ts";

/** `$name`. */
export async function expandSimpleParameter(shell: ShellState, name: string, context: Context): Promise<Piece[]> {
  const subject = await subjectOf(shell, name);
  assertSet(shell, subject);
  return piecesOf(shell, subject, context);
}

/** `${...}`. */
export async function expandParameter(
  shell: ShellState,
  written: ParameterExpansionPart,
  context: Context,
): Promise<Piece[]> {
  const part = withLastJobMended(written);
  const { parameter: name, prefix, operation } = part;
  const subscript = part.index?.text;
  if (isBadSubstitution(part)) throw new ShellError(`${part.text}: bad substitution`);
  if (prefix === "#") return [expansionPiece(String(await lengthOf(shell, name, subscript)), context)];
  if (operation?.type === "Names") {
    const isListed = (other: string): boolean =>
      other.startsWith(name) && shell.variables.find(other)?.value !== undefined;
    const names = shell.variables.names().filter(isListed);
    if (operation.operator === "*" && context.quoting === "none")
      return [expansionPiece(names.join(starSeparator(shell)), context)];
    return joinedLikeStar(shell, listPieces(shell, names, operation.operator === "*", context), context);
  }
  if (prefix === "!" && isWholeArray(subscript) && !operation) {
    const keys = keysOf(shell, name);
    if (subscript === "*" && shell.ifs === "" && context.quoting === "none")
      return [expansionPiece(keys.join(" "), context)];
    const pieces = listPieces(shell, keys, subscript === "*", context);
    return context.quoting === "none" ? pieces : joinedLikeStar(shell, pieces, context);
  }

  const subject = await (prefix === "!" ? indirectSubject : subjectOf)(shell, name, subscript);
  if (operation?.type === "Default") return applyDefault(shell, subject, operation, context);
  assertSet(shell, subject);
  const pieces = piecesOf(shell, { ...subject, value: await operate(shell, subject, part) }, context);
  const keepsSpaces = context.quoting === "none" && /^(Slice|Replace|CaseModification)$/.test(operation?.type ?? "");
  return !operation || keepsSpaces ? pieces : joinedLikeStar(shell, pieces, context);
}

/** Where one string is wanted, the items that some operators give are joined like those of `$*`. */
function joinedLikeStar(shell: ShellState, pieces: Piece[], { quoting }: Context): Piece[] {
  if (shell.ifs === "" || quoting === "document") return pieces;
  return pieces.map((piece) =>
    piece.kind === "gap" || piece.kind === "break" ? { ...piece, text: starSeparator(shell) } : piece,
  );
}

async function operate(shell: ShellState, subject: Subject, part: ParameterExpansionPart): Promise<Subject["value"]> {
  const { operation, text } = part;
  switch (operation?.type) {
    case "Remove":
      return removeAffix(shell, subject, operation);
    case "Replace":
      return replaceMatches(shell, subject, operation);
    case "Slice":
      return slice(shell, subject, operation);
    case "CaseModification":
      return changeLetters(shell, subject, operation);
    case "Transform":
      return transform(shell, subject, operation.operand.text, text);
    case "Unknown":
      return swapCase(shell, subject, caseSwapOf(part) ?? "");
    default:
      return subject.value;
  }
}

function piecesOf(shell: ShellState, { value = "", isStar = false }: Subject, context: Context): Piece[] {
  return typeof value === "string" ? [expansionPiece(value, context)] : listPieces(shell, value, isStar, context);
}

function assertSet(shell: ShellState, { value, label, reference }: Subject): void {
  if (value !== undefined || !shell.options.has("nounset")) return;
  throw new ShellError(`${reference || label.length > 1 ? "" : "$"}${label}: unbound variable`, "shell");
}

async function lengthOf(shell: ShellState, name: string, subscript: string | undefined): Promise<number> {
  const whole = isName(name) && isWholeArray(subscript) ? follow(shell, { name }) : undefined;
  const array = whole && shell.variables.find(whole.name)?.value;
  if (typeof array === "object" && isWholeArray(subscript)) return array.size;
  if (whole && array === undefined && shell.options.has("nounset")) throw new ShellError(`${name}: unbound variable`);
  const subject = await subjectOf(shell, name, subscript);
  if (subscript === undefined || typeof shell.variables.find(subject.reference?.name ?? name)?.value !== "object")
    assertSet(shell, subject);
  if (subject.isOutOfRange) throw new ShellError(`\${#${subject.label}}: bad substitution`);
  const { value = "" } = subject;
  return typeof value === "string" ? characterCount(value, shell.utf8) : value.length;
}

function isMissing(shell: ShellState, { value, isStar }: Subject, orEmpty: boolean, context: Context): boolean {
  if (typeof value !== "object") return value === undefined || (orEmpty && value === "");
  const separator = isStar && context.quoting !== "none" ? starSeparator(shell) : " ";
  return value.length === 0 || (orEmpty && value.join(separator) === "");
}

async function applyDefault(
  shell: ShellState,
  subject: Subject,
  { operator, operand }: ParameterDefaultOperation,
  context: Context,
): Promise<Piece[]> {
  const missing = isMissing(shell, subject, operator.startsWith(":"), context);
  const sign = operator.at(-1);
  if (missing === (sign === "+")) return piecesOf(shell, subject, context);
  if (sign === "?") {
    const usual = operator === "?" ? "parameter not set" : "parameter null or not set";
    throw new ShellError(`${subject.label}: ${(await expandString(shell, operand)) || usual}`, "shell");
  }
  const quoting = context.quoting === "nested" ? "double" : context.quoting;
  const pieces = await expandSegments(shell, segmentsOf(operand), { ...context, quoting, isOperand: true });
  // Unlike a bare "$@", "${name:-$@}" makes a field even when there are no arguments.
  if (sign !== "=") return pieces.filter(({ kind }) => kind !== "nothing");
  if (!subject.reference) throw new ShellError(`$${subject.label}: cannot assign in this way`);
  await assign(shell, subject.reference, joinPieces(pieces));
  return [expansionPiece(valueAt(shell, await locate(shell, subject.reference)) ?? "", context)];
}
