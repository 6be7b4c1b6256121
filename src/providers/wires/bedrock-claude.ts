// Anthropic's Messages API as Bedrock serves it. It has its own file so that Bedrock's SDK loads only when needed.
import { AnthropicBedrock } from "@anthropic-ai/bedrock-sdk";
import type { Wire } from "./index.ts";
import { ANTHROPIC_SDK_OPTIONS, createMessagesWire } from "./messages.ts";

/** Bedrock offers the SDK's own API version only from Claude 4.7 on. */
const OLDER_CLAUDE = /claude-(3|\w+-4-([0-6]\b|\d{8}))/;

export const bedrockClaudeWire: Wire = createMessagesWire((body, options) => {
  const version = OLDER_CLAUDE.test(body.model) && { anthropic_version: "bedrock-2023-05-31" };
  return new AnthropicBedrock({ ...options, ...ANTHROPIC_SDK_OPTIONS }).beta.messages.create({ ...body, ...version });
});
