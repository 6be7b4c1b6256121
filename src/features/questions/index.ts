import type { AgentParts } from "../../agent/equip.ts";
import type { Feature } from "../../core/feature.ts";

export function questionsFeature(_agent: AgentParts): Feature {
  return {};
}
