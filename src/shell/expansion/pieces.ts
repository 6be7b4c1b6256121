import { escapeGlob } from "../patterns/glob.ts";
import type { ShellState } from "../state/shell.ts";
import { characterAt } from "../text/bytes.ts";

/**
 * A stretch of an expanded word that remembers where it came from.
 *
 * - `literal` text stood unquoted in the script. It can be a glob.
 * - `expanded` text came from an unquoted expansion. It is split too.
 * - `quoted` text is neither, and makes a field even when it is empty.
 * - A `gap` lies between the items of `$@`, and a `break` between those of `"$@"`. Their text joins the items
 *   where only one string is wanted.
 * - `nothing` is what `"$@"` leaves when there are no items.
 */
export interface Piece {
  kind: "literal" | "expanded" | "quoted" | "gap" | "break" | "nothing";
  text: string;
}

/** Where a word stands. */
export interface Context {
  /** `nested` is inside the inner quotes of `"${name:-"word"}"`. */
  quoting: "none" | "double" | "nested" | "document";
  /** Whether it is the word in `${name:-word}`, whose unquoted text is split. */
  isOperand?: boolean;
  /** Whether it is assigned, which makes a `~` after a colon count. */
  isAssigned?: boolean;
}

export function expansionPiece(text: string, context: Context): Piece {
  return { kind: context.quoting === "none" ? "expanded" : "quoted", text };
}

/** What `"$*"` puts between items. */
export function starSeparator(shell: ShellState): string {
  return characterAt(shell.ifs, 0, shell.utf8);
}

export function listPieces(shell: ShellState, items: readonly string[], isStar: boolean, context: Context): Piece[] {
  const isQuoted = context.quoting !== "none";
  const separator = isStar && context.quoting !== "document" ? starSeparator(shell) : " ";
  if (isStar && isQuoted) return [{ kind: "quoted", text: items.join(separator) }];
  if (items.length === 0) return [{ kind: "nothing", text: "" }];
  const between: Piece = { kind: isQuoted ? "break" : "gap", text: separator };
  return items.flatMap((item) => [between, expansionPiece(item, context)]).slice(1);
}

export function joinPieces(pieces: Piece[]): string {
  return pieces.reduce((joined, { text }) => joined + text, "");
}

export function patternOf(pieces: Piece[]): string {
  return pieces.reduce((pattern, { kind, text }) => pattern + (kind === "quoted" ? escapeGlob(text) : text), "");
}
