// One session as an editor has it open. It queues turns, and keeps the title, commands and options in step.
import { join, relative } from "node:path";
import type { AvailableCommand, LoadSessionResponse, SessionConfigOption } from "@agentclientprotocol/sdk";
import { type Project, SessionClient } from "../../api/index.ts";
import { isWithin } from "../../core/paths.ts";
import { createQueue, NEVER_ABORTED } from "../../core/waiting.ts";
import { warn } from "../terminal/output.ts";
import { listEditorCommands } from "./commands.ts";
import { ConfigOptions, lastEffort } from "./config-options.ts";
import { relayQuestion } from "./dialogs.ts";
import { type EditorConnection, type EditorUpdate, warnOfError } from "./editor.ts";
import { PendingQuestions } from "./questions.ts";
import { toTextChunk, toWarning, UpdateTranslator } from "./updates.ts";

export class AcpSession {
  readonly editor: EditorConnection;
  readonly project: Project;
  readonly client: SessionClient;
  readonly questions: PendingQuestions = new PendingQuestions(this);
  readonly #config: ConfigOptions;
  /** This is the working folder as the editor spells it, which may be through a link. */
  readonly #folder: string;
  /** The turn in progress comes first, and then those that wait for it. */
  readonly #turns: AbortController[] = [];
  readonly #queue = createQueue();
  readonly #unsentWarnings: string[];
  #shownTitle: string | null = null;
  #shownCommands: AvailableCommand[] = [];
  #shownConfig: { mode: string; options: SessionConfigOption[] } | undefined;

  constructor(editor: EditorConnection, project: Project, folder: string) {
    this.editor = editor;
    this.project = project;
    this.client = new SessionClient(project);
    this.#config = new ConfigOptions(this.client);
    this.#folder = folder;
    this.#unsentWarnings = [...project.warnings];
  }

  get id(): string {
    return this.client.session;
  }

  /** This signal fires when the turn in progress is cancelled. */
  get signal(): AbortSignal {
    return this.#turns[0]?.signal ?? NEVER_ABORTED;
  }

  /** Opens or begins the session. `--mode code` holds only for a new one, since a plan may wait in a stored one. */
  async begin(settings: Record<string, unknown>): Promise<void> {
    const isCodeOnResume = settings.session && String(settings.mode).toLowerCase() === "code";
    await this.client.move(isCodeOnResume ? { ...settings, mode: undefined } : settings);
    const { effort } = this.project.session(this.id).fold(lastEffort);
    if (effort && !settings.effort) await this.client.set({ effort });
    await this.#config.readChoices();
    this.#shownConfig = { mode: this.client.mode, options: this.#config.describeOptions() };
    for (const text of this.#unsentWarnings) warn(text);
  }

  /** Builds the response to an opening request. Updates follow it, since only then does the editor know the id. */
  async describe(): Promise<LoadSessionResponse> {
    const commands = await this.#diffCommands();
    const title = this.#diffTitle();
    setImmediate(() => this.send(...commands, ...title));
    return { modes: this.#config.describeModes(), configOptions: this.#config.describeOptions() };
  }

  replay(): void {
    const log = this.project.session(this.id);
    const updates = new UpdateTranslator(this, log, "replay");
    for (const event of log.read()) this.send(...updates.translate(event));
    this.send(...updates.finishReplay());
  }

  send(...updates: EditorUpdate[]): void {
    for (const update of updates) this.editor.send(this.id, update);
  }

  say(markdown: string): void {
    this.send(toTextChunk("agent_message_chunk", `${markdown}\n\n`));
  }

  warn(text: string): void {
    this.send(toWarning(this.editor, text));
  }

  /** Spells a path as the editor knows it. */
  toEditorPath(path: string): string {
    const { cwd } = this.project;
    return isWithin(cwd, path) ? join(this.#folder, relative(cwd, path)) : path;
  }

  /** Says whether the editor has been offered this slash command. */
  hasCommand(command: string): boolean {
    return this.#shownCommands.some(({ name }) => name === command);
  }

  async setOption(id: string, value: string): Promise<SessionConfigOption[]> {
    await this.set(await this.#config.toSettings(id, value));
    return this.#config.describeOptions();
  }

  async set(changes: Record<string, unknown>): Promise<void> {
    await this.client.set(changes);
    await this.#showConfig();
  }

  /** Does `work` once the turns before it are over. It returns undefined if the turn was cancelled. */
  inTurn<Result>(request: AbortSignal, work: () => Promise<Result>): Promise<Result | undefined> {
    const turn = new AbortController();
    request.addEventListener("abort", () => turn.abort());
    this.#turns.push(turn);
    return this.#queue(async () => {
      try {
        turn.signal.throwIfAborted();
        for (const text of this.#unsentWarnings.splice(0)) this.warn(text);
        await this.#showConfig();
        const result = await work().finally(() => this.#showConfig());
        this.send(...(await this.#diffCommands()), ...this.#diffTitle());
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
  async showWhile<Result>(sessionId: string, work: () => Promise<Result>): Promise<Result> {
    const log = this.project.session(sessionId);
    const updates = new UpdateTranslator(this, log, "live");
    const stopFollowing = log.follow("now", (event) => {
      this.editor.sendLegacyProgress(this.id, event);
      this.send(...updates.translate(event));
      relayQuestion(this, event);
      if (event.type === "run.started") Promise.try(() => this.showTitle()).catch(warnOfError);
      if (event.type === "mode.set") this.#showConfig().catch(warnOfError);
    });
    try {
      return await work();
    } finally {
      stopFollowing();
      this.questions.withdrawAll();
    }
  }

  showTitle(): void {
    this.send(...this.#diffTitle());
  }

  cancel(): void {
    for (const turn of this.#turns) turn.abort();
  }

  async close(): Promise<void> {
    this.cancel();
    await this.#queue(async () => {});
    await this.project.close();
  }

  /** Shows the editor the mode and model in force, whoever changed them. */
  async #showConfig(): Promise<void> {
    await this.client.refresh();
    const before = this.#shownConfig;
    const { mode } = this.client;
    const options = this.#config.describeOptions();
    this.#shownConfig = { mode, options };
    if (mode !== before?.mode) this.send({ sessionUpdate: "current_mode_update", currentModeId: mode });
    if (Bun.deepEquals(options, before?.options)) return;
    this.send({ sessionUpdate: "config_option_update", configOptions: options });
  }

  #diffTitle(): EditorUpdate[] {
    const row = this.project.findSession(this.id);
    if (!row || row.title === this.#shownTitle) return [];
    this.#shownTitle = row.title;
    const updatedAt = new Date(row.last_run_at).toISOString();
    return [{ sessionUpdate: "session_info_update", title: row.title, updatedAt }];
  }

  async #diffCommands(): Promise<EditorUpdate[]> {
    const commands = await listEditorCommands(this.client);
    const before = this.#shownCommands;
    this.#shownCommands = commands;
    if (Bun.deepEquals(commands, before)) return [];
    return [{ sessionUpdate: "available_commands_update", availableCommands: commands }];
  }
}
