// Helps to erase what a deleted session leaves outside the log: lines in the REPL's history, and undo snapshots.
import { closeSync, existsSync, openSync, readFileSync, statSync, writeSync } from "node:fs";
import { dirname, join } from "node:path";
import type { AgentRuntime } from "../../../agent/index.ts";
import type { Session } from "../../../core/events.ts";
import { listHistoryFiles, parseHistoryEntry } from "../../../store/history.ts";
import { findFolders } from "../../../workspace/workspace.ts";

/** Erases what was typed in a session from the REPL's history. It reads the session's events. */
export function eraseTypedLines({ dirs }: AgentRuntime, session: Session): void {
  const prompts = collectPrompts(session);
  for (const file of listHistoryFiles(join(dirs.data, "history.jsonl"))) {
    blankLines(file, (line) => {
      const typed = parseHistoryEntry(line);
      return typed !== undefined && (typed.session === session.id || prompts.has(normalizePrompt(typed.text)));
    });
  }
}

/** A line may name no session, or have been typed ahead in the one before. */
function collectPrompts(session: Session): Set<string> {
  const prompts = new Set<string>();
  for (const { data } of session.read(["user.prompted", "prompt.queued"])) {
    const [words] = data.content;
    if (words?.type === "text") prompts.add(normalizePrompt(words.text));
  }
  return prompts;
}

/** The history puts pasted mentions in backticks. */
function normalizePrompt(text: string): string {
  return text.replaceAll("`", "").trim();
}

/** Overwrites lines in place with empty strings, so that a line which another process adds meanwhile is not lost. */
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
export function listPossibleRoots(folder: string, home: string): string[] {
  if (existsSync(folder)) return [findFolders(folder, home).root];
  return folder === dirname(folder) ? [] : [folder, ...listPossibleRoots(dirname(folder), home)];
}
