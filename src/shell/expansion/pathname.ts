import { linkStatOf, namesIn, statOf } from "../io/files.ts";
import { compileGlob, type Glob, hasWildcard, unescapeGlob } from "../patterns/glob.ts";
import { ShellError } from "../state/flow.ts";
import type { ShellState } from "../state/shell.ts";
import { joinPieces, type Piece, patternOf } from "./pieces.ts";

/** How many names one pattern may look at. The search holds up the other subshells, so it must end. */
const MAX_NAMES_VISITED = 1_000_000;

/** The files that a field names if it is a glob, or else the field itself. */
export function expandPathnames(shell: ShellState, field: Piece[]): string[] {
  const { options } = shell;
  const text = joinPieces(field);
  if (options.has("noglob") || !field.some((piece) => piece.kind !== "quoted" && /[*?[(]/.test(piece.text)))
    return [text];
  const pattern = patternOf(field);
  if (!hasWildcard(pattern, options.has("extglob"))) return [text];
  const paths = findPaths(shell, pattern);
  if (paths.length === 0 && options.has("failglob")) throw new ShellError(`no match: ${text}`);
  return paths.length > 0 || options.has("nullglob") ? paths : [text];
}

export function findPaths(shell: ShellState, pattern: string): string[] {
  return new Search(shell).run(pattern);
}

class Search {
  private readonly ignored: string[][];
  private readonly showsHidden: boolean;
  private visited = 0;

  constructor(private readonly shell: ShellState) {
    const patterns = shell.variables.text("GLOBIGNORE")?.match(/(?:\[(?:\[:\w+:\]|[^\]])*\]|\\.|[^:])+/g) ?? [];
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

  /** `folder` is empty or ends with a slash, and so do the results unless the component is the last. */
  private extend(folder: string, component: string, isLast: boolean): string[] {
    const { shell } = this;
    if (this.isGlobstar(component)) {
      if (!statOf(shell.path(folder || "."))?.isDirectory()) return [];
      if (isLast || folder === "") return [folder, ...this.below(folder, isLast)];
      // Unless it starts the pattern, `**` can end at a link to a folder.
      return [folder, ...this.below(folder, true).map((path) => `${path}/`)];
    }
    if (!hasWildcard(component, shell.options.has("extglob"))) {
      const path = folder + unescapeGlob(component);
      if (!isLast) return [`${path}/`];
      return linkStatOf(shell.path(path)) ? [path] : [];
    }
    const glob = this.compile(component);
    const dots =
      glob.startsWithDot && !shell.options.has("globskipdots") && this.ignored.length === 0 ? [".", ".."] : [];
    const names = [...dots, ...this.list(folder, glob.startsWithDot)].filter((name) => glob.matches(name));
    return names.map((name) => (isLast ? folder + name : `${folder}${name}/`));
  }

  /** What `**` matches. Links are not followed, so the search cannot go round in a circle. */
  private below(folder: string, withFiles: boolean): string[] {
    return this.list(folder, false).flatMap((name) => {
      const path = folder + name;
      if (!linkStatOf(this.shell.path(path))?.isDirectory()) return withFiles ? [path] : [];
      return [withFiles ? path : `${path}/`, ...this.below(`${path}/`, withFiles)];
    });
  }

  private list(folder: string, withHidden: boolean): string[] {
    const names = namesIn(this.shell.path(folder || "."));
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
