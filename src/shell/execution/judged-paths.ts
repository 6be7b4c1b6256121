import { isUtf8 } from "node:buffer";
import { linkStatOf } from "../io/files.ts";
import { ShellError } from "../state/flow.ts";
import type { ShellState } from "../state/shell.ts";
import { isAscii, toBuffer } from "../text/bytes.ts";

const MAX_PATH_LENGTH = 4096;

/**
 * The judge gets text, in which a name that is not UTF-8 no longer leads to its file. For a plain file that is
 * harmless, since its folder decides. Behind a link or folder of such a name, the judge would be blind.
 */
export function assertJudgeable(shell: ShellState, words: string[]): void {
  if (!shell.host.judge) return;
  const hidden = words.flatMap(possiblePaths).find((path) => hidesTarget(shell.path(path)));
  if (hidden === undefined) return;
  throw new ShellError(
    `${hidden}: policy cannot see through a link or folder whose name is not UTF-8; ask the user to rename it`,
  );
}

/** An argument can be a path, or hold one as `--file=PATH` and `-fPATH` do. */
function possiblePaths(word: string): string[] {
  if (isAscii(word) || word.length > MAX_PATH_LENGTH) return [];
  const optionLength = /^-\w+/.exec(word)?.[0].length ?? 0;
  const afterOption = Array.from({ length: optionLength }, (_, index) => word.slice(index + 1));
  return [word, word.slice(word.indexOf("=") + 1), ...afterOption];
}

function hidesTarget(path: string): boolean {
  const names = path.split("/");
  const odd = names.findIndex((name) => !isUtf8(toBuffer(name)));
  const stat = odd < 0 ? undefined : linkStatOf(names.slice(0, odd + 1).join("/"));
  return stat !== undefined && (stat.isDirectory() || stat.isSymbolicLink());
}
