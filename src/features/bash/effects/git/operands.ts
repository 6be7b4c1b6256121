import { isAbsolute, posix, relative } from "node:path";
import { wildcard } from "../../../../policy/patterns.ts";
import type { Word } from "../command.ts";
import { placeOf, statusOf } from "../places.ts";
import type { Inquiry } from "./shown.ts";

export function targetsOf({ name, parsed }: Inquiry): Word[] {
  return parsed.operands.slice(name === "grep" && !parsed.has("-e -f") ? 1 : 0);
}

export async function sortOperands(inquiry: Inquiry): Promise<{ revisions: string[]; pathspecs: string[] }> {
  const { parsed, scene } = inquiry;
  const words = targetsOf(inquiry);
  const texts = words.map(({ text }) => text);
  let count = parsed.beforeDashes === undefined ? 0 : parsed.beforeDashes - (parsed.operands.length - words.length);
  for (const word of parsed.beforeDashes === undefined ? words : []) {
    const place = await placeOf(word, inquiry);
    if (/^:[!^(]|^[^:{]*[*?[]/.test(word.text) || (place && (await statusOf(place.path, scene)))) break;
    count++;
  }
  return { revisions: texts.slice(0, Math.max(count, 0)), pathspecs: texts.slice(Math.max(count, 0)) };
}

/** Whether the pathspecs may choose a tracked file. Magic that is not understood chooses everything. */
export function chooser(pathspecs: string[], prefix: string, top: string): (name: string) => boolean {
  const EXCLUDE = /^:([!^]|\(exclude\))/;
  const testOf = (pathspec: string): ((name: string) => boolean) => {
    const route = isAbsolute(pathspec) ? relative(top, pathspec) : posix.join(prefix, pathspec);
    const path = posix.normalize(route).replace(/\/$/, "");
    const matches = wildcard(path);
    return (name) => path === "." || name === path || name.startsWith(`${path}/`) || matches(name);
  };
  const excluded = pathspecs.filter((text) => EXCLUDE.test(text)).map((text) => testOf(text.replace(EXCLUDE, "")));
  const wanted = pathspecs.filter((text) => !EXCLUDE.test(text));
  const included = wanted.some((text) => /^:|\[:/.test(text)) ? [] : wanted.map(testOf);
  return (name) =>
    (included.length === 0 || included.some((test) => test(name))) && !excluded.some((test) => test(name));
}

/** The path in `REV:path` or `:path`, from the repository's top. Undefined for a revision that names a commit. */
export function pathIn(revision: string, prefix: string): string | undefined {
  const path = revision.match(/^(?!:\/)(?:\{[^}]*\}|[^:{])*:(.*)$/s)?.[1];
  return path === undefined ? undefined : posix.join(/^\.\.?(\/|$)/.test(path) ? prefix : "", path);
}
