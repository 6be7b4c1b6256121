import { join, relative } from "node:path";
import type { AvailableCommand, LoadSessionResponse, SessionConfigOption } from "@agentclientprotocol/sdk";
import { type Project, SessionClient } from "../../api/index.ts";
import { getErrorMessage } from "../../core/errors.ts";
import type { Session } from "../../core/events.ts";
import { isWithin } from "../../core/paths.ts";
import { createQueue } from "../../core/waiting.ts";
import { warn } from "../terminal/text.ts";
import { availableCommands } from "./commands.ts";
import { relayQuestion } from "./dialogs.ts";
import { Dials, lastEffort } from "./dials.ts";
import type { Editor, Update } from "./editor.ts";
import { Questions } from "./questions.ts";
import { said, Updates, warning } from "./updates.ts";

/** One session, as an editor has it open. */
export class Thread {
  readonly editor: Editor;
  readonly project: Project;
  readonly seat: SessionClient;
  readonly questions: Questions = new Questions(this);
  readonly #dials: Dials;
  /** The working folder as the editor spells it, which may be through a link. */
  readonly #folder: string;
  /** The turn in progress, and then those that wait for it. */
  readonly #turns: AbortController[] = [];
  readonly #queue = createQueue();
  #log: Session | undefined;
  #untold: string[];
  #shownTitle: string | null = null;
  #shownCommands: AvailableCommand[] = [];
  #shownDials: { mode: string; options: SessionConfigOption[] } | undefined;

  constructor(editor: Editor, project: Project, folder: string) {
    this.editor = editor;
    this.project = project;
    this.seat = new SessionClient(project);
    this.#dials = new Dials(this.seat);
    this.#folder = folder;
    this.#untold = [...project.warnings];
  }

  get id(): string {
    return this.seat.session;
  }

  /** Fires when the turn in progress is cancelled. */
  get signal(): AbortSignal {
    return (this.#turns[0] ?? new AbortController()).signal;
  }

  /** `--mode code` is for new sessions: in a stored one, a plan may wait. */
  async begin(settings: Record<string, unknown>): Promise<void> {
    const isWider = settings.session && String(settings.mode).toLowerCase() === "code";
    await this.seat.move(isWider ? { ...settings, mode: undefined } : settings);
    this.#log = this.project.session(this.id);
    const { effort } = this.#log.fold(lastEffort);
    if (effort && !settings.effort) await this.seat.set({ effort });
    await this.#dials.readChoices();
    this.#shownDials = { mode: this.seat.mode, options: this.#dials.options() };
    for (const text of this.#untold) warn(text);
  }

  /** What opening it answers. The rest follows the answer, before which an editor does not know the session. */
  async greet(): Promise<LoadSessionResponse> {
    const commands = await this.#commandsUpdate();
    const title = await this.#titleUpdate();
    setImmediate(() => this.send(...commands, ...title));
    return { modes: this.#dials.modes(), configOptions: this.#dials.options() };
  }

  replay(): void {
    if (!this.#log) return;
    const updates = new Updates(this, this.#log, "replay");
    for (const event of this.#log.read()) this.send(...updates.of(event));
    this.send(...updates.ending());
  }

  send(...updates: Update[]): void {
    for (const update of updates) this.editor.send(this.id, update);
  }

  say(markdown: string): void {
    this.send(said("agent_message_chunk", `${markdown}\n\n`));
  }

  /** A path as the editor knows it. */
  spell(path: string): string {
    const { cwd } = this.project;
    return isWithin(cwd, path) ? join(this.#folder, relative(cwd, path)) : path;
  }

  /** Whether the editor has been offered this slash command. */
  offers(command: string): boolean {
    return this.#shownCommands.some(({ name }) => name === command);
  }

  /** Sets one of the config options. */
  async choose(id: string, value: string): Promise<SessionConfigOption[]> {
    await this.set(await this.#dials.changesFor(id, value));
    return this.#dials.options();
  }

  async set(changes: Record<string, unknown>): Promise<void> {
    await this.seat.set(changes);
    await this.#showDials();
  }

  /** Does `work` once the turns before it are over. Undefined if it was cancelled. */
  inTurn<Result>(request: AbortSignal, work: () => Promise<Result>): Promise<Result | undefined> {
    const turn = new AbortController();
    request.addEventListener("abort", () => turn.abort());
    this.#turns.push(turn);
    return this.#queue(async () => {
      try {
        turn.signal.throwIfAborted();
        this.send(...this.#untold.splice(0).map((text) => warning(this.editor, text)));
        await this.#showDials();
        const result = await work().finally(() => this.#showDials());
        this.send(...(await this.#commandsUpdate()), ...(await this.#titleUpdate()));
        return turn.signal.aborted ? undefined : result;
      } catch (error) {
        if (turn.signal.aborted) return undefined;
        throw error;
      } finally {
        this.#turns.shift();
      }
    });
  }

  /** Shows the editor what happens in a session, this one or a subtask's, while `work` goes on. */
  async showing<Result>(session: string, work: () => Promise<Result>): Promise<Result> {
    const updates = new Updates(this, this.project.session(session), "live");
    const stopFollowing = this.project.session(session).follow("now", (event) => {
      this.editor.witness(this.id, event);
      this.send(...updates.of(event));
      relayQuestion(this, event);
      if (event.type === "run.started") this.showTitle().catch((error) => warn(getErrorMessage(error)));
      if (event.type === "mode.set") this.#showDials().catch((error) => warn(getErrorMessage(error)));
    });
    try {
      return await work();
    } finally {
      stopFollowing();
      this.questions.withdraw();
    }
  }

  async showTitle(): Promise<void> {
    this.send(...(await this.#titleUpdate()));
  }

  cancel(): void {
    for (const turn of this.#turns) turn.abort();
  }

  async close(): Promise<void> {
    this.cancel();
    await this.#queue(async () => {});
    await this.project.close();
  }

  /** The editor shows the mode and model in force, whoever changed them. */
  async #showDials(): Promise<void> {
    await this.seat.refresh();
    const before = this.#shownDials;
    const { mode } = this.seat;
    const options = this.#dials.options();
    this.#shownDials = { mode, options };
    if (mode !== before?.mode) this.send({ sessionUpdate: "current_mode_update", currentModeId: mode });
    if (Bun.deepEquals(options, before?.options)) return;
    this.send({ sessionUpdate: "config_option_update", configOptions: options });
  }

  async #titleUpdate(): Promise<Update[]> {
    const row = this.project.findSession(this.id);
    if (!row || row.title === this.#shownTitle) return [];
    this.#shownTitle = row.title;
    const updatedAt = new Date(row.last_run_at).toISOString();
    return [{ sessionUpdate: "session_info_update", title: row.title, updatedAt }];
  }

  async #commandsUpdate(): Promise<Update[]> {
    const commands = await availableCommands(this.seat);
    const before = this.#shownCommands;
    this.#shownCommands = commands;
    if (Bun.deepEquals(commands, before)) return [];
    return [{ sessionUpdate: "available_commands_update", availableCommands: commands }];
  }
}
