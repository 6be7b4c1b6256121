// A session client keeps a user's session and the settings of their next prompt, for the REPL and for an editor.
import type { Operation, Task } from "../agent/operation.ts";
import type { RunResult } from "../agent/views/run-state.ts";
import { UsageProblem } from "../core/errors.ts";
import type { Project } from "./project.ts";

type Settings = Record<string, unknown>;

/** Runs a prompt in a session, and shows it to the user. */
export type TakeTurn = (input: Settings, session: string) => Promise<RunResult>;

/** The mode belongs to the session. It is among the settings only until the session has been told of it. */
export class SessionClient {
  readonly project: Project;
  session = "";
  /** The next prompt would get this model and this mode. */
  model = "";
  mode = "";
  #settings: Settings = {};
  #namedModel: string | undefined;
  #isModeChosen = false;

  constructor(project: Project) {
    this.project = project;
  }

  get settings(): Settings {
    return this.#settings;
  }

  /** Changes session or settings, unless the two could not run together. No `session` means a new one. */
  async move(changes: Settings, spell?: (key: string) => string): Promise<void> {
    const { project } = this;
    const wanted: Settings = { ...this.#settings, ...this.#carryMode(changes.session), ...changes };
    const opened = await project.open(wanted, { spell });
    if (this.session && opened.session_id !== this.session) await project.leave(this.session);
    const { session: _, continue: __, ...settings } = wanted;
    this.#settings = settings;
    this.session = opened.session_id;
    this.model = opened.model;
    this.#namedModel = opened.named_model;
    this.#readMode();
  }

  async set(changes: Settings): Promise<void> {
    await this.move({ ...changes, session: this.session });
    // A session without events is left alone, so that it does not become the folder's latest.
    if (changes.mode && this.project.session(this.session).lastSeq > 0) this.#keepMode();
  }

  /** Catches up with a mode that has changed in the session, and with the model that goes with it. */
  async refresh(): Promise<void> {
    const { project, session, mode } = this;
    this.#readMode();
    if (this.mode === mode) return;
    try {
      this.model = (await project.open({ ...this.#settings, session })).model;
    } catch (error) {
      // The next prompt says what is wrong with that model.
      if (!(error instanceof UsageProblem)) throw error;
    }
  }

  /** Goes on in a new session, which begins with this note and has the handoff, the todos and the open plan. */
  async handOver(text: string): Promise<void> {
    const predecessor = this.session;
    await this.move({ model: this.#namedModel });
    await this.project.addNote(this.session, text, predecessor);
    await this.refresh();
  }

  invoke<Input, Output>(operation: Operation<Input, Output>, input: unknown): Promise<Output> {
    return this.project.invoke(operation, input, { session: this.session });
  }

  async run(task: Task, attach: string[], takeTurn: TakeTurn): Promise<RunResult> {
    const { text, agent = this.#settings.agent, model = this.#settings.model } = task;
    const input = { text, agent, model, attach };
    if (task.subtask) return this.#runApart({ ...input, model: model ?? this.#namedModel }, takeTurn);
    this.#keepMode();
    const order = { ...this.#settings, ...input, is_model_passing: task.model !== undefined, can_approve: true };
    return takeTurn(order, this.session).finally(() => this.refresh());
  }

  async #runApart(input: { text: string; model: unknown }, takeTurn: TakeTurn): Promise<RunResult> {
    const { project } = this;
    const mode = this.#isModeChosen || this.mode === "code" ? this.mode : undefined;
    const settings = { ...this.#settings, mode, model: input.model };
    const opened = await project.open(settings);
    const result = await takeTurn({ ...settings, ...input }, opened.session_id);
    await project.leave(opened.session_id);
    const { status, text } = result;
    const note = `The user had this task done in another session:\n${input.text}\n\nIt ended as ${status}, with:\n${text}`;
    await project.addNote(this.session, note);
    return result;
  }

  /** A chosen mode goes along to another session, but `code` only to a new one: a plan may wait in any other. */
  #carryMode(session: unknown): Settings {
    if (!this.#isModeChosen || session === this.session) return {};
    return { mode: session && this.mode === "code" ? undefined : this.mode };
  }

  #readMode(): void {
    const { mode, is_chosen } = this.project.readMode(this.session);
    const unkept = this.#settings.mode;
    this.mode = unkept ? String(unkept).trim().toLowerCase() : mode;
    this.#isModeChosen = is_chosen || Boolean(unkept);
  }

  #keepMode(): void {
    const { mode, ...others } = this.#settings;
    if (!mode) return;
    this.project.chooseMode(this.session, mode);
    this.#settings = others;
  }
}
