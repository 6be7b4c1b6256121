import type { Events, PromptSection } from "../core/events.ts";
import { hashOf } from "../core/hash.ts";
import type { ModelRequest } from "../core/model.ts";
import { conversation } from "./conversation.ts";
import type { Run } from "./run.ts";
import { systemPrompt } from "./system-prompt.ts";

const WITHDRAWN = "What you were told from here no longer applies:";

/**
 * The next request, straight from the log. The system prompt and tools stay as they were first sent, and what has
 * changed since is appended, so that the provider's cache holds.
 */
export async function assembleRequest(run: Run): Promise<ModelRequest> {
  const { session, toolbox } = run;
  await toolbox.expectResidents(run.signal);
  const briefings = (
    await Promise.all(run.agent.features.map((feature) => feature.promptSections?.(run) ?? []))
  ).flat();
  const prompt = systemPrompt(run.profile.prompt, toolbox.index);
  const basis = hashOf(JSON.stringify([run.model.name, prompt, toolbox.specs]));

  const before = session.fold(conversation);
  if (before.isStale || before.frozen?.basis !== basis) {
    const system = [prompt, ...briefings.map((briefing) => briefing.text)].join("\n\n");
    session.append("context.frozen", { basis, system, tools: toolbox.specs, briefings });
  }
  for (const note of news(run, briefings)) session.append("note.added", note);

  const { frozen, messages } = session.fold(conversation);
  return {
    sessionId: session.id,
    system: frozen?.system ?? "",
    tools: frozen?.tools ?? [],
    messages,
    effort: run.settings.effort,
  };
}

/** The briefings that differ from what the model was last told, and word of those that have gone. */
function news({ session, agent }: Run, briefings: PromptSection[]): Events["note.added"][] {
  const { frozen, briefed } = session.fold(conversation);
  const told = new Map([...(frozen?.briefings ?? []).map(({ topic, text }) => [topic, text] as const), ...briefed]);
  const gone = [...told.keys()].filter((topic) => !briefings.some((briefing) => briefing.topic === topic));
  const current = [...briefings, ...gone.map((topic) => ({ topic, text: `${WITHDRAWN} ${topic}` }))];
  return current.filter(({ topic, text }) => told.get(topic) !== agent.mask.text(text).toWellFormed());
}
