// The journal is a dated account of a project's sessions, in the words that the agent and the features give their
// events.
import { type AgentRuntime, collectWordings, type FeatureManifest, type JournalLine } from "../../../agent/index.ts";
import { UsageProblem } from "../../../core/errors.ts";
import type { Session } from "../../../core/events.ts";
import { excerptLine, formatTime, plural, takeWhileFits } from "../../../core/format.ts";
import { memoizeWeakly } from "../../../core/memo.ts";
import { isWithin } from "../../../core/paths.ts";
import type { SessionRow } from "../../../store/log.ts";
import { createSeries, type NumberedEntry, type Series } from "./series.ts";

interface JournalEntry extends Required<JournalLine> {
  /** This names the entry's event, as in `ses_x#12`. */
  cite: string;
  session_id: string;
  seq: number;
  time: string;
}

interface Journal {
  source: "log";
  /** The dates are in this zone, but the times are in UTC. */
  time_zone: string;
  days: { date: string; entries: JournalEntry[] }[];
}

interface RecentJournal extends Journal {
  /** The whole journal covers this many sessions. */
  sessions: number;
}

/** The status looks into this many of the latest sessions. */
const RECENT_SESSIONS = 20;
/** The limit is in characters, and keeps the status within what a tool result may hold. */
const MAX_STATUS_LENGTH = 40_000;

export const getJournalSeries: (manifests: readonly FeatureManifest[]) => Series<JournalLine> = memoizeWeakly(
  (manifests) => {
    const makers = Object.entries(collectWordings(manifests)).flatMap(([type, { journal }]) =>
      journal ? [[type, journal]] : [],
    );
    return createSeries("journal", Object.fromEntries(makers));
  },
);

export function buildJournal(
  agent: AgentRuntime,
  range: { since?: string; until?: string },
  sessionId?: string,
): Journal {
  const start = range.since ? parseDay(range.since, "--since").getTime() : 1;
  const end = range.until ? parseDay(range.until, "--until", 1).getTime() : Number.POSITIVE_INFINITY;
  if (start >= end) throw new UsageProblem("--since is later than --until. Swap them.");
  const rows = sessionId ? [agent.log.describe(sessionId) ?? []].flat() : listProjectSessions(agent);
  const within = (session: Session): Iterable<NumberedEntry<JournalLine>> =>
    getJournalSeries(agent.manifests)
      .since(session, start)
      .filter(({ event }) => event.time < end);
  return groupByDate(collectEntries(agent, rows, within));
}

export function buildRecentJournal(agent: AgentRuntime, limit: number): RecentJournal {
  const rows = listProjectSessions(agent);
  const recent = rows.toSorted((a, b) => b.last_run_at - a.last_run_at).slice(0, RECENT_SESSIONS);
  const series = getJournalSeries(agent.manifests);
  const latest = collectEntries(agent, recent, (session) => series.from(session, series.total(session) - limit + 1));
  return {
    ...groupByDate(takeWhileFits(latest.slice(-limit).reverse(), MAX_STATUS_LENGTH).reverse()),
    sessions: rows.length,
  };
}

function listProjectSessions({ log, workspace }: AgentRuntime): SessionRow[] {
  return log.list(workspace.root).filter((row) => isWithin(workspace.root, row.folder));
}

/** Collects entries in order of time. What a branch has copied appears once, under the oldest session that holds it. */
function collectEntries(
  { log }: AgentRuntime,
  rows: SessionRow[],
  readLines: (session: Session) => Iterable<NumberedEntry<JournalLine>>,
): JournalEntry[] {
  const entries = new Map<string, JournalEntry>();
  for (const row of rows.toSorted((a, b) => a.created_at - b.created_at)) {
    const session = log.find(row.id);
    for (const { number, entry, event } of session ? readLines(session) : []) {
      const { session_id, run_id, seq, time } = event;
      entries.getOrInsertComputed(`${run_id} ${time} ${number}`, () => ({
        cite: `${session_id}#${seq}`,
        session_id,
        seq,
        time: new Date(time).toISOString(),
        ...entry,
        text: excerptLine(entry.text ?? "", 300),
      }));
    }
  }
  return [...entries.values()].sort((a, b) => Number(a.time > b.time) - Number(a.time < b.time));
}

function groupByDate(entries: JournalEntry[]): Journal {
  const days = Map.groupBy(entries, ({ time }) => formatTime(Date.parse(time)).slice(0, 10));
  return {
    source: "log",
    time_zone: Intl.DateTimeFormat().resolvedOptions().timeZone,
    days: Array.from(days, ([date, entries]) => ({ date, entries })),
  };
}

/** Gives local midnight, `later` days after the one that is named. */
function parseDay(named: string, flag: string, later: number = 0): Date {
  const daysAgo = ["today", "yesterday"].indexOf(named.toLowerCase());
  const day = daysAgo >= 0 ? new Date() : new Date(`${named}T12:00`);
  const isReal = daysAgo >= 0 || (!Number.isNaN(day.getTime()) && formatTime(day.getTime()).startsWith(`${named} `));
  if (!isReal) throw new UsageProblem(`${flag} must be a date such as 2026-03-09, or today or yesterday.`);
  return new Date(day.getFullYear(), day.getMonth(), day.getDate() - Math.max(daysAgo, 0) + later);
}

export function renderJournal({ days, time_zone }: Journal): string {
  const sections = days.flatMap(({ date, entries }) => [
    `## ${date}`,
    entries.map((entry) => `- ${formatEntry(entry, formatCodeSpan)}`).join("\n"),
  ]);
  const preface = days.length > 0 ? `Times are in ${time_zone}.` : "Nothing was recorded.";
  return ["# Journal", preface, ...sections].join("\n\n");
}

export function renderRecentJournal({ days, sessions }: RecentJournal): string {
  if (days.length === 0) return "The journal of this project is empty.";
  const sections = days.map(({ date, entries }) =>
    [date, ...entries.map((entry) => formatEntry(entry, String))].join("\n  "),
  );
  const footer = `These are the latest lines. \`bmo journal export\` prints all, from ${plural(sessions, "session")}.`;
  return [...sections, footer].join("\n\n");
}

function formatEntry({ time, lead, text, cite }: JournalEntry, quote: (text: string) => string): string {
  return `${formatTime(Date.parse(time)).slice(11)} ${lead}${text && `: ${quote(text)}`} (${cite})`;
}

/** No dialect of Markdown finds a link, a mention or markup inside a code span. */
function formatCodeSpan(text: string): string {
  const fence = "`".repeat(Math.max(0, ...(text.match(/`+/g) ?? []).map((run) => run.length)) + 1);
  const gap = fence.length > 1 ? " " : "";
  return fence + gap + text + gap + fence;
}
