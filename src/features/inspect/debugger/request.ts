// Rebuilds from the log the request that the model got at one step.
import {
  type AgentRuntime,
  type Call,
  type Conversation,
  conversation,
  rebuildSummaryRequest,
} from "../../../agent/index.ts";
import { UsageProblem } from "../../../core/errors.ts";
import { applyEvent, type Event, type EventType, type Session } from "../../../core/events.ts";
import { plural } from "../../../core/format.ts";
import type { Json } from "../../../core/message.ts";
import { rebuildRequest } from "../../../providers/diagnostics.ts";
import { type FoundRun, findRun } from "./runs.ts";

export interface RebuiltRequest {
  run_id: string;
  step: number;
  attempt: number;
  attempts: number;
  model: string;
  /** The body has the checksum of the one that was sent. */
  is_exact: boolean;
  caveat: string | null;
  body: Json;
}

const INEXACT =
  "This is not exactly what was sent: its checksum differs. Another version of bmo may have spelled the request, " +
  "or a secret in it is masked.";

/** The step `3` names the last attempt of step 3, and `3.1` its first. */
export async function rebuildStepRequest(
  agent: AgentRuntime,
  input: { run?: string; step: string },
  call: Call,
): Promise<RebuiltRequest> {
  const [, stepName, attemptName] = /^(\d+)(?:\.(\d+))?$/.exec(input.step.trim()) ?? [];
  if (!stepName) throw new UsageProblem("Name a step by its number, such as 3, or 3.1 for its first attempt.");
  const found = findRun(agent, input.run, call);
  const step = Number(stepName);
  const attempts = listAttempts(found, step);
  const attempt = Number(attemptName ?? attempts.length);
  const asked = attempts[attempt - 1];
  if (!asked) throw new UsageProblem(`Step ${step} took ${plural(attempts.length, "attempt")}, counted from 1.`);

  const { frozen, messages } = replayConversation(found.session, asked.seq);
  const { summary, model } = asked.data;
  const content = summary
    ? rebuildSummaryRequest(summary, messages)
    : { system: frozen?.system ?? "", tools: frozen?.tools ?? [], messages };
  const { body, isExact } = await rebuildRequest(content, asked.data);
  return {
    run_id: found.record.id,
    step,
    attempt,
    attempts: attempts.length,
    model,
    is_exact: isExact,
    caveat: isExact ? null : INEXACT,
    body: JSON.parse(body),
  };
}

function listAttempts({ session, record }: FoundRun, step: number): Event<"model.asked">[] {
  const { id, stepSeqs, ending } = record;
  const from = stepSeqs[step - 1];
  if (from === undefined) throw new UsageProblem(`${id} has ${plural(stepSeqs.length, "step")}, counted from 1.`);
  const end = stepSeqs[step] ?? ending?.seq ?? Number.POSITIVE_INFINITY;
  const attempts: Event<"model.asked">[] = [];
  for (const event of session.read(["model.asked"], from - 1)) {
    if (event.seq >= end) break;
    attempts.push(event);
  }
  return attempts;
}

function replayConversation(session: Session, seq: number): Conversation {
  const state = conversation.initial();
  for (const event of session.read(Object.keys(conversation.on) as EventType[])) {
    if (event.seq >= seq) break;
    applyEvent(conversation, state, event);
  }
  return state;
}
