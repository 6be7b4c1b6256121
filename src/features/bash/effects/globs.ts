import { isAbsolute, resolve } from "node:path";
import { wildcard } from "../../../policy/patterns.ts";
import type { OutlineWord } from "../../../shell/outline.ts";
import type { Context, Word } from "./command.ts";
import { entriesOf, statusOf } from "./places.ts";

const MAX_MATCHES = 5000;

/** A word as the command will get it. What a wildcard matches now is a forecast, so those words stay open. */
export async function expand(word: OutlineWord, context: Context): Promise<Word[]> {
  const open = context.starter === "bmo" ? "later" : "unseen";
  if (!word.known) return [{ ...word, open }];
  if (word.glob === undefined) return [word];
  if (context.cwd === undefined && !isAbsolute(word.glob)) {
    return [{ text: word.text, known: false, open: context.lost ? "unseen" : "later" }];
  }
  const matches = await matchesOf(word.glob, context);
  if (!matches) return [{ text: word.text, known: false, open }];
  return (matches.length > 0 ? matches : [word.text]).map((text) => ({ ...word, text, open }));
}

async function matchesOf(glob: string, { cwd = "/", scene, starter }: Context): Promise<string[] | undefined> {
  let paths = [""];
  for (const [index, segment] of glob.split("/").entries()) {
    const join = (path: string, name: string): string => (index === 0 ? name : `${path}/${name}`);
    if (!/[*?[]/.test(segment.replace(/\\./gs, ""))) {
      paths = paths.map((path) => join(path, segment.replace(/\\(.)/gs, "$1")));
      continue;
    }
    const matches = wildcard(segment);
    const found: string[] = [];
    for (const path of paths) {
      scene.signal.throwIfAborted();
      const entries = await entriesOf(resolve(cwd, index === 0 ? "." : `${path}/`), scene);
      // Other shells let `.*` match `..`.
      const names = [...entries.map(({ name }) => name), ...(starter === "bmo" ? [] : [".."])].sort();
      const visible = names.filter((name) => segment.startsWith(".") || !name.startsWith("."));
      found.push(...visible.filter(matches).map((name) => join(path, name)));
      if (found.length > MAX_MATCHES) return undefined;
    }
    paths = found;
  }
  const present = await Promise.all(paths.map((path) => statusOf(isAbsolute(path) ? path : `${cwd}/${path}`, scene)));
  return paths.filter((_, index) => present[index]);
}
