import type { ProviderSettings } from "../config/providers.ts";
import type { Quirk } from "./quirks.ts";

export type ProviderType = NonNullable<ProviderSettings["type"]>;

export interface Vendor {
  type: ProviderType;
  /** Where a credential may be, in order of preference. */
  keyVariables: string[];
  /** Further variables that hold its credentials. */
  secretVariables?: string[];
  /** Whether it may be used with no key at all. */
  keyless?: boolean;
  baseUrl?: string;
  baseUrlVariable?: string;
  defaultModel?: string;
  /** Whether it may be a small machine that loads a model and reads a prompt for minutes. */
  slow?: boolean;
  reportsCost?: boolean;
  quirks?: Quirk[];
}

const ANTHROPIC_URL = "https://api.anthropic.com";

function localServer(port: number): Vendor {
  return { type: "openai-compat", keyVariables: [], keyless: true, slow: true, baseUrl: `http://127.0.0.1:${port}/v1` };
}

/** In the order in which a default is looked for. */
export const VENDORS: ReadonlyMap<string, Vendor> = new Map(
  Object.entries<Vendor>({
    anthropic: {
      type: "anthropic",
      keyVariables: ["ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"],
      baseUrl: ANTHROPIC_URL,
      baseUrlVariable: "ANTHROPIC_BASE_URL",
      defaultModel: "claude-sonnet-5-6",
    },
    openai: { type: "openai", keyVariables: ["OPENAI_API_KEY"], secretVariables: ["OPENAI_ADMIN_KEY"] },
    gemini: { type: "gemini", keyVariables: ["GEMINI_API_KEY", "GOOGLE_API_KEY"] },
    vertex: { type: "vertex", keyVariables: [] },
    bedrock: {
      type: "bedrock",
      keyVariables: ["AWS_BEARER_TOKEN_BEDROCK"],
      secretVariables: ["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN"],
    },
    azure: { type: "azure", keyVariables: ["AZURE_OPENAI_API_KEY"] },
    groq: {
      type: "openai-compat",
      keyVariables: ["GROQ_API_KEY"],
      baseUrl: "https://api.groq.com/openai/v1",
      defaultModel: "openai/gpt-oss-120b",
      quirks: ["no-reasoning-replay"],
    },
    openrouter: {
      type: "openai-compat",
      keyVariables: ["OPENROUTER_API_KEY"],
      baseUrl: "https://openrouter.ai/api/v1",
      defaultModel: "anthropic/claude-sonnet-5.6",
      reportsCost: true,
      quirks: ["nested-effort", "claude-cache-control"],
    },
    ollama: localServer(11434),
    lmstudio: localServer(1234),
    llamacpp: localServer(8080),
  }),
);

/** The row for a provider. One that is not built in, or is given another type, inherits no vendor's key. */
export function vendorOf(id: string, settings: ProviderSettings): Vendor {
  const builtIn = VENDORS.get(id);
  if (builtIn && (settings.type ?? builtIn.type) === builtIn.type) return builtIn;
  const type = settings.type ?? "openai-compat";
  if (settings.base_url) return { type, keyVariables: [], keyless: true, slow: true };
  return { type, keyVariables: [], baseUrl: type === "anthropic" ? ANTHROPIC_URL : undefined };
}
