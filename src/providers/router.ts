import type { RecoverySettings } from "../config/providers.ts";
import { UsageProblem } from "../core/errors.ts";
import type { ChosenModel } from "../core/model.ts";
import { resolveFallbacks } from "./cascade.ts";
import { findApiKeys, type ProviderSources } from "./credentials.ts";
import { ModelClient } from "./direct.ts";
import { listProviders } from "./provider.ts";
import { type Cooldowns, type ModelRoute, orderRoutes, withRecovery } from "./recovery.ts";
import { rankDefaultProviders } from "./status.ts";
import { isPriced, type ModelTarget, prefersPatches, resolveModelTarget } from "./target.ts";
import { VENDORS } from "./vendors.ts";

/** The model called `provider/model`, or the first ready provider's default. */
export function chooseTarget(name: string | undefined, sources: ProviderSources): ModelTarget {
  return resolveModelTarget(name ?? rankDefaultProviders(sources)[0] ?? findIncompleteProvider(sources), sources);
}

/** A provider that has a key but lacks something else. Choosing it says what. */
function findIncompleteProvider(sources: ProviderSources): string {
  const [id] =
    [...listProviders(sources)].find(
      ([id, settings]) => !VENDORS.get(id)?.keyless && findApiKeys(id, settings, sources).length > 0,
    ) ?? [];
  if (id) return id;
  const usual = ["anthropic", "openai", "gemini", "groq", "openrouter"].map(
    (each) => VENDORS.get(each)?.keyVariables[0],
  );
  const lines = [
    "No model provider is ready. Do one of these:",
    `  - set one of ${usual.join(", ")}, or run \`bmo auth <provider>\``,
    "  - name a local model: --model ollama/<model> (or lmstudio/, llamacpp/)",
    "  - give any Chat Completions server a [providers.<id>] table with base_url in bmo.toml, then --model <id>/<model>",
    "`bmo config show-provider-status` says what each provider lacks.",
  ];
  throw new UsageProblem(lines.join("\n"));
}

/** The models in use in one process. What one prompt learns of a server, the next still knows. */
export class ModelPool {
  readonly #sources: ProviderSources;
  readonly #recovery: RecoverySettings;
  readonly #direct = new Map<string, ModelClient>();
  readonly #chosen = new Map<string, ChosenModel>();
  readonly #unprepared = new Set<ModelClient>();
  readonly #rests: Cooldowns = new Map();

  constructor(sources: ProviderSources, recovery: RecoverySettings) {
    this.#sources = sources;
    this.#recovery = recovery;
  }

  /** Contacts nothing until the model is prepared or asked. */
  choose(name: string | undefined): ChosenModel {
    const target = chooseTarget(name, this.#sources);
    const chosen = this.#chosen.getOrInsertComputed(target.name, () => this.#withFallbacks(target));
    this.#unprepared.add(this.#directFor(target));
    return chosen;
  }

  async prepare(signal: AbortSignal): Promise<void> {
    for (const direct of this.#unprepared) {
      this.#unprepared.delete(direct);
      await direct.prepare(signal);
    }
  }

  #directFor(target: ModelTarget): ModelClient {
    return this.#direct.getOrInsertComputed(target.name, () => new ModelClient(target));
  }

  #withFallbacks(chosen: ModelTarget): ChosenModel {
    const fallbacks = resolveFallbacks(chosen, this.#recovery, this.#sources);
    const first: ModelRoute = { client: this.#directFor(chosen) };
    const routes = [
      first,
      ...fallbacks.flatMap(({ target, step }) => (target ? [{ client: this.#directFor(target), step }] : [])),
    ];
    const unusable = fallbacks.flatMap(({ name, fault }) =>
      fault ? [`The fallback ${name} cannot be used. ${fault}`] : [],
    );
    const unpriced = routes.map(({ client: model }) => model.target).find((target) => !isPriced(target));
    const next = (): ModelClient => (orderRoutes(routes, this.#rests)[0] ?? first).client;
    return {
      name: chosen.name,

      unpriced: unpriced?.name,
      prefersPatches: prefersPatches(chosen),
      get contextWindow() {
        return next().limits.contextWindow;
      },
      get maxOutputTokens() {
        return next().target.info.maxOutputTokens;
      },
      stream: withRecovery(routes, this.#rests, unusable),
    };
  }
}
