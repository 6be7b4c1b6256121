import { dirname, join, parse, relative, sep } from "node:path";
import { foldersDown } from "../../../core/paths.ts";
import { ignorePattern, type PathTest } from "../../../policy/patterns.ts";
import type { Scene } from "./command.ts";
import { settingsText, statusOf } from "./places.ts";

export interface Rule {
  matches: PathTest;
  /** It began with `!`. */
  negated: boolean;
}

interface Level {
  folder: string;
  isRepository: boolean;
  /** The rules of each kind of ignore file, in order of rank. */
  files: Rule[][];
}

export function ruleOf(line: string): Rule {
  const negated = line.startsWith("!");
  return { negated, matches: ignorePattern(negated ? line.slice(1) : line) };
}

/** Tells whether ignore files leave an entry out (true), bring it in even if it is hidden (false), or do not say. */
export function ignoreFiles(
  names: string[],
  scene: Scene,
): (path: string, isFolder: boolean) => Promise<boolean | undefined> {
  const chains = new Map<string, Level[]>();

  async function chainOf(folder: string): Promise<Level[]> {
    let chain: Level[] = chains.get(folder) ?? [];
    if (chain.length > 0) return chain;
    for (const each of foldersDown(parse(folder).root, folder)) {
      chain = chains.get(each) ?? [await levelOf(each, names, scene), ...chain];
      chains.set(each, chain);
    }
    return chain;
  }

  return async (path, isFolder) => {
    const chain = await chainOf(dirname(path));
    const inRepository = chain.slice(0, chain.findIndex((level) => level.isRepository) + 1);
    for (const [rank, name] of names.entries()) {
      for (const { folder, files } of name === ".gitignore" ? inRepository : chain) {
        if (!files[rank]?.length) continue;
        const route = relative(folder, path).replaceAll(sep, "/");
        const rule = files[rank].findLast(({ matches }) => matches(route, isFolder));
        if (rule) return !rule.negated;
      }
    }
    return undefined;
  };
}

async function levelOf(folder: string, names: string[], scene: Scene): Promise<Level> {
  const texts = await Promise.all(names.map((name) => settingsText(join(folder, name), scene)));
  const linesOf = (text = ""): string[] => text.split("\n").map((line) => line.trimEnd());
  const files = texts.map((text) =>
    linesOf(text)
      .filter((line) => /^[^#]/.test(line))
      .map(ruleOf),
  );
  return { folder, files, isRepository: (await statusOf(join(folder, ".git"), scene)) !== undefined };
}
