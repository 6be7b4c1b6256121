import * as v from "valibot";
import { Refusal } from "../../core/errors.ts";
import { newId } from "../../core/hash.ts";
import type { Content } from "../../core/message.ts";
import { isWithin } from "../../core/paths.ts";
import { isConcealed } from "../../policy/paths.ts";
import { locateMeant } from "../../workspace/names.ts";
import { promptContent } from "../attachments.ts";
import { PromptSettings } from "../model.ts";
import type { Call } from "../operation.ts";
import { createRun, executeRun } from "../run.ts";
import { type AgentRuntime, findSession } from "../runtime.ts";
import { findLiveRun, type RunResult } from "../views/run-state.ts";

export const words = v.pipe(v.string(), v.regex(/\S/, "must not be blank"));

export const Words = v.object({ text: words, attach: v.optional(v.array(v.string()), []) });

export const SteerInput = v.object({
  ...Words.entries,
  /** The sender may attach only what the agent could read in the workspace unasked. */
  confined: v.optional(v.boolean(), false),
});

export const PromptInput = v.object({
  ...PromptSettings.entries,
  ...SteerInput.entries,
  /** The sender can approve afterwards what the run leaves waiting. */
  can_approve: v.optional(v.boolean(), false),
});

export type SteerInput = v.InferOutput<typeof SteerInput>;
export type PromptInput = v.InferOutput<typeof PromptInput>;

export async function steer(parts: AgentRuntime, input: SteerInput, { session }: Call): Promise<{ id: string | null }> {
  const content = await contentOf(parts, input);
  if (!findLiveRun(session)) return { id: null };
  const id = newId("prompt");
  session.append("prompt.queued", { id, content });
  return { id };
}

export async function prompt(parts: AgentRuntime, input: PromptInput, call: Call): Promise<RunResult> {
  const content = await contentOf(parts, input);
  const [title = ""] = input.text.trim().split("\n", 1);
  const run = createRun(parts, { session: findSession(parts, call.session.id), settings: input, signal: call.signal });
  return shown(parts, await executeRun(run, { title, prompt: content, canApprove: input.can_approve }));
}

export function shown({ workspace }: AgentRuntime, result: RunResult): RunResult {
  return { ...result, files_changed: result.files_changed.map(workspace.show) };
}

async function contentOf(parts: AgentRuntime, { text, attach, confined }: SteerInput): Promise<Content[]> {
  const { ownFiles, rules } = parts;
  for (const name of confined ? attach : []) {
    const place = await locateMeant(ownFiles, name);
    if (isWithin(ownFiles.root, place.path) && !isConcealed(place, rules)) continue;
    throw new Refusal(
      `${name} is secret, denied or outside the workspace. Name it in the text instead of attaching it.`,
    );
  }
  return promptContent(parts, text, attach);
}
