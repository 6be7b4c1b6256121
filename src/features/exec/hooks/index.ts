// Runs the user's hooks at each point of a run, records them, and acts on their answers.
import { join } from "node:path";
import { type AgentRuntime, defineFeature, type Feature, findRootRun, type Run } from "../../../agent/index.ts";
import { Refusal } from "../../../core/errors.ts";
import type { RunStatus, Session } from "../../../core/events.ts";
import { shorten } from "../../../core/format.ts";
import { getText } from "../../../core/message.ts";
import { NEVER_ABORTED } from "../../../core/waiting.ts";
import { openShell } from "../../../shell/launch.ts";
import type { HookAnswer, HookHost } from "./run-hook.ts";
import { CLAUDE_EVENTS, checkMatchers, type Hook, type HookName, hooksSetting, isFromClaudeCode } from "./settings.ts";

interface HookContext {
  session: Session;
  signal?: AbortSignal;
  /** Undo records what the hook changes as this run's. */
  run?: Run;
}

const NO_TOOL = { tool_name: null, tool_input: null, tool_response: null };

declare module "../../../core/events.ts" {
  interface Events {
    "hook.ran": {
      name: HookName;
      command: string;
      outcome: "passed" | "asked" | "blocked" | "failed";
      reason?: string;
    };
  }
}

/** This holds why a hook told a root run to stop. A sub-agent's hook, in any tree, stops every run under that root. */
const stops = new WeakMap<Run, string>();

export const hooksFeature = defineFeature({
  name: "hooks",
  scope: "tree",
  settings: [hooksSetting],
  dataFiles: { "hooks/input_[0-9a-f]{12}(\\.out)?": "file" },
  events: {
    "hook.ran": { ledger: ({ name, outcome, reason, command }) => `hook ${name} ${outcome}: ${reason ?? command}` },
  },
  create,
});

function create(agent: AgentRuntime): Feature {
  const { rules, mask } = agent;
  const { track } = agent.service("undo");
  const settings = hooksSetting.read(agent.config);
  const top = rules.original ?? rules.root;
  const env = { ...agent.commandEnv, BMO_PROJECT_DIR: top, CLAUDE_PROJECT_DIR: top };
  const host: HookHost = {
    shell: openShell(),
    cwd: agent.workspace.cwd,
    env,
    inputFolder: join(agent.dirs.data, "hooks"),
  };
  const hooks = { ...settings.runloop, ...settings.lifecycle };
  const startedSessions = new Set<Session>();
  /** This holds, for each run on a prompt, the status at which its `after_agent` hooks last agreed to its end. */
  const agreed = new WeakMap<Run, RunStatus | undefined>();
  const sentBack = new WeakSet<Run>();
  /** The hooks' notes for the model wait for the next request, since no note may part a call from its result. */
  const notes = new WeakMap<Session, string[]>();

  /** Runs one hook and records it. The reasons in the answer say which hook gave them. */
  async function runAndRecord(name: HookName, hook: Hook, context: HookContext, details: object): Promise<HookAnswer> {
    const { session, signal, run } = context;
    const { runHook } = await import("./run-hook.ts");
    signal?.throwIfAborted();
    const hook_event_name = (isFromClaudeCode(hook) && CLAUDE_EVENTS[name]) || name;
    const ids = { session_id: session.id, agent_id: run?.parent ? session.id : undefined };
    const input = { hook_event_name, ...ids, cwd: host.cwd, ...NO_TOOL, ...details };
    const work = (): Promise<HookAnswer> => runHook(host, hook, `${mask.text(JSON.stringify(input))}\n`, signal);
    const answer = await (run ? track(run, work, signal ?? NEVER_ABORTED) : work());
    signal?.throwIfAborted();

    session.append("hook.ran", { name, command: hook.command, ...toOutcome(answer) });
    const addHookName = (reason?: string): string | undefined => reason && `${name} hook: ${reason}`;
    const failure = answer.failure && `the ${name} hook \`${shorten(hook.command, 60)}\` ${answer.failure}`;
    const stop = addHookName(answer.stop);
    for (const text of [addHookName(answer.message), name === "pre_tool_use" ? undefined : failure]) {
      if (text) session.append("warning.raised", { text: text.replace(/\s*\n\s*/g, " ") });
    }
    if (stop && run && name !== "after_agent") stops.set(findRootRun(run), stop);
    return { ...answer, failure, stop, block: addHookName(answer.block), ask: addHookName(answer.ask) };
  }

  /** Runs the hooks of one name in order, until one blocks or stops. Returns that one's answer. */
  async function fire(name: HookName, context: HookContext, details: object = {}): Promise<HookAnswer> {
    for (const hook of hooks[name]) {
      // Claude Code runs these for the user's own prompts alone.
      if (context.run?.parent && name in CLAUDE_EVENTS && isFromClaudeCode(hook)) continue;
      const answer = await runAndRecord(name, hook, context, details);
      const note = answer.context ?? (name === "session_start" || name === "before_agent" ? answer.plain : undefined);
      if (note) notes.getOrInsert(context.session, []).push(note);
      // Only a call can be put to the user, so elsewhere to ask is to block.
      const block = answer.block ?? answer.ask;
      if (block ?? answer.stop) return { block, stop: answer.stop };
    }
    return {};
  }

  async function fireOrRefuse(name: HookName, run: Run, details?: object): Promise<void> {
    const { stop, block = stop } = await fire(name, toHookContext(run), details);
    if (block) throw new Refusal(`Stopped by a ${stop ?? block}`);
  }

  const takeNotes = ({ session }: Run): string | undefined => notes.get(session)?.splice(0).join("\n\n") || undefined;
  const hasToolHooks = hooks.pre_tool_use.length + hooks.post_tool_use.length > 0;

  return {
    checkToolNames: (tools) => checkMatchers(settings, tools),

    async beforePrompt(run, prompt) {
      throwIfStopped(run);
      if (!startedSessions.has(run.session)) await fireOrRefuse("session_start", run);
      startedSessions.add(run.session);
      await fireOrRefuse("before_agent", run, { prompt });
      agreed.set(run, undefined);
    },
    async beforeRequest(run) {
      agreed.set(run, undefined);
      throwIfStopped(run);
      await fireOrRefuse("pre_inference", run);
      const text = takeNotes(run);
      if (text) run.session.append("note.added", { text });
    },
    async afterReply(run, reply) {
      const { block } = await fire("post_inference", toHookContext(run), { response: getText(reply.message) });
      throwIfStopped(run);
      return { block };
    },
    async guardCall(run, call) {
      if (!hasToolHooks) return undefined;
      throwIfStopped(run);
      const { createCallGuard } = await import("./call-guard.ts");
      return createCallGuard(
        { hooks, host, runAndRecord: (name, hook, details) => runAndRecord(name, hook, toHookContext(run), details) },
        call,
      );
    },
    async beforeStop(run, status) {
      if (agreed.get(run)) return undefined;
      const earlier = notes.get(run.session)?.length ?? 0;
      const { block, stop } = await fire("after_agent", toHookContext(run), {
        status,
        stop_hook_active: sentBack.has(run),
      });
      const hasAdded = (notes.get(run.session)?.length ?? 0) > earlier;
      const reason = stop ? undefined : (block ?? (hasAdded ? takeNotes(run) : undefined));
      if (stop) run.session.append("notice.given", { text: stop });
      if (reason) sentBack.add(run);
      else agreed.set(run, status);
      return { block: reason };
    },
    async afterRun(run, status) {
      if (!agreed.has(run) || agreed.get(run) === status) return;
      // The hook does not get the run's signal, which an interrupt has already fired. Its timeout bounds it.
      await fire("after_agent", { session: run.session, run }, { status, stop_hook_active: sentBack.has(run) });
    },
    async leave(session) {
      if (startedSessions.delete(session)) await fire("session_end", { session });
    },
    async close() {
      for (const session of startedSessions) await fire("session_end", { session });
      await host.shell.close();
    },
  };
}

function toHookContext(run: Run): HookContext {
  return { session: run.session, signal: run.signal, run };
}

function throwIfStopped(run: Run): void {
  const stop = stops.get(findRootRun(run));
  if (stop) throw new Refusal(`Stopped by a ${stop}`);
}

function toOutcome(answer: HookAnswer): { outcome: "passed" | "asked" | "blocked" | "failed"; reason?: string } {
  const { stop, block = stop, failure, ask } = answer;
  if (block) return { outcome: "blocked", reason: block };
  if (failure) return { outcome: "failed", reason: failure };
  return { outcome: ask ? "asked" : "passed", reason: ask };
}
