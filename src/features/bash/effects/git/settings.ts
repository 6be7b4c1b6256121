import { dirname, isAbsolute } from "node:path";
import type { Scene } from "../command.ts";
import { homeOf, settingsText } from "../places.ts";

/** A key, whose section and last part are in lower case, and its value. */
export type Setting = [key: string, value: string];

const MAX_FILES = 50;
const TOKEN =
  /\s+|[#;].*|\[([\w.-]*)(?:\s+"((?:\\.|[^"\\\n])*)")?\]|([a-z][\w-]*)[ \t]*(?:=((?:\\\r?\n|\\.|"(?:\\\r?\n|\\.|[^"\\\n])*"|[^"\\\n#;])*))?/iy;

/** Undefined if the text is not as git's config files are. */
function parseSettings(text: string): Setting[] | undefined {
  const settings: Setting[] = [];
  let section = "";
  TOKEN.lastIndex = 0;
  while (TOKEN.lastIndex < text.length) {
    const match = TOKEN.exec(text);
    if (!match) return undefined;
    const [, name, subsection, key, value = "true"] = match;
    if (name !== undefined) section = name.toLowerCase();
    if (subsection !== undefined) section += `.${subsection.replace(/\\(.)/g, "$1")}`;
    if (key) settings.push([`${section}.${key.toLowerCase()}`, value.trim().replace(/\\\r?\n|\\(.)|"/g, "$1")]);
  }
  return settings;
}

/** The settings in these files and in all that they might include. Undefined if one of them cannot be understood. */
export async function readSettings(files: string[], scene: Scene): Promise<Setting[] | undefined> {
  const pending = new Set(files);
  const settings: Setting[] = [];
  for (const file of pending) {
    const text = pending.size > MAX_FILES ? undefined : await settingsText(file, scene);
    const own = text === undefined ? undefined : parseSettings(text);
    if (!own) return undefined;
    for (const [key, value] of own) {
      if (!/^include(if\..*)?\.path$/s.test(key)) {
        settings.push([key, value]);
        continue;
      }
      if (/^(~[^/]|%\(|:\()/.test(value)) return undefined;
      const path = value.replace(/^~(?=\/)/, () => homeOf(scene));
      const included = isAbsolute(path) ? path : `${dirname(file)}/${path}`;
      settings.push(["include.path", included]);
      pending.add(included);
    }
  }
  return settings;
}

export function valuesOf(key: string, settings: Setting[]): string[] {
  return settings.flatMap(([each, value]) => (each === key ? [value] : []));
}

/** A password in a URL, a token in place of its user name, or a key that is meant for one. */
export function holdsCredential([key, value]: Setting): boolean {
  const isInUrl = /:\/\/[^/\s:@]*:[^/\s@]+@|https?:\/\/[^/\s:@]{20,}@/.test(`${key} ${value}`);
  return isInUrl || (value !== "" && /(\.extraheader|token|password|secret|\.smtppass)$/.test(key));
}
