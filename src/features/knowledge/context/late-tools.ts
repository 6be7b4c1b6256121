import { conversation, estimateTokens, type Feature, toToolSpec } from "../../../agent/index.ts";
import type { Session } from "../../../core/events.ts";
import { plural } from "../../../core/format.ts";
import type { ToolSpec } from "../../../core/model.ts";

/** What the tools that other programs bring cost, in estimated tokens. */
export interface LateCost {
  name: string;
  tokens_in_request: number;
  tools_on_demand: number;
  tokens_on_demand: number;
}

export function lateCosts(features: Feature[], session: Session): LateCost[] {
  const { frozen } = session.fold(conversation);
  const sources = features.flatMap((feature) => feature.lateTools ?? []);
  return sources.map(({ label, prefix, known }) => {
    const briefing = frozen?.briefings.find(({ topic }) => topic === label)?.text ?? "";
    const resident = frozen?.tools.filter(({ name }) => name.startsWith(prefix)) ?? [];
    const offered = known().flatMap(({ operation, withheldBy }) => (withheldBy ? [] : [toToolSpec(operation)]));
    const onDemand = offered.filter((spec) => resident.every(({ name }) => name !== spec.name));
    return {
      name: label,
      tokens_in_request: estimateTokens(briefing) + weighTools(resident),
      tools_on_demand: onDemand.length,
      tokens_on_demand: weighTools(onDemand),
    };
  });
}

function weighTools(specs: ToolSpec[]): number {
  return estimateTokens(specs.map((spec) => JSON.stringify(spec)).join(","));
}

export function describeLateCost({ name, tokens_in_request, tools_on_demand, tokens_on_demand }: LateCost): string {
  const share = tokens_in_request > 0 ? `about ${tokens_in_request}` : "no";
  const sent = `${name} took ${share} tokens of the last request.`;
  if (tools_on_demand === 0) return sent;
  return `${sent} Left out until asked for: ${plural(tools_on_demand, "tool")}, about ${tokens_on_demand} tokens.`;
}
