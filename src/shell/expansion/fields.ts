// These are the last steps in expanding a word: its pieces are split into fields by IFS, and globs are matched against
// files.
import { tryLstat, tryReadDir, tryStat } from "../io/files.ts";
import { compileGlob, escapeGlob, type Glob, hasWildcard, unescapeGlob } from "../patterns/glob.ts";
import { ShellError } from "../state/flow.ts";
import type { ShellState } from "../state/shell.ts";
import { memoizeByText } from "../syntax/words.ts";
import { characterAt, splitCharacters } from "../text/bytes.ts";

/**
 * A piece is a stretch of an expanded word that remembers where it came from.
 *
 * - `literal` text stood unquoted in the script. It can be a glob.
 * - `expanded` text came from an unquoted expansion. It is split too.
 * - `quoted` text is neither, and makes a field even when it is empty.
 * - A `gap` lies between the items of `$@`, and a `break` between those of `"$@"`. Their text joins the items
 *   where only one string is wanted.
 * - `nothing` is what `"$@"` leaves when there are no items.
 */
export interface WordPiece {
  kind: "literal" | "expanded" | "quoted" | "gap" | "break" | "nothing";
  text: string;
}

/** A context says where a word stands. */
export interface ExpansionContext {
  /** `nested` is inside the inner quotes of `"${name:-"word"}"`. */
  quoting: "none" | "double" | "nested" | "document";
  /** This says whether the word is the one in `${name:-word}`, whose unquoted text is split. */
  isOperand?: boolean;
  /** This says whether the word is being assigned, which makes a `~` after a colon count. */
  isAssigned?: boolean;
}

const compileDelimiters = memoizeByText((key: string): RegExp => {
  const hex = (byte: string): string => `\\x${byte.charCodeAt(0).toString(16).padStart(2, "0")}`;
  const delimiters = splitCharacters(key.slice(1), key[0] === "1").map((character) => [...character].map(hex).join(""));
  return new RegExp(`(${delimiters.join("|") || "(?!)"})`);
});

/** One pattern may look at this many names. The search holds up the other subshells, so it must end. */
const MAX_NAMES_VISITED = 1_000_000;

export function createPiece(text: string, context: ExpansionContext): WordPiece {
  return { kind: context.quoting === "none" ? "expanded" : "quoted", text };
}

/** Returns what `"$*"` puts between items. */
export function getStarSeparator(shell: ShellState): string {
  return characterAt(shell.ifs, 0, shell.utf8);
}

export function createListPieces(
  shell: ShellState,
  items: readonly string[],
  isStar: boolean,
  context: ExpansionContext,
): WordPiece[] {
  const isQuoted = context.quoting !== "none";
  const separator = isStar && context.quoting !== "document" ? getStarSeparator(shell) : " ";
  if (isStar && isQuoted) return [{ kind: "quoted", text: items.join(separator) }];
  if (items.length === 0) return [{ kind: "nothing", text: "" }];
  const between: WordPiece = { kind: isQuoted ? "break" : "gap", text: separator };
  return items.flatMap((item) => [between, createPiece(item, context)]).slice(1);
}

export function joinPieces(pieces: WordPiece[]): string {
  return pieces.reduce((joined, { text }) => joined + text, "");
}

export function toGlobPattern(pieces: WordPiece[]): string {
  return pieces.reduce((pattern, { kind, text }) => pattern + (kind === "quoted" ? escapeGlob(text) : text), "");
}

/** Cuts text at each character of IFS. The delimiters are kept, at the odd positions. */
export function cutAtDelimiters(shell: ShellState, text: string): string[] {
  return text.split(compileDelimiters(`${Number(shell.utf8)}${shell.ifs}`));
}

export function isBlank(delimiter: string): boolean {
  return /^[ \t-\r]$/.test(delimiter);
}

/** Splits a word into fields. Blanks in IFS run together and around any other delimiter, each of which ends a field. */
export function splitFields(shell: ShellState, pieces: WordPiece[]): WordPiece[][] {
  const fields: WordPiece[][] = [];
  let field: WordPiece[] = [];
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

/** Returns the files that a field names if it is a glob, or else the field itself. */
export function expandPathnames(shell: ShellState, field: WordPiece[]): string[] {
  const { options } = shell;
  const text = joinPieces(field);
  if (options.has("noglob") || !field.some((piece) => piece.kind !== "quoted" && /[*?[(]/.test(piece.text)))
    return [text];
  const pattern = toGlobPattern(field);
  if (!hasWildcard(pattern, options.has("extglob"))) return [text];
  const paths = findPaths(shell, pattern);
  if (paths.length === 0 && options.has("failglob")) throw new ShellError(`no match: ${text}`);
  return paths.length > 0 || options.has("nullglob") ? paths : [text];
}

export function findPaths(shell: ShellState, pattern: string): string[] {
  return new GlobSearch(shell).run(pattern);
}

class GlobSearch {
  private readonly ignored: string[][];
  private readonly showsHidden: boolean;
  private visited = 0;

  constructor(private readonly shell: ShellState) {
    const patterns = shell.variables.getText("GLOBIGNORE")?.match(/(?:\[(?:\[:\w+:\]|[^\]])*\]|\\.|[^:])+/g) ?? [];
    this.ignored = patterns.map((pattern) => pattern.split("/"));
    this.showsHidden = shell.options.has("dotglob") || patterns.length > 0;
  }

  run(pattern: string): string[] {
    const components = pattern.replace(/\\(.)/gs, (pair, next) => (next === "/" ? next : pair)).split("/");
    let paths = [""];
    for (const [index, component] of components.entries()) {
      const isLast = index === components.length - 1;
      if (this.isGlobstar(component) && components[index + 1] === "**") continue;
      // `**/` lists links to folders too, so it takes every name, and what is no folder then drops out.
      const listsFolders = this.isGlobstar(component) && index === components.length - 2 && components.at(-1) === "";
      paths = paths.flatMap((folder) => this.extend(folder, component, isLast || listsFolders));
      // The folder in which a final `**` starts keeps its slash only if it was spelled out.
      if (isLast && this.isGlobstar(component) && hasWildcard(components.slice(0, -1).join("/"), false))
        paths = paths.map((path) => path.replace(/\/$/, ""));
      if (listsFolders) paths = paths.map((path) => path.replace(/[^/]$/, "$&/"));
    }
    return paths.filter((path) => path !== "" && !this.isIgnored(path)).sort();
  }

  /**
   * Matches one component in `folder`, which is empty or ends with a slash. So do the results, unless the component is
   * the last.
   */
  private extend(folder: string, component: string, isLast: boolean): string[] {
    const { shell } = this;
    if (this.isGlobstar(component)) {
      if (!tryStat(shell.resolvePath(folder || "."))?.isDirectory()) return [];
      if (isLast || folder === "") return [folder, ...this.listRecursively(folder, isLast)];
      // Unless it starts the pattern, `**` can end at a link to a folder.
      return [folder, ...this.listRecursively(folder, true).map((path) => `${path}/`)];
    }
    if (!hasWildcard(component, shell.options.has("extglob"))) {
      const path = folder + unescapeGlob(component);
      if (!isLast) return [`${path}/`];
      return tryLstat(shell.resolvePath(path)) ? [path] : [];
    }
    const glob = this.compile(component);
    const dots =
      glob.startsWithDot && !shell.options.has("globskipdots") && this.ignored.length === 0 ? [".", ".."] : [];
    const names = [...dots, ...this.list(folder, glob.startsWithDot)].filter((name) => glob.matches(name));
    return names.map((name) => (isLast ? folder + name : `${folder}${name}/`));
  }

  /** Lists what `**` matches. Links are not followed, so the search cannot go round in a circle. */
  private listRecursively(folder: string, withFiles: boolean): string[] {
    return this.list(folder, false).flatMap((name) => {
      const path = folder + name;
      if (!tryLstat(this.shell.resolvePath(path))?.isDirectory()) return withFiles ? [path] : [];
      return [withFiles ? path : `${path}/`, ...this.listRecursively(`${path}/`, withFiles)];
    });
  }

  private list(folder: string, withHidden: boolean): string[] {
    const names = tryReadDir(this.shell.resolvePath(folder || "."));
    this.visited += names.length;
    if (this.visited > MAX_NAMES_VISITED) throw new ShellError(`a glob reaches more than ${MAX_NAMES_VISITED} files`);
    return withHidden || this.showsHidden ? names : names.filter((name) => !name.startsWith("."));
  }

  private isGlobstar(component: string): boolean {
    return component === "**" && this.shell.options.has("globstar");
  }

  private isIgnored(path: string): boolean {
    const names = path.split("/");
    const fits = (parts: string[]): boolean =>
      (parts.length === names.length || (parts.length < names.length && !!parts.at(-1)?.endsWith("*"))) &&
      parts.every((part, index) => this.compile(part).matches(names[index] ?? ""));
    return this.ignored.some(fits);
  }

  private compile(pattern: string): Glob {
    const { options, utf8 } = this.shell;
    return compileGlob(pattern, { utf8, ignoreCase: options.has("nocaseglob"), extglob: options.has("extglob") });
  }
}
