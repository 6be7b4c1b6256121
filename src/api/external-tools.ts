// Lets another program, such as an MCP client, call bmo's tools as a model would.
import { dispatch } from "../agent/dispatch.ts";
import { findProfile, type PromptSettings } from "../agent/model.ts";
import type { Call, Operation } from "../agent/operation.ts";
import { createRun, executeRun, type Run } from "../agent/run.ts";
import type { AgentRuntime } from "../agent/runtime.ts";
import { listTools, openToolbox, type Toolbox } from "../agent/tools/toolbox.ts";
import { Problem } from "../core/errors.ts";
import type { Events, Follower } from "../core/events.ts";
import { newId } from "../core/hash.ts";
import type { ToolCall } from "../core/message.ts";
import type { StoredSession } from "../store/session.ts";

export type CallResult = Events["call.finished"];

/** The caller waits for a call. */
export interface ExternalCaller {
  signal: AbortSignal;
  /** The caller will answer the call's questions. */
  attended: boolean;
  /** The follower gets what happens in the session meanwhile, but for what belongs to other calls. */
  follower: Follower;
}

interface PendingCall extends ExternalCaller {
  call: ToolCall;
  isRead: boolean;
  outcome: PromiseWithResolvers<CallResult>;
}

/**
 * The program's calls go into a session of their own. A call is a run, which undo takes back by itself, and waits for
 * the one before. Only a read does not wait: it joins the run that is open.
 */
export class ExternalToolSession {
  /** This has every tool, whether or not the agent may use it. */
  readonly tools: Operation[];
  readonly #agent: AgentRuntime;
  readonly #settings: PromptSettings;
  readonly #plainCall: (signal: AbortSignal) => Call;
  readonly #toolbox: Toolbox;
  readonly #waiting = new Set<PendingCall>();
  readonly #joined = new Set<Promise<unknown>>();
  #session: StoredSession | undefined;
  #runs: Promise<void> = Promise.resolve();
  /** This is the open run's signal, while reads may join it. */
  #joinable: AbortSignal | undefined;

  constructor(agent: AgentRuntime, settings: PromptSettings, plainCall: (signal: AbortSignal) => Call) {
    const { allowed } = findProfile(agent.config, settings.agent).tools;
    const limits = { disabled: agent.config.options.disabled_tools, resident: [], allowed };
    this.tools = listTools(agent);
    this.#agent = agent;
    this.#settings = settings;
    this.#plainCall = plainCall;
    this.#toolbox = openToolbox({ tools: this.tools, features: [] }, undefined, limits);
  }

  /** The config wants the program to be offered these tools. */
  get exposed(): readonly string[] {
    return this.#agent.config.options.mcp_server.exposed_tools;
  }

  /** The session is stored from the first call on, and is never the folder's latest. */
  get session(): StoredSession {
    this.#session ??= this.#agent.log.create(this.#agent.workspace.cwd, "mcp");
    return this.#session;
  }

  /** Finds the rule that keeps a tool from the program, if one does. */
  withheldBy(name: string): string | undefined {
    if (this.#agent.config.options.disabled_tools.includes(name)) return "options.disabled_tools";
    return this.#toolbox.withheld.find((tool) => tool.name === name)?.rule;
  }

  /** Gives a status's JSON. By default it is about the folder's latest session. Asking leaves no trace. */
  async report(name: string, args: object, signal: AbortSignal): Promise<string> {
    const found = this.#toolbox.resolve(toolCall(name, args));
    if ("error" in found) throw new Problem(found.error);
    if (!("operation" in found && found.operation.isStatus)) throw new Problem(`${name} is not a status on offer.`);
    const plan = await found.operation.prepare(found.input, this.#plainCall(signal));
    return this.#agent.mask.text(found.operation.render(await plan.run()));
  }

  /** The result is read back from the log, where secrets are masked. */
  async call(name: string, args: object, caller: ExternalCaller): Promise<CallResult> {
    const call = toolCall(name, args);
    const isRead = this.tools.some((tool) => tool.names.tool === name && tool.readOnly);
    const pending: PendingCall = { ...caller, call, isRead, outcome: Promise.withResolvers() };
    const stopFollowing = this.session.follow("now", (update) => {
      if (!("callId" in update.data) || update.data.callId === call.id) caller.follower(update);
    });
    this.#waiting.add(pending);
    this.#admitReads();
    this.#runs = this.#runs.then(async () => {
      if (this.#waiting.delete(pending)) await this.#run(pending).catch(pending.outcome.reject);
    });
    return pending.outcome.promise.finally(stopFollowing);
  }

  /** Resolves once no run is open. */
  idle(): Promise<void> {
    return this.#runs;
  }

  async #run(pending: PendingCall): Promise<void> {
    pending.signal.throwIfAborted();
    const run = this.#createRun(pending);
    let result: CallResult | undefined;
    const work = async (): Promise<void> => {
      for (const feature of run.agent.features) await feature.beforeRun?.(run, "");
      try {
        // A caller cancels its own call, and not the reads that have joined it.
        this.#joinable = run.cancellation.signal;
        this.#admitReads();
        result = await this.#perform(run, pending);
        // Otherwise the answer waits for the run's end, so that an undo can follow at once.
        if (this.#joined.size > 0) pending.outcome.resolve(result);
        run.signal.throwIfAborted();
      } finally {
        await this.#awaitReads();
      }
    };
    const { error } = await executeRun(run, { title: "Tool calls of an MCP client", work });
    if (!result) throw new Problem(error ?? "The call was not made.");
    pending.outcome.resolve(result);
  }

  #admitReads(): void {
    if (!this.#joinable) return;
    for (const pending of [...this.#waiting].filter((each) => each.isRead)) {
      this.#waiting.delete(pending);
      const { resolve, reject } = pending.outcome;
      const read = this.#perform(this.#createRun(pending, this.#joinable), pending).then(resolve, reject);
      this.#joined.add(read);
      read.then(() => this.#joined.delete(read));
    }
  }

  async #awaitReads(): Promise<void> {
    for (const read of this.#joined) {
      // A steady flow of reads must not keep a write waiting.
      if (this.#waiting.size > 0) this.#joinable = undefined;
      await read;
    }
    this.#joinable = undefined;
  }

  #createRun({ signal, attended }: PendingCall, ...others: AbortSignal[]): Run {
    return createRun(this.#agent, {
      session: this.session,
      settings: { ...this.#settings, attended },
      signal: AbortSignal.any([signal, ...others]),
      externalTools: this.#toolbox,
    });
  }

  async #perform(run: Run, { call }: PendingCall): Promise<CallResult> {
    const before = run.session.lastSeq;
    await dispatch(run, [call]);
    for (const { data } of run.session.read(["call.finished"], before)) if (data.callId === call.id) return data;
    throw new Problem(`${call.name} ended without a result. Check what it did before repeating it.`);
  }
}

function toolCall(name: string, args: object): ToolCall {
  return { type: "tool_call", id: newId("call"), name, arguments: JSON.stringify(args) };
}
