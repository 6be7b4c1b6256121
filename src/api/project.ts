// A project is all that a front end sees of bmo: its operations, its sessions, and the ways to drive a run.
import * as v from "valibot";
import { handOver } from "../agent/handoff/handoff.ts";
import type { HelpPlace } from "../agent/manifest.ts";
import { PromptSettings, resolveModel } from "../agent/model.ts";
import type { Call, Operation } from "../agent/operation.ts";
import { answerApproval, answerQuestion } from "../agent/questions.ts";
import { takeLease } from "../agent/recovery.ts";
import { createRun, executeRun } from "../agent/run.ts";
import { type AgentRuntime, findSession, type ProjectOptions } from "../agent/runtime.ts";
import type { OperationId, OperationOutputs } from "../agent/services.ts";
import { readInput } from "../agent/tools/input.ts";
import { checkToolNames } from "../agent/tools/names.ts";
import { readChosenMode, readMode, readPlan } from "../agent/views/plan.ts";
import { findLiveRun, type RunResult, runState, waitForResult } from "../agent/views/run-state.ts";
import { nonBlankText, nonEmptyText, oneOf } from "../config/fields.ts";
import { listTrustNotices } from "../config/load.ts";
import { displaySetting } from "../config/trust.ts";
import { NotFound, UsageProblem } from "../core/errors.ts";
import { type Events, MODES, type Session } from "../core/events.ts";
import type { Choice } from "../core/format.ts";
import { newId } from "../core/hash.ts";
import type { Secret } from "../core/mask.ts";
import { isWithin } from "../core/paths.ts";
import { NEVER_ABORTED } from "../core/waiting.ts";
import { isSecret } from "../policy/paths.ts";
import { buildPromptContent, locateAllowed } from "./attachments.ts";
import { ExternalToolSession } from "./external-tools.ts";
import { createInboxRoutes } from "./inbox.ts";
import { createSessionRoutes, type ModeState, type SessionEntry } from "./session-routes.ts";

export type OpenProject = (options: ProjectOptions) => Project;

/** Says how an operation or a prompt is to be carried out. */
export interface Invocation extends Pick<Call, "askSecret" | "confirm"> {
  /** By default the session is the working folder's latest. */
  session?: string;
  signal?: AbortSignal;
  /** Spells a key of the input as the front end does, for errors. */
  spell?(key: string): string;
}

export interface OpenedSession {
  session_id: string;
  /** The next prompt would get this model. */
  model: string;
  /** The user has named this model, now or earlier in the session. */
  named_model: string | undefined;
}

/** These are the words and attachments of a prompt. */
export const PromptText = v.object({ text: nonBlankText, attach: v.optional(v.array(v.string()), []) });

const SteerInput = v.object({
  ...PromptText.entries,
  /** The sender may attach only what the agent could read in the workspace unasked. */
  confined: v.optional(v.boolean(), false),
});

const PromptInput = v.object({
  ...PromptSettings.entries,
  ...SteerInput.entries,
  /** The sender can approve afterwards what the run leaves waiting. */
  can_approve: v.optional(v.boolean(), false),
});

const OpenInput = v.object({
  ...PromptSettings.entries,
  continue: v.optional(v.boolean()),
  session: v.optional(nonEmptyText),
});

export class Project {
  /** The user should be told these things about the config. */
  readonly warnings: string[];
  /** These settings of the project, as lines of TOML, are ignored until it is trusted. */
  readonly untrusted: string[];
  /** These are the features' operations. */
  readonly operations: Operation[];
  readonly #agent: AgentRuntime;

  constructor(agent: AgentRuntime) {
    this.#agent = agent;
    const { loaded } = agent;
    this.warnings = [...loaded.warnings, ...listTrustNotices(loaded), ...checkToolNames(agent)];
    this.untrusted = loaded.withheld.map((setting) => displaySetting(setting, loaded.schema));
    this.operations = agent.features.flatMap((feature) => feature.operations ?? []);
  }

  get cwd(): string {
    return this.#agent.workspace.cwd;
  }

  /** bmo keeps its records in this folder, which may not exist yet. */
  get dataFolder(): string {
    return this.#agent.rules.dirs.data;
  }

  /** Says where `bmo --help` shows the features' commands, by their first words. */
  get helpPlaces(): Record<string, HelpPlace> {
    return Object.assign({}, ...this.#agent.manifests.map(({ help }) => help));
  }

  /** Hides the values of known secrets. */
  readonly mask = (text: string): string => this.#agent.mask.text(text);

  /** Has a secret of the front end's own masked from now on. */
  addSecret({ name, value }: Secret): void {
    this.#agent.mask.add({ name, value });
  }

  /** Says whether a file that the front end was handed is a secret one. It throws if the file is denied. */
  async isSecretFile(path: string): Promise<boolean> {
    return isSecret(await locateAllowed(this.#agent, path), this.#agent.rules);
  }

  async close(): Promise<void> {
    await this.#agent.closeFeatures();
    this.#agent.log.close();
  }

  // Operations

  /** Runs an operation for the user, whose asking is its approval. */
  async invoke<Input, Output>(
    operation: Operation<Input, Output>,
    input: unknown,
    how: Invocation = {},
  ): Promise<Output> {
    return (await operation.prepare(parseInput(operation.input, input, how), this.#createCall(how))).run();
  }

  /** Lists what the operation's argument may be. */
  async choices(operation: Operation, how: Invocation = {}): Promise<Choice[]> {
    return (await operation.choices?.(this.#createCall(how))) ?? [];
  }

  hasOperation(id: OperationId): boolean {
    return this.operations.some((each) => each.id === id);
  }

  /** Gives one of the operations that front ends call of their own accord. */
  operation<Id extends OperationId>(id: Id): Operation<unknown, OperationOutputs[Id]> {
    const found = this.operations.find((each) => each.id === id);
    if (!found) throw new Error(`No feature has the operation "${id}"`);
    return found as Operation<unknown, OperationOutputs[Id]>;
  }

  /** Lists the operations on sessions and questions that exist only as HTTP routes. */
  listSessionRoutes(): Operation[] {
    return [...createSessionRoutes(this), ...createInboxRoutes(this.#agent)];
  }

  /** Lets another program call bmo's tools, under the run settings that it was launched with. */
  openExternalTools(settings: unknown, how: Invocation = {}): ExternalToolSession {
    return new ExternalToolSession(this.#agent, parseInput(OpenInput, settings, how), (signal) =>
      this.#createCall({ signal }),
    );
  }

  // Sessions

  /** Picks or begins a session, and checks that it can run with these settings. */
  async open(given: unknown, how: Invocation = {}): Promise<OpenedSession> {
    const agent = this.#agent;
    const input = parseInput(OpenInput, given, how);
    const session = input.continue || input.session ? findSession(agent, input.session) : agent.log.create(this.cwd);
    const named_model = input.model ?? session.fold(runState).namedModel;
    return { session_id: session.id, model: resolveModel(agent, session, input).name, named_model };
  }

  /** Stores a new session at once. One that `open` begins is stored only with its first prompt. */
  createSession(title?: string): SessionEntry {
    const session = this.#agent.log.create(this.cwd);
    session.touch(title?.replace(/\s+/g, " "));
    return this.describeSession(session.id);
  }

  /** Stores a session that has had no prompt yet. */
  async storeSession(session: string): Promise<void> {
    await this.#createCall({ session }).withLease(async () => {});
  }

  /** Finds a stored session. A session of another project is not found. */
  findSession(id: string): SessionEntry | undefined {
    const { log, workspace } = this.#agent;
    const row = log.describe(id.toLowerCase());
    const session = row && isWithin(workspace.root, row.folder) ? log.find(row.id) : undefined;
    return row && session && { ...row, last_seq: session.lastSeq, run: findLiveRun(session) };
  }

  describeSession(id: string): SessionEntry {
    const entry = this.findSession(id);
    if (!entry) throw new NotFound(`This project has no session ${id}. Check the id, or create a session.`);
    return entry;
  }

  /** Lists this project's sessions, the latest first. */
  listSessions(limit: number, offset: number): SessionEntry[] {
    const { log, workspace } = this.#agent;
    return log.within(workspace.root, limit, offset).map(({ id }) => this.describeSession(id));
  }

  /** Gives one of this project's sessions, for its events, views and blobs. */
  session(id: string): Session {
    return findSession(this.#agent, id);
  }

  readMode(id: string): ModeState {
    const session = this.session(id);
    return {
      mode: readMode(session, this.#agent.features),
      is_chosen: readChosenMode(session) !== undefined,
      awaits_approval: readPlan(session)?.status === "waiting",
    };
  }

  /** Keeps the session in a mode from now on, and in the run that it has going. */
  chooseMode(id: string, mode: unknown): ModeState {
    const session = findSession(this.#agent, id);
    const choice = parseInput(v.object({ mode: oneOf(MODES) }), { mode }, {});
    if (session.lastSeq === 0) session.touch();
    session.append("mode.set", { ...choice, isChoice: true });
    return this.readMode(id);
  }

  /** Tells the model something between runs. A predecessor's handoff, todos and open plan come along. */
  async addNote(id: string, text: string, predecessor?: string): Promise<void> {
    const { session, withLease } = this.#createCall({ session: id });
    await withLease(async () => {
      session.append("note.added", { text });
      if (predecessor) handOver(this.session(predecessor), session);
    });
  }

  /** Ends what this process has running for a session, such as background jobs. */
  async leave(id: string): Promise<void> {
    const session = this.session(id);
    for (const feature of this.#agent.features) await feature.leave?.(session);
  }

  // Runs

  /** Gives the agent a task, and waits for its result. */
  async prompt(id: string, given: unknown, how: Invocation = {}): Promise<RunResult> {
    const agent = this.#agent;
    const input = parseInput(PromptInput, given, how);
    const prompt = await buildPromptContent(agent, input);
    const [title = ""] = input.text.trim().split("\n", 1);
    const run = createRun(agent, {
      session: findSession(agent, id),
      settings: input,
      signal: how.signal ?? NEVER_ABORTED,
    });
    return this.#withShownPaths(await executeRun(run, { title, prompt, canApprove: input.can_approve }));
  }

  /**
   * Queues words for the next step of the session's run, and returns their id, or null if no run is open. A prompt that
   * is still queued at `run.ended` is the sender's to see to.
   */
  async steer(id: string, given: v.InferInput<typeof SteerInput>): Promise<string | null> {
    const session = this.session(id);
    const content = await buildPromptContent(this.#agent, parseInput(SteerInput, given, {}));
    if (!findLiveRun(session)) return null;
    const queued = newId("prompt");
    session.append("prompt.queued", { id: queued, content });
    return queued;
  }

  /** Interrupts the session's run, in whichever process holds it. It returns false if no run is open. */
  cancel(id: string): boolean {
    const session = this.session(id);
    if (!findLiveRun(session)) return false;
    session.append("run.cancel_requested", {});
    return true;
  }

  async waitForResult(runId: string, signal: AbortSignal = NEVER_ABORTED): Promise<RunResult> {
    return this.#withShownPaths(await waitForResult(this.#agent.log, runId, signal));
  }

  answerApproval(session: string, answer: Events["question.answered"]): void {
    answerApproval(this.session(session), answer);
  }

  /** Empty text declines to answer. */
  answerQuestion(session: string, id: string, text: string): void {
    answerQuestion(this.session(session), { id, text: text.trim() });
  }

  #withShownPaths(result: RunResult): RunResult {
    return { ...result, files_changed: result.files_changed.map(this.#agent.workspace.show) };
  }

  #createCall({ session: name, signal = NEVER_ABORTED, askSecret, confirm }: Invocation): Call {
    const agent = this.#agent;
    return {
      id: newId("call"),
      get session() {
        // To look at a session is harmless from anywhere. What goes on with one finds it again, in this project.
        return findSession(agent, name, "anywhere");
      },
      sessionName: name,
      signal,
      askSecret,
      confirm,
      authorize: async () => {},
      async withLease(work) {
        const session = findSession(agent, name);
        using _lease = await takeLease(session, agent.features);
        session.touch();
        return await work();
      },
    };
  }
}

function parseInput<Input>(schema: v.GenericSchema<unknown, Input>, given: unknown, { spell }: Invocation): Input {
  const reading = readInput({ input: schema }, given);
  if ("input" in reading) return reading.input;
  const faults = reading.faults.map(({ key, fault }) => `${spell?.(key) ?? key} ${fault}`);
  throw new UsageProblem(`${faults.join("; ")}.`);
}
