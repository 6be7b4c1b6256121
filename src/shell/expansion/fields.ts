import type { ShellState } from "../state/shell.ts";
import { remembering } from "../syntax/words.ts";
import { characters } from "../text/bytes.ts";
import type { Piece } from "./pieces.ts";

const delimiterPattern = remembering((key: string): RegExp => {
  const hex = (byte: string): string => `\\x${byte.charCodeAt(0).toString(16).padStart(2, "0")}`;
  const delimiters = characters(key.slice(1), key[0] === "1").map((character) => [...character].map(hex).join(""));
  return new RegExp(`(${delimiters.join("|") || "(?!)"})`);
});

/** Cuts text at each character of IFS. The delimiters are kept, at the odd positions. */
export function cutAtDelimiters(shell: ShellState, text: string): string[] {
  return text.split(delimiterPattern(`${Number(shell.utf8)}${shell.ifs}`));
}

export function isBlank(delimiter: string): boolean {
  return /^[ \t-\r]$/.test(delimiter);
}

/** Word splitting. Blanks in IFS run together and around any other delimiter, each of which ends a field. */
export function splitFields(shell: ShellState, pieces: Piece[]): Piece[][] {
  const fields: Piece[][] = [];
  let field: Piece[] = [];
  let endedByBlank = false;

  const delimit = (blank: boolean): void => {
    if (field.length > 0 || (!blank && !endedByBlank)) fields.push(field);
    endedByBlank = blank && (endedByBlank || field.length > 0);
    field = [];
  };

  for (const piece of pieces) {
    if (piece.kind === "expanded") {
      for (const [index, text] of cutAtDelimiters(shell, piece.text).entries()) {
        if (index % 2 === 1) delimit(isBlank(text));
        else if (text !== "") field.push({ kind: "expanded", text });
      }
    } else if (piece.kind === "gap" || piece.kind === "break") {
      delimit(piece.kind === "break" || isBlank(shell.ifs[0] ?? " "));
    } else if (piece.kind === "quoted" || piece.text !== "") {
      field.push(piece);
    }
  }
  if (field.length > 0) fields.push(field);
  return fields;
}
