import { basename, dirname, join, sep } from "node:path";
import ignore, { type Ignore } from "ignore";
import { textOf } from "./disk.ts";

interface Layer {
  folder: string;
  rules: Ignore;
}

/** The ignore rules of a tree, each file of them read on first need. They are good for one look at the tree. */
export class Ignores {
  readonly #root: string;
  readonly #layers = new Map<string, Layer[]>();
  readonly #ignoredFolders = new Map<string, boolean>();

  constructor(root: string) {
    this.#root = root;
  }

  hasFile(path: string): boolean {
    return this.hasFolder(dirname(path)) || this.#matches(path, "");
  }

  hasFolder(path: string): boolean {
    if (path.length <= this.#root.length) return false;
    const isIgnored = (): boolean => this.hasFolder(dirname(path)) || this.#matches(path, "/");
    return this.#ignoredFolders.getOrInsertComputed(path, isIgnored);
  }

  #matches(path: string, ending: string): boolean {
    for (const { folder, rules } of this.#layersIn(dirname(path))) {
      const route = folder === dirname(path) ? basename(path) : path.slice(folder.length + 1).replaceAll(sep, "/");
      const { ignored, unignored } = rules.test(route + ending);
      if (ignored || unignored) return ignored;
    }
    return false;
  }

  /** The nearest comes first. */
  #layersIn(folder: string): Layer[] {
    return this.#layers.getOrInsertComputed(folder, () => {
      const isTop = folder.length <= this.#root.length;
      const files = isTop ? [".gitignore", ".git/info/exclude"] : [".gitignore"];
      const own = files
        .map((file) => textOf(join(folder, file)))
        .filter(Boolean)
        .map((text) => ({ folder, rules: ignore({ ignorecase: false, allowRelativePaths: true }).add(text) }));
      return [...own, ...(isTop ? [] : this.#layersIn(dirname(folder)))];
    });
  }
}
