// Compiles the patterns that name paths and hosts.

/** Tests a path that is relative to the pattern's folder and has `/` between its names. */
export type PathTest = (path: string, isFolder: boolean) => boolean;

/** Compiles one line of gitignore syntax, without its `!`. It tests the entry itself, not the folders above it. */
export function compileIgnorePattern(pattern: string): PathTest {
  const body = pattern.replace(/\/+$/, "");
  const foldersOnly = body !== pattern;
  const anchored = body.includes("/") ? body.replace(/^\//, "") : `**/${body}`;
  const glob = new Bun.Glob(anchored.replace(/^!/, "\\!"));
  return (path, isFolder) => (isFolder || !foldersOnly) && glob.match(path);
}

/** Compiles a pattern of `find -name` or `grep --include`, in which `*` also matches `/`, and braces are only text. */
export function compileWildcard(pattern: string): (text: string) => boolean {
  const flatten = (text: string): string => text.replaceAll("/", "\u0001");
  const glob = new Bun.Glob(flatten(pattern).replace(/\\.|[{}]|^!/gs, (found) => `\\${found.at(-1)}`));
  return (text) => glob.match(flatten(text));
}

/**
 * Finds the entry of `allowed_hosts` that covers a host. One without a port covers every port, and `*.` any subdomain.
 */
export function findAllowedHost(host: string, entries: readonly string[]): string | undefined {
  const names = [host, host.replace(/:\d+$/, "")];
  return entries.find((entry) =>
    names.some((name) => (entry.startsWith("*.") ? name.endsWith(entry.slice(1)) : name === entry)),
  );
}
