import type { RequestContent, Sending } from "../core/model.ts";
import { computeChecksum } from "./checksum.ts";
import { createClientOptions } from "./connection.ts";
import { normalizeRequest, toWirePrompt } from "./spelling.ts";
import type { ProviderType } from "./vendors.ts";
import { loadWire } from "./wires/index.ts";

/** An address shows in no body, so any will do. */
const NOWHERE = { baseUrl: "https://nowhere.invalid", cloud: { project: "none", region: "global" } };

/** The body of an earlier attempt. The SDKs have the last word on it, so they are run, with a `fetch` that sends nothing. */
export async function rebuildRequest(
  content: RequestContent,
  sent: Sending,
): Promise<{ body: string; isExact: boolean }> {
  const prompt = toWirePrompt(normalizeRequest(content, sent), sent);
  const host = { vendor: { type: sent.providerType as ProviderType }, cloud: NOWHERE.cloud };
  const wire = await loadWire(host, prompt.model);
  let body = "";
  const options = createClientOptions(NOWHERE.baseUrl, async (_, init) => {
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
