import type { CloudLocation } from "../clouds/cloud.ts";
import type { Vendor } from "../vendors.ts";
import type { Wire } from "../wire.ts";

interface WireHost {
  vendor: Pick<Vendor, "type">;
  cloud?: CloudLocation;
}

/** The wire API in which the provider serves this model. Each SDK loads with the first request that needs it. */
export async function loadWire({ vendor, cloud }: WireHost, model: string): Promise<Wire> {
  const isClaude = model.includes("claude");
  switch (vendor.type) {
    case "anthropic":
      return (await import("./messages.ts")).messagesWire;
    case "openai-compat":
      return (await import("./chat.ts")).chatWire;
    case "gemini":
      return (await import("./gemini.ts")).createGeminiWire();
    case "vertex":
      if (isClaude) return (await import("./vertex-claude.ts")).createVertexClaudeWire(cloud);
      return (await import("./gemini.ts")).createGeminiWire(cloud);
    case "bedrock":
      if (!isGptOnBedrock(model)) return (await import("./bedrock-claude.ts")).bedrockClaudeWire;
      return (await import("./responses.ts")).createResponsesWire(toOpenAiRoot);
    case "azure":
      return (await import("./responses.ts")).createResponsesWire(toOpenAiRoot);
    case "openai":
      return (await import("./responses.ts")).createResponsesWire((base) => base.replace(/\/responses$/, ""));
  }
}

/** Anything else is taken for Claude, since the ARN of an inference profile names no family. */
export function isGptOnBedrock(model: string): boolean {
  return /\bopenai\./.test(model);
}

/** People give a resource's address with or without the API's path. */
function toOpenAiRoot(base: string): string {
  return `${base.replace(/(\/openai(\/.*)?|\/v1)$/, "")}/openai/v1`;
}
