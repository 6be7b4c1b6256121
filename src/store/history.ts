// The REPL's history has a line for each thing that the user has entered: a JSON list of its session and its text.
export interface HistoryEntry {
  text: string;
  /** The line was entered in this session. One that is a bare JSON string has none. */
  session?: string;
}

/** The older file comes first. */
export function listHistoryFiles(file: string): [older: string, newer: string] {
  return [`${file}.old`, file];
}

export function formatHistoryEntry({ text, session }: HistoryEntry): string {
  return JSON.stringify(session ? [session, text] : text);
}

/** Returns undefined for a line that is damaged or erased. */
export function parseHistoryEntry(line: string): HistoryEntry | undefined {
  try {
    const entry = JSON.parse(line);
    const [session, text] = Array.isArray(entry) ? entry : [undefined, entry];
    return typeof text === "string" && text ? { text, session } : undefined;
  } catch {
    return undefined;
  }
}
