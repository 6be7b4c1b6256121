import { type AgentRuntime, type Call, listSubagents, type SubagentInfo } from "../../../agent/index.ts";
import type { Event } from "../../../core/events.ts";
import { shorten } from "../../../core/format.ts";
import type { Json } from "../../../core/message.ts";
import { eventsOf, type FoundRun, findRun, type RunSummary, summaryOf } from "./runs.ts";
import { createDescriber, type DescribeEvent, oneLine } from "./wording.ts";

export interface Entry {
  seq: number;
  /** Since the run began. */
  at_ms: number;
  /** 0 before the first request. */
  step: number;
  type: string;
  /** Null for bookkeeping. */
  text: string | null;
  data: Json;
}

export interface Ledger {
  source: "log";
  session_id: string;
  run: RunSummary;
  events: Entry[];
  /** The `after` of the next page. Null when there is nothing further yet. */
  next_after: number | null;
  /** The run's sub-agents, and theirs. Only the first page has them. */
  children: SubagentInfo[];
  /** The session whose sub-agent this one is. */
  parent_id: string | null;
  run_count: number;
  /** This run and its neighbours in the session. */
  runs: Pick<RunSummary, "run_id" | "number" | "status" | "started_at" | "prompt">[];
}

interface Paging {
  after: number;
  limit: number;
}

/** In characters. With the summaries, a page stays within what a tool result may hold. */
const ROOM = { page: 38_000, data: 1200, string: 300, text: 240, prompt: 60 };
const NEIGHBOURS = 10;
const MOST_CHILDREN = 100;
/** Large, and of no use to a reader. */
const OPAQUE_KEYS = ["base64", "replay"];

export function ledgerOf(agent: AgentRuntime, input: Paging & { run?: string }, call: Call): Ledger {
  const found = findRun(agent, input.run, call);
  const { session, record, records } = found;
  const from = Math.max(0, Math.min(record.number - NEIGHBOURS / 2, records.length - NEIGHBOURS));
  const runs = records.slice(from, from + NEIGHBOURS).map((each) => {
    const { run_id, number, status, started_at, prompt } = summaryOf(session, each);
    return { run_id, number, status, started_at, prompt: prompt && shorten(prompt, ROOM.prompt) };
  });
  const run = summaryOf(session, record);
  const children = input.after > 0 ? [] : listSubagents(agent.log, session, record.id).slice(0, MOST_CHILDREN);
  const family = { children, parent_id: agent.log.parentOf(session)?.id ?? null };
  const page = pageOf(found, createDescriber(agent, found.session), input, ROOM.page - JSON.stringify(children).length);
  return { source: "log", session_id: session.id, run, ...page, ...family, run_count: records.length, runs };
}

function pageOf(
  found: FoundRun,
  describe: DescribeEvent,
  { after, limit }: Paging,
  size: number,
): Pick<Ledger, "events" | "next_after"> {
  const { stepSeqs } = found.record;
  const events: Entry[] = [];
  let step = stepSeqs.findLastIndex((seq) => seq <= after) + 1;
  let room = size;
  for (const event of eventsOf(found, after)) {
    if (event.seq === stepSeqs[step]) step++;
    const entry = entryOf(event, step, found, describe);
    room -= JSON.stringify(entry).length + 1;
    if ((room < 0 && events.length > 0) || events.length === limit) return { events, next_after: event.seq - 1 };
    events.push(entry);
  }
  return { events, next_after: null };
}

function entryOf(event: Event, step: number, { record }: FoundRun, describe: DescribeEvent): Entry {
  const { seq, time, type, data } = event;
  const words = describe(event);
  const text = words === undefined ? null : oneLine(words, ROOM.text);
  return { seq, at_ms: time - record.startTime, step, type, text, data: abridged(data as Json, { left: ROOM.data }) };
}

/** With keys in snake case. Once the room is used up, lists and strings end in `…`; figures always stay. */
function abridged(value: Json, room: { left: number }): Json {
  room.left -= 16;
  if (typeof value === "string") {
    const kept = shorten(value, Math.max(40, Math.min(ROOM.string, room.left)));
    room.left -= kept.length;
    return kept;
  }
  if (value === null || typeof value !== "object") return value;
  if (room.left < -ROOM.data) return "…";
  if (Array.isArray(value)) {
    const kept: Json[] = [];
    for (const item of value) {
      if (room.left <= 0) return [...kept, "…"];
      kept.push(abridged(item, room));
    }
    return kept;
  }
  const fields = Object.entries(value).filter(([key]) => !OPAQUE_KEYS.includes(key));
  return Object.fromEntries(fields.slice(0, 20).map(([key, field]) => [snakeCase(key), abridged(field, room)]));
}

function snakeCase(key: string): string {
  return shorten(key, 40).replace(/(?<=[a-z])[A-Z]/g, (letter) => `_${letter.toLowerCase()}`);
}
