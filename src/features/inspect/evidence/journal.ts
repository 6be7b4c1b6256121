import type { AgentRuntime, JournalLine } from "../../../agent/index.ts";
import { UsageProblem } from "../../../core/errors.ts";
import type { Session } from "../../../core/events.ts";
import { excerptLine, formatTime, takeWhileFits } from "../../../core/format.ts";
import { isWithin } from "../../../core/paths.ts";
import type { SessionRow } from "../../../store/log.ts";
import { journalLines } from "./journal-lines.ts";
import type { Numbered } from "./series.ts";

/** How many of the latest sessions the status looks into. */
const RECENT_SESSIONS = 20;
/** In characters, which keeps the status within what a tool result may hold. */
const ROOM = 40_000;

export interface JournalEntry extends Required<JournalLine> {
  /** Its event, as `ses_x#12`. */
  cite: string;
  session_id: string;
  seq: number;
  time: string;
}

export interface Journal {
  source: "log";
  /** The zone of the dates. Times are in UTC. */
  time_zone: string;
  days: { date: string; entries: JournalEntry[] }[];
}

export interface Posture extends Journal {
  /** How many sessions the whole journal covers. */
  sessions: number;
}

export function journal(agent: AgentRuntime, range: { since?: string; until?: string }, sessionId?: string): Journal {
  const start = range.since ? startOfDay(range.since, "--since").getTime() : 1;
  const end = range.until ? startOfDay(range.until, "--until", 1).getTime() : Number.POSITIVE_INFINITY;
  if (start >= end) throw new UsageProblem("--since is later than --until. Swap them.");
  const rows = sessionId ? [agent.log.describe(sessionId) ?? []].flat() : projectSessions(agent);
  const within = (session: Session): Iterable<Numbered<JournalLine>> =>
    journalLines(agent.manifests)
      .since(session, start)
      .filter(({ event }) => event.time < end);
  return byDate(gather(agent, rows, within));
}

export function journalPosture(agent: AgentRuntime, limit: number): Posture {
  const rows = projectSessions(agent);
  const recent = rows.toSorted((a, b) => b.last_run_at - a.last_run_at).slice(0, RECENT_SESSIONS);
  const latest = gather(agent, recent, (session) =>
    journalLines(agent.manifests).from(session, journalLines(agent.manifests).total(session) - limit + 1),
  );
  return { ...byDate(takeWhileFits(latest.slice(-limit).reverse(), ROOM).reverse()), sessions: rows.length };
}

function projectSessions({ log, workspace }: AgentRuntime): SessionRow[] {
  return log.list(workspace.root).filter((row) => isWithin(workspace.root, row.folder));
}

/** In order of time. What a branch has copied is told once, by the oldest session that holds it. */
function gather(
  { log }: AgentRuntime,
  rows: SessionRow[],
  linesOf: (session: Session) => Iterable<Numbered<JournalLine>>,
): JournalEntry[] {
  const told = new Map<string, JournalEntry>();
  for (const row of rows.toSorted((a, b) => a.created_at - b.created_at)) {
    const session = log.find(row.id);
    for (const { number, entry, event } of session ? linesOf(session) : []) {
      const { session_id, run_id, seq, time } = event;
      told.getOrInsertComputed(`${run_id} ${time} ${number}`, () => ({
        cite: `${session_id}#${seq}`,
        session_id,
        seq,
        time: new Date(time).toISOString(),
        ...entry,
        text: excerptLine(entry.text ?? "", 300),
      }));
    }
  }
  return [...told.values()].sort((a, b) => Number(a.time > b.time) - Number(a.time < b.time));
}

function byDate(entries: JournalEntry[]): Journal {
  const days = Map.groupBy(entries, ({ time }) => formatTime(Date.parse(time)).slice(0, 10));
  return {
    source: "log",
    time_zone: Intl.DateTimeFormat().resolvedOptions().timeZone,
    days: Array.from(days, ([date, entries]) => ({ date, entries })),
  };
}

/** Local midnight, `later` days after the one that is named. */
function startOfDay(named: string, flag: string, later: number = 0): Date {
  const daysAgo = ["today", "yesterday"].indexOf(named.toLowerCase());
  const day = daysAgo >= 0 ? new Date() : new Date(`${named}T12:00`);
  const isReal = daysAgo >= 0 || (!Number.isNaN(day.getTime()) && formatTime(day.getTime()).startsWith(`${named} `));
  if (!isReal) throw new UsageProblem(`${flag} must be a date such as 2026-03-09, or today or yesterday.`);
  return new Date(day.getFullYear(), day.getMonth(), day.getDate() - Math.max(daysAgo, 0) + later);
}
