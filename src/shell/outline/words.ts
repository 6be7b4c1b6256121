import type { Word, WordPart } from "unbash";

/** A word of a command, as far as the script's text tells. */
export interface OutlineWord {
  /** Its value if that is known, and otherwise its source. */
  text: string;
  known: boolean;
  /** Set if it holds unquoted wildcards: the word as a pattern, with all else escaped. */
  glob?: string;
  /** The words that an unknown one becomes if its variables have the values last given to them. */
  guess?: string[];
}

export interface Variables {
  /** Undefined if the script may have changed it. */
  home?: string;
  likely: ReadonlyMap<string, string[]>;
}

/** Text that the word's neighbouring pieces are joined to. */
interface Piece {
  text: string;
  glob?: boolean;
  guessed?: boolean;
}

const MAX_ALTERNATIVES = 256;
/** Stands between the words of a guess. No argument can hold it. */
const BREAK = "\0";

/** The words that one word of the source becomes, after braces, tilde and quotes. */
export function readWord(word: Word, variables: Variables): OutlineWord[] {
  const unknown = { text: word.text, known: false };
  const parts = word.parts ?? [{ type: "Literal", text: word.text, value: word.value, pos: word.pos, end: word.end }];
  let alternatives: Piece[][] = [[]];
  for (const part of parts) {
    const choices = choicesOf(part, variables, false);
    if (!choices || alternatives.length * choices.length > MAX_ALTERNATIVES) return [unknown];
    alternatives = alternatives.flatMap((pieces) => choices.map((choice) => [...pieces, choice]));
  }
  const words = alternatives.map(joinPieces);
  if (/^(~|\{(.*,)?~|\w+=~)/s.test(word.text)) {
    const { home } = variables;
    if (home === undefined || words.some(({ text }) => /^(\w+=)?~[^/]/.test(text))) return [unknown];
    for (const each of words) expandTilde(each, home);
  }
  if (!alternatives.flat().some((piece) => piece.guessed)) return words;
  return [{ ...unknown, guess: words.flatMap(({ text }) => text.split(BREAK)) }];
}

function expandTilde(word: OutlineWord, home: string): void {
  const tilde = /(?<=^(\w+=)?)~/;
  word.text = word.text.replace(tilde, () => home);
  if (word.glob) word.glob = word.glob.replace(tilde, () => escapeGlob(home));
}

function escapeGlob(text: string): string {
  return text.replace(/[\\*?[\]{}!]/g, "\\$&");
}

function joinPieces(pieces: Piece[]): OutlineWord {
  const text = pieces.map((piece) => piece.text).join("");
  if (!pieces.some((piece) => piece.glob)) return { text, known: true };
  return {
    text,
    known: true,
    glob: pieces.map((piece) => (piece.glob ? piece.text : escapeGlob(piece.text))).join(""),
  };
}

function choicesOf(part: WordPart, variables: Variables, quoted: boolean): Piece[] | undefined {
  switch (part.type) {
    case "Literal":
    case "SingleQuoted":
      return [{ text: part.value }];
    case "AnsiCQuoted":
      return [{ text: part.value.replace(/\0.*/s, "") }];
    case "Glob":
      return /["'$`]|\[[:=.]/.test(part.text) ? undefined : [{ text: part.text, glob: true }];
    case "DoubleQuoted":
    case "LocaleString":
      return quotedPiece(part.parts, variables);
    case "BraceExpansion":
      if (!/^\{[^{}"'\\$`]*,[^{}"'\\$`]*\}$/.test(part.text)) return undefined;
      return part.text
        .slice(1, -1)
        .split(",")
        .map((text) => ({ text, glob: /[*?[]/.test(text) }));
    case "SimpleExpansion":
      return variablePiece(part.text.slice(1), variables, quoted);
    case "ParameterExpansion":
      if (part.prefix || part.index || (part.operation && !/^\$\{\w+:?[?-]/.test(part.text))) return undefined;
      return variablePiece(part.parameter, variables, quoted);
    default:
      return undefined;
  }
}

function quotedPiece(parts: readonly WordPart[], variables: Variables): Piece[] | undefined {
  const pieces = parts.map((part) => choicesOf(part, variables, true)?.[0]);
  if (!pieces.every((piece) => piece !== undefined)) return undefined;
  return [{ text: pieces.map((piece) => piece.text).join(""), guessed: pieces.some((piece) => piece.guessed) }];
}

function variablePiece(name: string, { home, likely }: Variables, quoted: boolean): Piece[] | undefined {
  if (name === "HOME" && home !== undefined && (quoted || !/[\s*?[]/.test(home))) return [{ text: home }];
  const text = likely.get(name)?.join(BREAK);
  if (text === undefined) return undefined;
  return [{ text: quoted ? text : text.trim().replace(/\s+/g, BREAK), guessed: true }];
}
