import { closeSync, existsSync, openSync, readFileSync, statSync, writeSync } from "node:fs";
import { dirname, join } from "node:path";
import type { AgentRuntime } from "../../../agent/index.ts";
import type { Session } from "../../../core/events.ts";
import { listHistoryFiles, parseHistoryEntry } from "../../../store/history.ts";
import { findFolders } from "../../../workspace/workspace.ts";

/** Erases what was typed in a session from the REPL's history. It reads the session's events. */
export function eraseTypedLines({ rules }: AgentRuntime, session: Session): void {
  const prompts = promptsOf(session);
  for (const file of listHistoryFiles(join(rules.dirs.data, "history.jsonl"))) {
    blankLines(file, (line) => {
      const typed = parseHistoryEntry(line);
      return typed !== undefined && (typed.session === session.id || prompts.has(comparable(typed.text)));
    });
  }
}

/** A line may name no session, or have been typed ahead in the one before. */
function promptsOf(session: Session): Set<string> {
  const prompts = new Set<string>();
  for (const { data } of session.read(["user.prompted", "prompt.queued"])) {
    const [words] = data.content;
    if (words?.type === "text") prompts.add(comparable(words.text));
  }
  return prompts;
}

/** The history puts pasted mentions in backticks. */
function comparable(text: string): string {
  return text.replaceAll("`", "").trim();
}

/** Makes lines empty strings where they stand, so that a line which another process adds meanwhile is not lost. */
function blankLines(file: string, isUnwanted: (line: string) => boolean): void {
  if (!statSync(file, { throwIfNoEntry: false })?.isFile()) return;
  const descriptor = openSync(file, "r+");
  try {
    let position = 0;
    for (const bytes of readFileSync(descriptor, "latin1").split("\n")) {
      const line = new TextDecoder().decode(Buffer.from(bytes, "latin1"));
      if (isUnwanted(line)) writeSync(descriptor, '""'.padEnd(bytes.length), position);
      position += bytes.length + 1;
    }
  } finally {
    closeSync(descriptor);
  }
}

/** A folder that has gone may have been a workspace itself, or have lain in one. */
export function possibleRoots(folder: string, home: string): string[] {
  if (existsSync(folder)) return [findFolders(folder, home).root];
  return folder === dirname(folder) ? [] : [folder, ...possibleRoots(dirname(folder), home)];
}
