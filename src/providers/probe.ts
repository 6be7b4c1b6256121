import { text } from "../core/message.ts";
import { ModelClient } from "./direct.ts";
import type { ModelTarget } from "./target.ts";

/** Throws unless the model begins to answer. It is asked once, and alone: a fallback would hide the fault. */
export async function probeModel(target: ModelTarget, signal: AbortSignal): Promise<void> {
  const messages = [{ role: "user" as const, content: [text("Reply with the word OK.")] }];
  const request = { sessionId: "probe", system: "", tools: [], messages };
  for await (const { type } of new ModelClient(target).stream(request, signal)) {
    if (type === "text" || type === "reasoning") return;
  }
}
