import { closeSync, constants, fchmodSync, fstatSync, ftruncateSync, openSync, readSync, writeFileSync } from "node:fs";
import { getErrorMessage, Problem } from "../../../../core/errors.ts";

/** How every page begins, which tells it from a file of the user's. */
export const OPENING = `<!doctype html>
<html lang="en"><head><meta charset="utf-8"><meta name="generator" content="bmo debugger">`;

/** Only its owner can read it. It replaces nothing but an earlier page, or an empty file. */
export function savePage(path: string, source: string, shownName: string): void {
  let file: number | undefined;
  try {
    file = openSync(path, constants.O_RDWR | constants.O_CREAT, 0o600);
    if (fstatSync(file).isFile()) clear(file, shownName);
    writeFileSync(file, source);
  } catch (error) {
    if (error instanceof Problem) throw error;
    throw new Problem(
      `Cannot write ${shownName}: ${getErrorMessage(error)}. Name a file in a folder that you can write to.`,
    );
  } finally {
    if (file !== undefined) closeSync(file);
  }
}

function clear(file: number, shownName: string): void {
  const head = Buffer.alloc(OPENING.length);
  if (readSync(file, head, 0, head.length, 0) > 0 && head.toString() !== OPENING) {
    throw new Problem(`${shownName} is not a page of the debugger's, and was left as it is. Name another file.`);
  }
  fchmodSync(file, 0o600);
  ftruncateSync(file);
}
