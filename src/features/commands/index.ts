import type { AgentParts } from "../../agent/equip.ts";
import type { Feature } from "../../core/feature.ts";

export function commandsFeature(_agent: AgentParts): Feature {
  return {};
}
