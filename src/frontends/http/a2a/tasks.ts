// An A2A task is a run, and its context is a session. This file reads the state of both from the log.
import { Task, type TaskState, taskStateFromJSON } from "@a2a-js/sdk";
import { RequestMalformedError, TaskNotFoundError } from "@a2a-js/sdk/errors";
import { findLiveRun, formatActions, type Project, type RunResult } from "../../../api/index.ts";
import { A2A_OPENER, type A2aServerSettings } from "../../../core/a2a.ts";
import type { Event, Question, Session, View } from "../../../core/events.ts";
import { excerptLine, shorten } from "../../../core/format.ts";
import type { ToolKind } from "../../../core/message.ts";

const PAGE_SIZE = 1000;

type Status = [state: TaskState, text: string];

/** This is a run that an A2A caller asked for, as its session's log has it. */
interface TaskRecord {
  run: string;
  updatedAt: number;
  hasEnded: boolean;
  /** Someone asked for the run to end, as against bmo stopping under it. */
  wasCancelled: boolean;
  /** The history holds what the caller said, and the questions that it was asked. */
  history: { id: string; isCaller: boolean; text: string }[];
  /** This is the latest tool call. */
  call?: { id: string; tool: string; kind?: ToolKind; subject: string };
  /** This question is the caller's to answer. */
  question?: Pick<Question, "id" | "text" | "options">;
  /** Only the server's operator may answer these, which are kept by id. */
  approvals: Map<string, string>;
  /** The model has not been given these messages. */
  unread: Set<string>;
  /** These are the titles, by id, of the run's proposals that are neither applied nor rejected. */
  proposals: Map<string, string>;
}

type TaskLog = { entries: Map<string, TaskRecord>; latest?: TaskRecord };

const taskLog: View<TaskLog> = {
  name: "a2aLedger",
  initial: () => ({ entries: new Map() }),
  on: {
    "run.started"(state, _, { run_id, time }) {
      const blank = {
        hasEnded: false,
        wasCancelled: false,
        history: [],
        approvals: new Map(),
        unread: new Set<string>(),
        proposals: new Map(),
      };
      state.latest = { run: run_id ?? "", updatedAt: time, ...blank };
      state.entries.set(state.latest.run, state.latest);
    },
    "a2a.received": ({ entries }, { run, messageId, text }) =>
      entries.get(run)?.history.push({ id: messageId, isCaller: true, text }),
    "prompt.queued": updateLatest(({ unread }, { id }) => unread.add(id)),
    "user.prompted": updateLatest(({ unread }, { queued = "" }) => unread.delete(queued)),
    "call.started": updateLatest((entry, { callId, tool, kind, subject }) => {
      entry.call = { id: callId, tool, kind, subject: subject.slice(0, 1000) };
    }),
    "question.asked": updateLatest(({ approvals }, question) => approvals.set(question.id, formatActions(question))),
    "question.answered": updateLatest(({ approvals }, { id }) => approvals.delete(id)),
    "question.posed": updateLatest((entry, { id, callId, asker, text, options }) => {
      // Another tool's question, such as an MCP server's, may be a request for consent.
      const isModels = !asker && entry.call?.id === callId && entry.call.kind === "ask";
      if (!isModels) return entry.approvals.set(id, text);
      entry.question = { id, text, options };
      return entry.history.push({ id, isCaller: false, text });
    }),
    "question.replied": updateLatest((entry, { id }) => {
      entry.approvals.delete(id);
      if (entry.question?.id === id) entry.question = undefined;
    }),
    "proposal.submitted": updateLatest(({ proposals }, { id, title }) => proposals.set(id, title)),
    "proposal.resolved"({ entries }, { id, status }) {
      if (status !== "conflicted") for (const { proposals } of entries.values()) proposals.delete(id);
    },
    "run.cancel_requested": updateLatest((entry) => Object.assign(entry, { wasCancelled: true })),
    "run.ended": updateLatest((entry) => Object.assign(entry, { hasEnded: true })),
  },
};

/** Finds tasks and their contexts. Only a session that was opened for A2A can be reached. */
export class TaskFinder {
  readonly #project: Project;
  readonly #settings: A2aServerSettings;

  constructor(project: Project, settings: A2aServerSettings) {
    this.#project = project;
    this.#settings = settings;
  }

  get(session: Session, run: string): ServedTask {
    return new ServedTask(this.#project, this.#settings, session, run);
  }

  findContext(id: string): Session | undefined {
    const row = this.#project.findSession(id);
    return row?.opened_by === A2A_OPENER ? this.#project.session(row.id) : undefined;
  }

  find(id: string): ServedTask {
    if (!id) throw new RequestMalformedError("The task's id is missing.");
    const session = this.findContext(id.replace(/\..*/s, ""));
    const served = session && this.list(session).find((each) => each.id === id);
    if (!served) throw new TaskNotFoundError(`There is no task ${shorten(id, 100)}.`);
    return served;
  }

  /** Lists a session's tasks. A run that the operator began there is not one. */
  list(session: Session): ServedTask[] {
    const entries = [...session.fold(taskLog).entries.values()].filter(({ history }) => history[0]?.isCaller);
    return entries.map(({ run }) => this.get(session, run));
  }

  *listContexts(): Generator<Session> {
    for (let offset = 0, isFull = true; isFull; offset += PAGE_SIZE) {
      const rows = this.#project.listSessions(PAGE_SIZE, offset);
      for (const { id } of rows.filter((row) => row.opened_by === A2A_OPENER)) yield this.#project.session(id);
      isFull = rows.length === PAGE_SIZE;
    }
  }
}

/** A task holds no state of its own, so it is the same after a restart. */
export class ServedTask {
  readonly id: string;
  readonly session: Session;
  readonly run: string;
  readonly #project: Project;
  readonly #settings: A2aServerSettings;

  constructor(project: Project, settings: A2aServerSettings, session: Session, run: string) {
    this.id = `${session.id}.${run}`;
    this.session = session;
    this.run = run;
    this.#project = project;
    this.#settings = settings;
  }

  get entry(): Readonly<TaskRecord> {
    return this.session.fold(taskLog).entries.get(this.run) as TaskRecord;
  }

  get isLive(): boolean {
    return findLiveRun(this.session)?.id === this.run;
  }

  async describe(historyLength?: number): Promise<Task> {
    const result = this.isLive ? undefined : await this.#project.waitForResult(this.run);
    const { entry } = this;
    const [state, text] = result ? describeEnding(result, entry) : describeProgress(entry, this.#settings);
    const ids = { taskId: this.id, contextId: this.session.id };
    const said = { ...ids, messageId: `${this.run}.${entry.updatedAt}`, role: "ROLE_AGENT", parts: [{ text }] };
    const kept = entry.history.slice(Math.max(0, entry.history.length - (historyLength ?? Number.POSITIVE_INFINITY)));
    return Task.fromJSON({
      id: this.id,
      contextId: this.session.id,
      status: { state, message: text ? said : undefined, timestamp: new Date(entry.updatedAt).toISOString() },
      artifacts: result ? listArtifacts(result) : [],
      history: kept.map(({ id, isCaller, text }) => ({
        ...ids,
        messageId: id,
        role: isCaller ? "ROLE_USER" : "ROLE_AGENT",
        parts: [{ text }],
      })),
    });
  }
}

function toState(name: string): TaskState {
  return taskStateFromJSON(`TASK_STATE_${name}`);
}

function describeProgress({ question, approvals, call }: TaskRecord, { approval_timeout }: A2aServerSettings): Status {
  if (question) return [toState("INPUT_REQUIRED"), [question.text, ...question.options].join("\n- ")];
  const awaitsOperator = approvals.size > 0 && approval_timeout !== undefined;
  if (!awaitsOperator) return [toState("WORKING"), call ? excerptLine(`${call.tool} ${call.subject}`, 200) : ""];
  const actions = [...approvals.values()].join("; ");
  return [toState("AUTH_REQUIRED"), `Waiting for this server's operator, whom no message can stand in for: ${actions}`];
}

function describeEnding({ status, error, denied }: RunResult, { wasCancelled, unread, proposals }: TaskRecord): Status {
  const lines = [
    ...(error ? [error] : []),
    ...denied.slice(0, 20).map(({ action, rule }) => `Refused: ${excerptLine(action, 200)} (${rule})`),
    ...Array.from(proposals, ([id, title]) => `Not in the files until proposal ${id} is applied: ${title}`),
    ...(unread.size > 0 ? ["The last message came too late to be read. Send it again in this context."] : []),
  ];
  const ending = status === "interrupted" && wasCancelled ? "CANCELED" : "FAILED";
  return [toState(status === "completed" ? "COMPLETED" : ending), lines.join("\n")];
}

function listArtifacts({ text, files_changed }: RunResult): object[] {
  const artifact = (name: string, part: object): object => ({ artifactId: name, name, parts: [part] });
  return [
    ...(text ? [artifact("answer", { text })] : []),
    ...(files_changed.length > 0 ? [artifact("files_changed", { data: { files_changed } })] : []),
  ];
}

/** What another process appends names no run, so each event counts for the latest. */
function updateLatest<Data>(
  change: (entry: TaskRecord, data: Data) => unknown,
): (state: TaskLog, data: Data, at: Event) => void {
  return ({ latest }, data, { time }) => {
    if (!latest || latest.hasEnded) return;
    latest.updatedAt = time;
    change(latest, data);
  };
}
