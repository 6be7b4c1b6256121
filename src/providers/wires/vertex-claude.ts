// Anthropic's Messages API as Vertex serves it. It has its own file so that Vertex's SDK loads only when needed.
import { AnthropicVertex } from "@anthropic-ai/vertex-sdk";
import type { AuthClient } from "google-auth-library";
import type { CloudLocation } from "../clouds/cloud.ts";
import type { Wire } from "./index.ts";
import { ANTHROPIC_SDK_OPTIONS, createMessagesWire } from "./messages.ts";

/** Without a client, the SDK would start a credential chain of its own. The connection adds the real token. */
const NO_CREDENTIALS = { getRequestHeaders: async () => new Headers() } as AuthClient;

export function createVertexClaudeWire(cloud: CloudLocation | undefined): Wire {
  return createMessagesWire((body, { apiKey: _, baseURL, ...options }) => {
    const client = new AnthropicVertex({
      ...options,
      ...ANTHROPIC_SDK_OPTIONS,
      baseURL: `${baseURL.replace(/\/v1(beta1)?$/, "")}/v1`,
      region: cloud?.region,
      projectId: cloud?.project,
      authClient: NO_CREDENTIALS,
    });
    return client.beta.messages.create(body);
  });
}
