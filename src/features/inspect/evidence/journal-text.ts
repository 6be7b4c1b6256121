import { formatTime, plural } from "../../../core/format.ts";
import type { Journal, JournalEntry, Posture } from "./journal.ts";

export function journalMarkdown({ days, time_zone }: Journal): string {
  const sections = days.flatMap(({ date, entries }) => [
    `## ${date}`,
    entries.map((entry) => `- ${lineOf(entry, codeSpan)}`).join("\n"),
  ]);
  const preface = days.length > 0 ? `Times are in ${time_zone}.` : "Nothing was recorded.";
  return ["# Journal", preface, ...sections].join("\n\n");
}

export function renderPosture({ days, sessions }: Posture): string {
  if (days.length === 0) return "The journal of this project is empty.";
  const sections = days.map(({ date, entries }) =>
    [date, ...entries.map((entry) => lineOf(entry, String))].join("\n  "),
  );
  const footer = `These are the latest lines. \`bmo journal export\` prints all, from ${plural(sessions, "session")}.`;
  return [...sections, footer].join("\n\n");
}

function lineOf({ time, lead, text, cite }: JournalEntry, quote: (text: string) => string): string {
  return `${formatTime(Date.parse(time)).slice(11)} ${lead}${text && `: ${quote(text)}`} (${cite})`;
}

/** No dialect of Markdown finds a link, a mention or markup inside one. */
function codeSpan(text: string): string {
  const fence = "`".repeat(Math.max(0, ...(text.match(/`+/g) ?? []).map((run) => run.length)) + 1);
  const gap = fence.length > 1 ? " " : "";
  return fence + gap + text + gap + fence;
}
