import type { Feature, Remark, Run } from "../core/feature.ts";
import type { Mask } from "../core/mask.ts";
import type { ChosenModel, Effort } from "../core/model.ts";
import type { Gate } from "./gate.ts";
import type { Toolbox } from "./toolbox.ts";

/** A run, with all that the loop and the dispatcher need for it. */
export interface ActiveRun extends Run {
  model: ChosenModel;
  effort: Effort | undefined;
  mask: Mask;
  agentPrompt: string | undefined;
  toolbox: Toolbox;
  gate: Gate;
  features: Feature[];
  maxTurns: number;
  maxCost: number;
}

/** Asks every feature in turn, and joins what they have to say. */
export async function remarksOf(run: ActiveRun, ask: (feature: Feature) => Remark | undefined): Remark {
  const remarks: (string | undefined)[] = [];
  for (const feature of run.features) remarks.push(await ask(feature));
  return remarks.filter(Boolean).join("\n") || undefined;
}
