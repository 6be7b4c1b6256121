import { memoized } from "../core/memo.ts";
import type { RequestContent, Spelling } from "../core/model.ts";
import { normalizeHistory, type Recipient } from "./history.ts";
import { computeImageId } from "./images.ts";
import { toWellFormed } from "./json.ts";
import type { Quirk } from "./quirks.ts";
import { toObjectRoot } from "./schemas.ts";
import type { WirePrompt } from "./wire.ts";

type PromptContent = Pick<WirePrompt, "system" | "tools" | "turns" | "quirks">;

type RecipientSettings = Pick<Spelling, "model" | "quirks" | "withoutImages">;

/** The same object for the same model on the same terms, so that what was fitted to it is remembered. */
const recipients = new Map<string, Recipient>();

function getRecipient({ model: name, quirks, withoutImages }: RecipientSettings): Recipient {
  return recipients.getOrInsertComputed(JSON.stringify([name, quirks, withoutImages]), () => ({
    name,
    quirks: new Set(quirks as Quirk[]),
    rejectsImage: (image) => withoutImages?.includes(computeImageId(image)) ?? false,
  }));
}

const normalizeTools = memoized((tools: RequestContent["tools"]) =>
  toWellFormed(tools).map((tool) => ({ ...tool, parameters: toObjectRoot(tool.parameters) })),
);

/** A request's content, made valid for the model that gets it. */
export function normalizeRequest(request: RequestContent, fitting: RecipientSettings): PromptContent {
  const recipient = getRecipient(fitting);
  return {
    quirks: recipient.quirks,
    system: request.system.trim() && request.system.toWellFormed(),
    tools: normalizeTools(request.tools),
    turns: normalizeHistory(request.messages, recipient),
  };
}

/** It depends on nothing but its arguments, so that the log alone can rebuild a request. */
export function toWirePrompt(
  content: PromptContent,
  { model, sessionId, thinking, effort, outputLimit }: Spelling,
): WirePrompt {
  const ownName = model.slice(model.indexOf("/") + 1);
  return { ...content, model: ownName, sessionId, thinking: thinking as WirePrompt["thinking"], effort, outputLimit };
}
