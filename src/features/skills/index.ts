import type { AgentParts } from "../../agent/equip.ts";
import type { Feature } from "../../core/feature.ts";

export function skillsFeature(_agent: AgentParts): Feature {
  return {};
}
