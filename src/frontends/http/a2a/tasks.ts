import { Task, type TaskState, taskStateFromJSON } from "@a2a-js/sdk";
import { RequestMalformedError, TaskNotFoundError } from "@a2a-js/sdk/errors";
import { findLiveRun, type Project, type RunResult } from "../../../api/index.ts";
import { A2A_OPENER, type A2aServerSettings } from "../../../core/a2a.ts";
import type { Session } from "../../../core/events.ts";
import { excerptLine, shorten } from "../../../core/format.ts";
import { type Entry, ledger } from "./ledger.ts";

const PAGE = 1000;

/** A task is a run, and its context is a session that was opened for A2A. No other session can be reached. */
export class Tasks {
  readonly #project: Project;
  readonly #serving: A2aServerSettings;

  constructor(project: Project, serving: A2aServerSettings) {
    this.#project = project;
    this.#serving = serving;
  }

  at(session: Session, run: string): ServedTask {
    return new ServedTask(this.#project, this.#serving, session, run);
  }

  async context(id: string): Promise<Session | undefined> {
    const row = this.#project.findSession(id);
    return row?.opened_by === A2A_OPENER ? this.#project.session(row.id) : undefined;
  }

  async find(id: string): Promise<ServedTask> {
    if (!id) throw new RequestMalformedError("The task's id is missing.");
    const session = await this.context(id.replace(/\..*/s, ""));
    const served = session && this.of(session).find((each) => each.id === id);
    if (!served) throw new TaskNotFoundError(`There is no task ${shorten(id, 100)}.`);
    return served;
  }

  /** A run that the operator began in the session is none of them. */
  of(session: Session): ServedTask[] {
    const entries = [...session.fold(ledger).entries.values()].filter(({ history }) => history[0]?.isCaller);
    return entries.map(({ run }) => this.at(session, run));
  }

  async *contexts(): AsyncGenerator<Session> {
    for (let offset = 0, isFull = true; isFull; offset += PAGE) {
      const rows = this.#project.listSessions(PAGE, offset);
      for (const { id } of rows.filter((row) => row.opened_by === A2A_OPENER)) yield this.#project.session(id);
      isFull = rows.length === PAGE;
    }
  }
}

/** One task. It holds no state of its own, so it is the same after a restart. */
export class ServedTask {
  readonly id: string;
  readonly session: Session;
  readonly run: string;
  readonly #project: Project;
  readonly #serving: A2aServerSettings;

  constructor(project: Project, serving: A2aServerSettings, session: Session, run: string) {
    this.id = `${session.id}.${run}`;
    this.session = session;
    this.run = run;
    this.#project = project;
    this.#serving = serving;
  }

  get entry(): Readonly<Entry> {
    return this.session.fold(ledger).entries.get(this.run) as Entry;
  }

  get isLive(): boolean {
    return findLiveRun(this.session)?.id === this.run;
  }

  async describe(historyLength?: number): Promise<Task> {
    const result = this.isLive ? undefined : await this.#project.waitForResult(this.run);
    const { entry } = this;
    const [state, text] = result ? endingOf(result, entry) : progressOf(entry, this.#serving);
    const ids = { taskId: this.id, contextId: this.session.id };
    const said = { ...ids, messageId: `${this.run}.${entry.updatedAt}`, role: "ROLE_AGENT", parts: [{ text }] };
    const kept = entry.history.slice(Math.max(0, entry.history.length - (historyLength ?? Number.POSITIVE_INFINITY)));
    return Task.fromJSON({
      id: this.id,
      contextId: this.session.id,
      status: { state, message: text ? said : undefined, timestamp: new Date(entry.updatedAt).toISOString() },
      artifacts: result ? artifactsOf(result) : [],
      history: kept.map(({ id, isCaller, text }) => ({
        ...ids,
        messageId: id,
        role: isCaller ? "ROLE_USER" : "ROLE_AGENT",
        parts: [{ text }],
      })),
    });
  }
}

type Status = [state: TaskState, text: string];

const state = (name: string): TaskState => taskStateFromJSON(`TASK_STATE_${name}`);

function progressOf({ question, approvals, call }: Entry, { approval_timeout }: A2aServerSettings): Status {
  if (question) return [state("INPUT_REQUIRED"), [question.text, ...question.options].join("\n- ")];
  const awaitsOperator = approvals.size > 0 && approval_timeout !== undefined;
  if (!awaitsOperator) return [state("WORKING"), call ? excerptLine(`${call.tool} ${call.subject}`, 200) : ""];
  const actions = [...approvals.values()].join("; ");
  return [state("AUTH_REQUIRED"), `Waiting for this server's operator, whom no message can stand in for: ${actions}`];
}

function endingOf({ status, error, denied }: RunResult, { wasCancelled, unread, proposals }: Entry): Status {
  const lines = [
    ...(error ? [error] : []),
    ...denied.slice(0, 20).map(({ action, rule }) => `Refused: ${excerptLine(action, 200)} (${rule})`),
    ...Array.from(proposals, ([id, title]) => `Not in the files until proposal ${id} is applied: ${title}`),
    ...(unread.size > 0 ? ["The last message came too late to be read. Send it again in this context."] : []),
  ];
  const ending = status === "interrupted" && wasCancelled ? "CANCELED" : "FAILED";
  return [state(status === "completed" ? "COMPLETED" : ending), lines.join("\n")];
}

function artifactsOf({ text, files_changed }: RunResult): object[] {
  const artifact = (name: string, part: object): object => ({ artifactId: name, name, parts: [part] });
  return [
    ...(text ? [artifact("answer", { text })] : []),
    ...(files_changed.length > 0 ? [artifact("files_changed", { data: { files_changed } })] : []),
  ];
}
