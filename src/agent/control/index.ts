import * as v from "valibot";
import { nonEmptyText } from "../../config/fields.ts";
import { APPROVAL_CHOICES } from "../../core/events.ts";
import type { Secret } from "../../core/mask.ts";
import { screenFile } from "../attachments.ts";
import { handOver } from "../capsule/handover.ts";
import { PromptSettings, resolveModel } from "../model.ts";
import { type Operation, operation } from "../operation.ts";
import { answerApproval, answerQuestion } from "../questions.ts";
import { recap, type Said } from "../recap.ts";
import { type AgentRuntime, findSession } from "../runtime.ts";
import { readUsageStatus, type UsageStatus } from "../status.ts";
import { findLiveRun, type RunResult, runState, waitForResult } from "../views/run-state.ts";
import { type Directory, directoryOf } from "./directory.ts";
import { type Inbox, inboxOf } from "./inbox.ts";
import { type ModeControl, modeControlOf } from "./mode.ts";
import { PromptInput, prompt, SteerInput, shown, steer, words } from "./prompting.ts";

const OpenInput = v.object({
  ...PromptSettings.entries,
  continue: v.optional(v.boolean()),
  session: v.optional(nonEmptyText),
});

const AnswerInput = v.object({
  id: v.string(),
  choice: v.picklist(APPROVAL_CHOICES),
  reason: v.optional(v.string()),
  isUnanswered: v.optional(v.boolean()),
});

type OpenInput = v.InferOutput<typeof OpenInput>;

/** How front ends drive the agent. The model is never offered these. */
export interface Control extends Directory, Inbox, ModeControl {
  /** Picks or begins a session, and checks that it can run with these settings. */
  open: Operation<OpenInput, { session_id: string; model: string; named_model: string | undefined }>;
  prompt: Operation<PromptInput, RunResult>;
  /** The id is null when no run is open. A prompt that is still queued at `run.ended` is the sender's to see to. */
  steer: Operation<SteerInput, { id: string | null }>;
  /** Waits for a run's result, whichever process holds it. */
  outcome: Operation<{ run: string }, RunResult>;
  /** For a file whose content a front end is handed. Fails if it is denied. */
  screen: Operation<{ path: string }, { is_secret: boolean }>;
  conceal: Operation<Secret, unknown>;
  note: Operation<{ text: string; predecessor?: string }, unknown>;
  status: Operation<unknown, UsageStatus>;
  recap: Operation<unknown, Said[]>;
  leave: Operation<unknown, unknown>;
  cancel: Operation<unknown, { cancelled: boolean }>;
  answer: Operation<v.InferOutput<typeof AnswerInput>, unknown>;
  reply: Operation<{ id: string; text: string }, unknown>;
}

export function controlOf(parts: AgentRuntime): Control {
  return {
    ...directoryOf(parts),
    ...inboxOf(parts),
    ...modeControlOf(parts),
    open: operation({
      summary: "Begin or continue a session",
      input: OpenInput,
      names: {},
      run: (input) => {
        const isNew = !input.continue && !input.session;
        const session = isNew ? parts.log.create(parts.workspace.cwd) : findSession(parts, input.session);
        const named_model = input.model ?? session.fold(runState).namedModel;
        return { session_id: session.id, model: resolveModel(parts, session, input).name, named_model };
      },
      render: (opened) => opened.session_id,
    }),
    prompt: operation({
      summary: "Give the agent a task, and wait for its result",
      input: PromptInput,
      names: {},
      run: (input, call) => prompt(parts, input, call),
      render: (result) => result.text,
    }),
    steer: operation({
      summary: "Give the session's run more words, for its next step",
      input: SteerInput,
      names: {},
      run: (input, call) => steer(parts, input, call),
      render: ({ id }) => (id ? "Queued." : "No run is open."),
    }),
    outcome: operation({
      summary: "Wait for a run to end, and give its result",
      input: v.object({ run: nonEmptyText }),
      names: {},
      run: async ({ run }, { signal }) => shown(parts, await waitForResult(parts.log, run, signal)),
      render: (result) => result.text,
    }),
    screen: operation({
      summary: "Check that a file may go with a prompt, and say whether it is a secret one",
      input: v.object({ path: nonEmptyText }),
      names: {},
      run: ({ path }) => screenFile(parts, path),
      render: ({ is_secret }) => (is_secret ? "It may hold secrets." : ""),
    }),
    conceal: operation({
      summary: "Mask a secret of the front end's from now on",
      input: v.object({ name: v.string(), value: v.string() }),
      names: {},
      run: (secret) => parts.mask.add(secret),
      render: () => "",
    }),
    note: operation({
      summary: "Tell the model something, between runs. A predecessor's capsule, todos and open plan come along",
      input: v.object({ text: words, predecessor: v.optional(nonEmptyText) }),
      names: {},
      run: ({ text, predecessor }, { session, withLease }) =>
        withLease(async () => {
          session.append("note.added", { text });
          if (predecessor) handOver(findSession(parts, predecessor), session);
        }),
      render: () => "Noted.",
    }),
    status: operation({
      summary: "Say how full the context is, and what the session has cost",
      input: v.object({}),
      names: {},
      run: (_, { session }) => readUsageStatus(session),
      render: (status) => JSON.stringify(status),
    }),
    recap: operation({
      summary: "Give the session's last few exchanges",
      input: v.object({}),
      names: {},
      run: (_, { session }) => [...session.fold(recap)],
      render: (exchanges) => exchanges.map(({ role, text }) => `${role}: ${text}`).join("\n"),
    }),
    leave: operation({
      summary: "End what this process has running for a session, such as background jobs",
      input: v.object({}),
      names: { http: "POST /v1/sessions/{id=session}/leave" },
      run: async (_, { session }) => {
        for (const feature of parts.features) await feature.leave?.(session);
      },
      render: () => "",
    }),
    cancel: operation({
      summary: "Interrupt the session's run, in whichever process holds it",
      input: v.object({}),
      names: { http: "POST /v1/sessions/{id=session}/cancel" },
      run: (_, { session }) => {
        const cancelled = findLiveRun(session) !== null;
        if (cancelled) session.append("run.cancel_requested", {});
        return { cancelled };
      },
      render: ({ cancelled }) => (cancelled ? "Cancelled." : "No run is open."),
    }),
    answer: operation({
      summary: "Answer a question that a run is waiting on",
      input: AnswerInput,
      names: {},
      run: (answer, { session }) => answerApproval(session, answer),
      render: () => "Answered.",
    }),
    reply: operation({
      summary: "Answer, in words, a question that the model has asked",
      input: v.object({ id: v.string(), text: v.pipe(v.string(), v.trim()) }),
      names: {},
      run: (reply, { session }) => answerQuestion(session, reply),
      render: () => "Answered.",
    }),
  };
}
