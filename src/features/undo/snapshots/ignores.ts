import { lstatSync, readFileSync } from "node:fs";
import ignore, { type Ignore } from "ignore";

/** Left out even where no ignore file says so. */
const ALWAYS_IGNORED = "node_modules/\n.venv/\n__pycache__/\n";

/** The ignore rules in force in a folder: its own, then those above. */
export interface Ignores {
  folder: string;
  rules: Ignore;
  above: Ignores | undefined;
  /** Differs when any of them does. */
  digest: bigint | number;
}

const compiled = new Map<string, Ignore>();

function layer(folder: string, own: string, above: Ignores | undefined): Ignores {
  const rules = compiled.getOrInsertComputed(own, () =>
    ignore({ ignorecase: false, allowRelativePaths: true }).add(own),
  );
  return { folder, rules, above, digest: Bun.hash(`${above?.digest}\0${own}`) };
}

export function ignoresAtTop(root: string): Ignores {
  return layer(root, ALWAYS_IGNORED + textOf(`${root}/.git/info/exclude`), undefined);
}

export function withGitignore(folder: string, above: Ignores): Ignores {
  return layer(folder, textOf(`${folder}/.gitignore`), above);
}

/** A folder's path ends in a slash. */
export function isIgnored(ignores: Ignores | undefined, path: string): boolean {
  if (!ignores) return false;
  const { ignored, unignored } = ignores.rules.test(path.slice(ignores.folder.length + 1));
  return ignored || (!unignored && isIgnored(ignores.above, path));
}

function textOf(file: string): string {
  try {
    return lstatSync(file).isFile() ? readFileSync(file, "utf8") : "";
  } catch {
    return "";
  }
}
