// Lists a run's events a page at a time, as data and as text.
import {
  type AgentRuntime,
  type Call,
  formatCost,
  formatDuration,
  formatUsage,
  listSubagents,
  renderSubagents,
  type SubagentInfo,
} from "../../../agent/index.ts";
import type { Event } from "../../../core/events.ts";
import { formatTable, formatTime, plural, shorten } from "../../../core/format.ts";
import type { Json } from "../../../core/message.ts";
import {
  type FoundRun,
  findRun,
  formatShifts,
  type RunSummary,
  readRunEvents,
  summarizeRun,
  toOneLine,
} from "./runs.ts";

interface LedgerEntry {
  seq: number;
  /** The time is counted from the run's start. */
  at_ms: number;
  /** The step is 0 before the first request. */
  step: number;
  type: string;
  /** The text is null for an event that only bmo reads. */
  text: string | null;
  data: Json;
}

interface RunLedger {
  source: "log";
  session_id: string;
  run: RunSummary;
  events: LedgerEntry[];
  /** This is the `after` of the next page, or null when there is nothing further yet. */
  next_after: number | null;
  /** These are the run's sub-agents, and theirs. Only the first page has them. */
  children: SubagentInfo[];
  /** This is the parent session, if the run is a sub-agent's. */
  parent_id: string | null;
  run_count: number;
  /** These are the run and its neighbours in the session. */
  runs: Pick<RunSummary, "run_id" | "number" | "status" | "started_at" | "prompt">[];
}

type Page = Pick<RunLedger, "events" | "next_after">;

interface Paging {
  after: number;
  limit: number;
}

/** The limits are in characters. With the summaries, a page stays within what a tool result may hold. */
const MAX_LENGTH = { page: 38_000, data: 1200, string: 300, text: 240, prompt: 60 };
const NEIGHBOURS = 10;
const MAX_SUBAGENTS = 100;
/** The values under these keys are large, and of no use to a reader. */
const OPAQUE_KEYS = ["base64", "replay"];

export function buildRunLedger(agent: AgentRuntime, input: Paging & { run?: string }, call: Call): RunLedger {
  const found = findRun(agent, input.run, call);
  const { session, record, records } = found;
  const from = Math.max(0, Math.min(record.number - NEIGHBOURS / 2, records.length - NEIGHBOURS));
  const runs = records.slice(from, from + NEIGHBOURS).map((each) => {
    const { run_id, number, status, started_at, prompt } = summarizeRun(session, each);
    return { run_id, number, status, started_at, prompt: prompt && shorten(prompt, MAX_LENGTH.prompt) };
  });
  const run = summarizeRun(session, record);
  const children = input.after > 0 ? [] : listSubagents(agent.log, session, record.id).slice(0, MAX_SUBAGENTS);
  const parent_id = agent.log.findParent(session)?.id ?? null;
  const page = readPage(found, input, MAX_LENGTH.page - JSON.stringify(children).length);
  return { source: "log", session_id: session.id, run, ...page, children, parent_id, run_count: records.length, runs };
}

export function renderRunLedger(ledger: RunLedger): string {
  const { run, events, next_after: next } = ledger;
  const more = next === null ? "" : `There is more: debugger ${run.run_id} --after=${next}`;
  const timeline = events.length > 0 ? renderTimeline(events) : "There are no further events.";
  const subagents =
    ledger.children.length > 0 && `Sub-agents. Name a run to see it.\n${renderSubagents(ledger.children)}`;
  return [renderHeading(ledger), timeline, more, subagents, renderOtherRuns(ledger)].filter(Boolean).join("\n\n");
}

function readPage(found: FoundRun, { after, limit }: Paging, size: number): Page {
  const { stepSeqs } = found.record;
  const events: LedgerEntry[] = [];
  let step = stepSeqs.findLastIndex((seq) => seq <= after) + 1;
  let room = size;
  for (const event of readRunEvents(found, after)) {
    if (event.seq === stepSeqs[step]) step++;
    const entry = toEntry(event, step, found);
    room -= JSON.stringify(entry).length + 1;
    if ((room < 0 && events.length > 0) || events.length === limit) return { events, next_after: event.seq - 1 };
    events.push(entry);
  }
  return { events, next_after: null };
}

function toEntry(event: Event, step: number, { record, describe }: FoundRun): LedgerEntry {
  const { seq, time, type, data } = event;
  const words = describe(event);
  const text = words === undefined ? null : toOneLine(words, MAX_LENGTH.text);
  const at_ms = time - record.startTime;
  return { seq, at_ms, step, type, text, data: abridge(data as Json, { left: MAX_LENGTH.data }) };
}

/** Copies a value with keys in snake case. Once the room is used up, lists and strings end in `…`, but numbers stay. */
function abridge(value: Json, room: { left: number }): Json {
  room.left -= 16;
  if (typeof value === "string") {
    const kept = shorten(value, Math.max(40, Math.min(MAX_LENGTH.string, room.left)));
    room.left -= kept.length;
    return kept;
  }
  if (value === null || typeof value !== "object") return value;
  if (room.left < -MAX_LENGTH.data) return "…";
  if (Array.isArray(value)) {
    const kept: Json[] = [];
    for (const item of value) {
      if (room.left <= 0) return [...kept, "…"];
      kept.push(abridge(item, room));
    }
    return kept;
  }
  const fields = Object.entries(value).filter(([key]) => !OPAQUE_KEYS.includes(key));
  return Object.fromEntries(fields.slice(0, 20).map(([key, field]) => [toSnakeCase(key), abridge(field, room)]));
}

function toSnakeCase(key: string): string {
  return shorten(key, 40).replace(/(?<=[a-z])[A-Z]/g, (letter) => `_${letter.toLowerCase()}`);
}

function renderHeading({ run, session_id, parent_id }: RunLedger): string {
  const counts = [plural(run.steps, "step"), plural(run.calls, "call"), plural(run.retries, "retry", "retries")];
  return [
    `${run.run_id} in ${session_id}: ${run.status}, ${formatDuration(run.duration_ms)}`,
    run.error,
    parent_id && `A sub-agent of ${parent_id}`,
    `Begun ${formatTime(Date.parse(run.started_at))} by ${run.agent} on ${run.model}, in ${run.mode} mode${formatShifts(run.shifts)}`,
    `${counts.join(", ")}; ${formatUsage(run.usage)}; ${formatCost(run.cost_usd)}`,
  ]
    .filter(Boolean)
    .join("\n");
}

function renderTimeline(events: LedgerEntry[]): string {
  const steps = Map.groupBy(
    events.filter(({ text }) => text !== null),
    ({ step }) => step,
  );
  const formatEntry = ({ at_ms, text }: LedgerEntry): string => `${formatClock(at_ms).padStart(9)}  ${text}`;
  return [...steps]
    .flatMap(([step, entries]) => [step ? `Step ${step}` : "Start", ...entries.map(formatEntry)])
    .join("\n");
}

/** Gives minutes and seconds, as in `12:03.4`. */
function formatClock(milliseconds: number): string {
  const tenths = Math.max(0, Math.round(milliseconds / 100));
  return `${Math.floor(tenths / 600)}:${((tenths % 600) / 10).toFixed(1).padStart(4, "0")}`;
}

function renderOtherRuns({ run, runs, run_count: count }: RunLedger): string {
  if (count < 2) return "";
  const rows = runs.map(({ run_id, number, status, started_at, prompt }) => [
    `${number === run.number ? ">" : " "} ${number}`,
    run_id,
    formatTime(Date.parse(started_at)),
    status,
    prompt ?? "",
  ]);
  return `The session has ${count} runs. Name one by its number or id.\n${formatTable(rows)}`;
}
