import { lstatSync, readFileSync, type Stats } from "node:fs";
import type { Mask } from "../../../../core/mask.ts";
import { findSecrets, getSettingsKind } from "../../../../policy/secret-scan.ts";
import { shownText } from "../../../../workspace/text.ts";

const MAX_FILE_BYTES = 1024 * 1024;
/** With lines this long on average, a file is minified or is data, unless its lines are paragraphs. */
const MAX_MEAN_LINE_LENGTH = 1000;
const PROSE = /\.(md|mdx|markdown|txt|rst|adoc|tex)$/i;
const GENERATED = /(\.lock|[.-]lock\.(json|ya?ml)|go\.sum|\.min\.(js|css)|\.(js|css)\.map|\.svg)$/i;

/** Undefined for what is not worth reading, or is gone. */
export function statsOf(path: string): Stats | undefined {
  try {
    const stats = GENERATED.test(path) ? undefined : lstatSync(path);
    return stats?.isFile() && stats.size <= MAX_FILE_BYTES ? stats : undefined;
  } catch {
    return undefined;
  }
}

/** A file's text without secrets, and its hash. What is not source or prose, or cannot be read, is empty. */
export function readSource(path: string, mask: Mask, encoding: string | undefined): { text: string; hash: string } {
  const whole = textOf(path, encoding);
  let text = whole.length / whole.split("\n").length > MAX_MEAN_LINE_LENGTH && !PROSE.test(path) ? "" : whole;
  for (const { name, value } of findSecrets(text, getSettingsKind(path)))
    text = text.replaceAll(value, `[masked:${name}]`);
  // Line by line, so that a secret of several lines does not shift those after it.
  if (mask.text(text) !== text) text = text.split("\n").map(mask.text).join("\n");
  return { text, hash: Bun.hash(text).toString(16) };
}

function textOf(path: string, encoding: string | undefined): string {
  try {
    return (statsOf(path) && shownText(readFileSync(path), encoding)) ?? "";
  } catch {
    return "";
  }
}
