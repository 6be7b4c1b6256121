// Requests that examine a provider outside a run: a probe that tests a set-up, and the rebuilding of a logged request
// for the debugger.
import { text } from "../core/message.ts";
import type { RequestContent, SentRequest } from "../core/model.ts";
import { createClientOptions } from "./connection.ts";
import { ModelClient } from "./model-client.ts";
import { computeChecksum, normalizeRequest, toWirePrompt } from "./prompt.ts";
import type { ModelTarget } from "./target.ts";
import type { ProviderType } from "./vendors.ts";
import { loadWire } from "./wires/index.ts";

/** No request body contains the address, so any will do. */
const PLACEHOLDER = { baseUrl: "https://nowhere.invalid", cloud: { project: "none", region: "global" } };

/** Throws unless the model begins to answer. It is asked once, and alone: a fallback would hide the fault. */
export async function probeModel(target: ModelTarget, signal: AbortSignal): Promise<void> {
  const messages = [{ role: "user" as const, content: [text("Reply with the word OK.")] }];
  const request = { sessionId: "probe", system: "", tools: [], messages };
  for await (const { type } of new ModelClient(target).stream(request, signal)) {
    if (type === "text" || type === "reasoning") return;
  }
}

/**
 * Rebuilds the body of an earlier attempt. The SDKs shape the final body, so they are run, with a `fetch` that sends
 * nothing.
 */
export async function rebuildRequest(
  content: RequestContent,
  sent: SentRequest,
): Promise<{ body: string; isExact: boolean }> {
  const prompt = toWirePrompt(normalizeRequest(content, sent), sent);
  const host = { vendor: { type: sent.providerType as ProviderType }, cloud: PLACEHOLDER.cloud };
  const wire = await loadWire(host, prompt.model);
  let body = "";
  const options = createClientOptions(PLACEHOLDER.baseUrl, async (_, init) => {
    body = String(init?.body);
    throw new Error("A rehearsal ends here.");
  });
  try {
    await wire.send(wire.encode(prompt), { options, meter: {} }).next();
  } catch (error) {
    if (!body) throw error;
  }
  return { body, isExact: computeChecksum(body) === sent.checksum };
}
