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

/** The one who waits for a call. */
export interface ExternalCaller {
  signal: AbortSignal;
  /** Whether the call's questions will be answered. */
  attended: boolean;
  /** Gets what happens in the session meanwhile, but for what belongs to other calls. */
  follower: Follower;
}

interface PendingCall extends ExternalCaller {
  call: ToolCall;
  isRead: boolean;
  outcome: PromiseWithResolvers<CallResult>;
}

/**
 * Another program, which calls tools as a model would, in a session of its own. A call is a run, and so an undo
 * capsule, and waits for the one before. Only a read does not wait: it joins the run that is open.
 */
export class ExternalToolSession {
  /** Every tool, whether or not the agent may use it. */
  readonly tools: Operation[];
  readonly #parts: AgentRuntime;
  readonly #settings: PromptSettings;
  readonly #plainCall: (signal: AbortSignal) => Call;
  readonly #toolbox: Toolbox;
  readonly #waiting = new Set<PendingCall>();
  readonly #joined = new Set<Promise<unknown>>();
  #session: StoredSession | undefined;
  #runs: Promise<void> = Promise.resolve();
  /** The open run's signal, while reads may join it. */
  #joinable: AbortSignal | undefined;

  constructor(parts: AgentRuntime, settings: PromptSettings, plainCall: (signal: AbortSignal) => Call) {
    const { allowed } = findProfile(parts.config, settings.agent).tools;
    const limits = { disabled: parts.config.options.disabled_tools, resident: [], allowed };
    this.tools = listTools(parts);
    this.#parts = parts;
    this.#settings = settings;
    this.#plainCall = plainCall;
    this.#toolbox = openToolbox({ tools: this.tools, features: [] }, undefined, limits);
  }

  /** The names that the config wants a guest to be offered. */
  get exposed(): readonly string[] {
    return this.#parts.config.options.mcp_server.exposed_tools;
  }

  /** It is stored from the first call on, and is never the folder's latest. */
  get session(): StoredSession {
    this.#session ??= this.#parts.log.create(this.#parts.workspace.cwd, "mcp");
    return this.#session;
  }

  /** The rule that keeps a tool from the guest, if one does. */
  withheldBy(name: string): string | undefined {
    if (this.#parts.config.options.disabled_tools.includes(name)) return "options.disabled_tools";
    return this.#toolbox.withheld.find((tool) => tool.name === name)?.rule;
  }

  /** A status's JSON. By default it is about the folder's latest session. Asking leaves no trace. */
  async report(name: string, args: object, signal: AbortSignal): Promise<string> {
    const found = this.#toolbox.resolve(toolCall(name, args));
    if ("error" in found) throw new Problem(found.error);
    if (!("operation" in found && found.operation.isStatus)) throw new Problem(`${name} is not a status on offer.`);
    const plan = await found.operation.prepare(found.input, this.#plainCall(signal));
    return this.#parts.mask.text(found.operation.render(await plan.run()));
  }

  /** The result is read back from the log, where secrets are masked. */
  async call(name: string, args: object, caller: ExternalCaller): Promise<CallResult> {
    const call = toolCall(name, args);
    const isRead = this.tools.some((tool) => tool.names.tool === name && tool.readOnly);
    const errand: PendingCall = { ...caller, call, isRead, outcome: Promise.withResolvers() };
    const stopFollowing = this.session.follow("now", (update) => {
      if (!("callId" in update.data) || update.data.callId === call.id) caller.follower(update);
    });
    this.#waiting.add(errand);
    this.#admitReads();
    this.#runs = this.#runs.then(async () => {
      if (this.#waiting.delete(errand)) await this.#run(errand).catch(errand.outcome.reject);
    });
    return errand.outcome.promise.finally(stopFollowing);
  }

  /** Resolves once no run is open. */
  idle(): Promise<void> {
    return this.#runs;
  }

  async #run(errand: PendingCall): Promise<void> {
    errand.signal.throwIfAborted();
    const run = this.#createRun(errand);
    let result: CallResult | undefined;
    const work = async (): Promise<void> => {
      for (const feature of run.agent.features) await feature.beforeRun?.(run, "");
      try {
        // A caller cancels its own call, and not the reads that have joined it.
        this.#joinable = run.cancellation.signal;
        this.#admitReads();
        result = await this.#perform(run, errand);
        // Otherwise the answer waits for the run's end, so that an undo can follow at once.
        if (this.#joined.size > 0) errand.outcome.resolve(result);
        run.signal.throwIfAborted();
      } finally {
        await this.#awaitReads();
      }
    };
    const { error } = await executeRun(run, { title: "Tool calls of an MCP client", work });
    if (!result) throw new Problem(error ?? "The call was not made.");
    errand.outcome.resolve(result);
  }

  #admitReads(): void {
    if (!this.#joinable) return;
    for (const errand of [...this.#waiting].filter((each) => each.isRead)) {
      this.#waiting.delete(errand);
      const { resolve, reject } = errand.outcome;
      const read = this.#perform(this.#createRun(errand, this.#joinable), errand).then(resolve, reject);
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
    return createRun(this.#parts, {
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
