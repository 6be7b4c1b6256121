import type { RecoverySettings } from "../config/providers.ts";
import { UsageProblem } from "../core/errors.ts";
import type { RecoveryStep } from "../core/model.ts";
import type { ProviderSources } from "./credentials.ts";
import { type ModelTarget, resolveModelTarget } from "./target.ts";

/** A model that the user named to fall back on. It has a target if it will be used, and else a reason. */
export interface Fallback {
  name: string;
  step: RecoveryStep;
  target?: ModelTarget;
  /** What is wrong with it, for the user to mend. */
  fault?: string;
  /** The setting that leaves it out. */
  excluded?: string;
}

/** What stands behind a model, in order. Only models that the settings name are ever among them. */
export function resolveFallbacks(
  chosen: ModelTarget,
  settings: RecoverySettings,
  sources: ProviderSources,
): Fallback[] {
  const fallbacks: Fallback[] = [];
  const seen = new Set([chosen.name]);

  function add(name: string, step: RecoveryStep, excluded?: string): void {
    try {
      const target = excluded ? undefined : resolveModelTarget(name, sources);
      if (seen.has(target?.name ?? name)) return;
      seen.add(target?.name ?? name);
      fallbacks.push({ name: target?.name ?? name, step, target, excluded });
    } catch (error) {
      if (!(error instanceof UsageProblem)) throw error;
      fallbacks.push({ name, step, fault: error.message });
    }
  }

  const { id, settings: own } = chosen.provider;
  const sibling = own.large_model_fallback;
  // People write it with the provider's id too. Only OpenRouter has models whose own ids begin that way.
  if (sibling)
    add(sibling.startsWith(`${id}/`) && sibling !== "openrouter/auto" ? sibling : `${id}/${sibling}`, "same_provider");
  for (const name of settings.provider_model_fallback) {
    const hops = fallbacks.filter(({ step, target }) => step === "other_provider" && target).length;
    add(name, "other_provider", hops < settings.max_provider_fallback_hops ? undefined : "max_provider_fallback_hops");
  }
  const { local_model: local, allow_local_last_resort: allowed } = settings;
  if (local) add(local, "local", allowed ? undefined : "allow_local_last_resort");
  else if (allowed)
    fallbacks.push({ name: "local_model", step: "local", fault: "Set it under [options.tpm_recovery]." });
  return fallbacks;
}
