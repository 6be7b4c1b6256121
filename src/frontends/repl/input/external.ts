// This file opens the draft in the user's $VISUAL or $EDITOR.
import { existsSync } from "node:fs";
import { mkdtemp, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import type { Environment } from "../../../api/index.ts";
import { getErrorMessage, Problem } from "../../../core/errors.ts";
import { formatSize } from "../../../core/format.ts";
import { MAX_PASTE_BYTES } from "./keys.ts";

const IS_WINDOWS = process.platform === "win32";

/** Lets the user edit `text` in their own editor, which takes over the terminal until it ends. */
export async function editExternally(text: string, env: Environment): Promise<string> {
  const editor = env.VISUAL?.trim() || env.EDITOR?.trim() || (IS_WINDOWS ? "notepad" : "vi");
  let folder: string | undefined;
  try {
    folder = await mkdtemp(join(tmpdir(), "bmo-draft-"));
    const file = join(folder, "prompt.md");
    await writeFile(file, text && `${text}\n`, { mode: 0o600 });
    const child = Bun.spawn([...splitCommand(editor), file], { env, stdio: ["inherit", "inherit", "inherit"] });
    if ((await child.exited) !== 0) throw new Error(`it ended with ${child.signalCode ?? `code ${child.exitCode}`}`);
    return await readBack(file);
  } catch (error) {
    throw new Problem(
      `Editing with ${editor} failed: ${getErrorMessage(error)}. The draft is unchanged. To use another editor, set VISUAL.`,
    );
  } finally {
    if (folder) await rm(folder, { recursive: true, force: true });
  }
}

async function readBack(path: string): Promise<string> {
  const file = Bun.file(path);
  if (file.size > MAX_PASTE_BYTES + 1) throw new Error(`the text is over ${formatSize(MAX_PASTE_BYTES)}`);
  return new TextDecoder()
    .decode(await file.bytes())
    .replace(/\r\n?/g, "\n")
    .replace(/\n$/, "");
}

/** Quotes and backslashes group words as in a shell, but nothing is expanded or run. */
function splitCommand(command: string): string[] {
  if (/[\\/]/.test(command) && existsSync(command)) return [command];
  const words = command.match(/(?:"[^"]*"|'[^']*'|\\.|\S)+/g) ?? [];
  return words.map((word) =>
    word.replace(/"([^"]*)"|'([^']*)'|\\(.)/g, (all, double, single, escaped) => {
      return double ?? single ?? (IS_WINDOWS ? all : escaped);
    }),
  );
}
