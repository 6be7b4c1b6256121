// Finds a run in the log, and reads, sums up and describes its events for the debugger's outputs.
import {
  type AgentRuntime,
  addBill,
  type Bill,
  type Call,
  CUT_OFF,
  collectWordings,
  type EventWording,
  emptySpending,
  findSession,
  type Spending,
} from "../../../agent/index.ts";
import { NotFound } from "../../../core/errors.ts";
import type { Event, Events, RunStatus, Session, View } from "../../../core/events.ts";
import { plural, shorten, stripControlCodes } from "../../../core/format.ts";
import { getText, getToolCalls } from "../../../core/message.ts";

/** This is what the log says of one run. It is kept small, since all of a session's records are stored together. */
interface RunRecord extends Spending {
  id: string;
  number: number;
  started: Events["run.started"];
  shifts: Events["run.shifted"][];
  ending?: Events["run.ended"] & { seq: number };
  prompt?: string;
  firstSeq: number;
  startTime: number;
  /** This is the time of the run's end, or else of its latest event. */
  lastTime: number;
  /** Each step begins at one of these events. A step is a request, with its attempts and the calls in its reply. */
  stepSeqs: number[];
  awaitsReply: boolean;
  calls: number;
  retries: number;
}

export interface FoundRun {
  session: Session;
  record: RunRecord;
  /** These are all of the session's runs. */
  records: readonly RunRecord[];
  describe: DescribeEvent;
}

export interface RunSummary extends Spending {
  run_id: string;
  number: number;
  status: RunStatus | "running";
  error: string | null;
  prompt: string | null;
  model: string;
  agent: string;
  mode: string;
  /** These are the latest changes of mode or model since the run began, in order. */
  shifts: Events["run.shifted"][];
  started_at: string;
  duration_ms: number;
  steps: number;
  calls: number;
  retries: number;
}

/** Says in full what an event means to a person. It gives nothing for an event that only bmo reads. */
export type DescribeEvent = (event: Event) => string | undefined;

const MAX_SHIFTS = 10;

/** This view reads no results or compactions, which are most of a log's bytes, so that even the first fold is quick. */
const runRecords: View<RunRecord[]> = {
  name: "runRecords",
  initial: () => [],
  on: {
    "run.started": (records, started, { run_id, seq, time }) =>
      records.push({
        id: run_id ?? "",
        number: records.length + 1,
        started,
        shifts: [],
        firstSeq: seq,
        startTime: time,
        lastTime: time,
        stepSeqs: [],
        awaitsReply: false,
        calls: 0,
        retries: 0,
        ...emptySpending(),
      }),
    "run.shifted": inOpenRun((record, shift) => {
      record.shifts = [...record.shifts, shift].slice(-MAX_SHIFTS);
    }),
    "user.prompted": inOpenRun((record, prompt) => {
      record.prompt ??= toOneLine(getText(prompt), 200);
    }),
    "model.asked": inOpenRun((record, _, seq) => beginStep(record, seq)),
    "model.retried": inOpenRun((record) => record.retries++),
    "model.failed": inOpenRun(addBill),
    "child.billed": inOpenRun(addBill),
    "context.summarised": inOpenRun(answerStep),
    "model.replied": inOpenRun((record, reply) => {
      answerStep(record, reply);
      record.calls += getToolCalls(reply.message).length;
    }),
    "run.ended": (records, ending, { seq, time }) => {
      const record = records.at(-1);
      if (!record) return;
      record.ending = { ...ending, seq };
      // A run that was cut off is closed by the next one, which may be days later.
      if (!ending.isCutOff) record.lastTime = time;
    },
  },
};

/** Finds a run by its id or by its number in the call's session. Without a name, it finds that session's latest. */
export function findRun(agent: AgentRuntime, name: string | undefined, call: Call): FoundRun {
  const id = name && !/^\d+$/.test(name) ? name.trim().toLowerCase() : undefined;
  const session = id ? findSessionOfRun(agent, id, call) : call.session;
  const records = session.fold(runRecords);
  const record = id ? records.find((each) => each.id === id) : records[Number(name ?? records.length) - 1];
  if (record) return { session, record, records, describe: createDescriber(agent, session) };
  const advice = records.length > 0 ? `Name one from 1 to ${records.length}.` : "Give bmo a task first.";
  throw new NotFound(`Session ${session.id} has ${plural(records.length, "run")}. ${advice}`);
}

function inOpenRun<Data>(
  update: (record: RunRecord, data: Data, seq: number) => unknown,
): (records: RunRecord[], data: Data, event: Pick<Event, "seq" | "time">) => void {
  return (records, data, { seq, time }) => {
    const record = records.at(-1);
    if (!record || record.ending) return;
    record.lastTime = time;
    update(record, data, seq);
  };
}

function beginStep(record: RunRecord, seq: number): void {
  if (!record.awaitsReply) record.stepSeqs.push(seq);
  record.awaitsReply = true;
}

function answerStep(record: RunRecord, bill: Bill): void {
  record.awaitsReply = false;
  addBill(record, bill);
}

function findSessionOfRun(agent: AgentRuntime, id: string, call: Call): Session {
  const found = agent.log.findRun(id);
  if (!found) throw new NotFound(`There is no run ${shorten(id, 60)}. Leave it out to list the session's runs.`);
  // A model sees the sessions of its own project alone.
  return findSession(agent, found.session.id, call.run ? "here" : "anywhere");
}

/** Reads a run's events by position, since what another process adds, such as an answer, carries no run id. */
export function* readRunEvents({ session, record }: FoundRun, after: number = 0): Generator<Event> {
  for (const event of session.read(undefined, Math.max(after, record.firstSeq - 1))) {
    if (event.seq > (record.ending?.seq ?? event.seq)) return;
    yield event;
  }
}

export function summarizeRun(session: Session, record: RunRecord): RunSummary {
  const { id, number, started, ending, usage, cost_usd, calls, retries } = record;
  const outcome: Pick<RunSummary, "status"> & { error?: string } =
    ending ?? (session.isHeld ? { status: "running" } : CUT_OFF);
  return {
    run_id: id,
    number,
    status: outcome.status,
    error: outcome.error ? shorten(outcome.error, 1000) : null,
    prompt: record.prompt ?? null,
    model: started.model,
    agent: started.agent,
    mode: started.mode,
    shifts: record.shifts,
    started_at: new Date(record.startTime).toISOString(),
    duration_ms: record.lastTime - record.startTime,
    steps: record.stepSeqs.length,
    calls,
    retries,
    usage: { ...usage },
    cost_usd,
  };
}

export function toOneLine(text: string, length: number): string {
  const beginning = stripControlCodes(text.slice(0, length * 10));
  return shorten(beginning.replace(/\s+/g, " ").trim(), length);
}

/** Gives the text that follows the mode and model that a run began with. */
export function formatShifts(shifts: Events["run.shifted"][]): string {
  return shifts.map(({ mode, model }) => `; then on ${model}, in ${mode} mode`).join("");
}

function createDescriber({ manifests }: AgentRuntime, { folder }: Session): DescribeEvent {
  const wordings = collectWordings(manifests);
  return ({ type, data }) => (wordings[type] as EventWording<unknown> | undefined)?.ledger?.(data, folder);
}
