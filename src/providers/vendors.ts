// The table of built-in providers, with the variables, address and default model of each.
import type { ProviderSettings } from "../config/agent-settings.ts";
import type { Quirk } from "./wires/index.ts";

export type ProviderType = NonNullable<ProviderSettings["type"]>;

export interface Vendor {
  type: ProviderType;
  /** These variables may hold a key, in order of preference. */
  keyVariables: string[];
  /** These further variables hold credentials, which must be masked. */
  secretVariables?: string[];
  /** A keyless vendor may be used with no key at all. */
  keyless?: boolean;
  baseUrl?: string;
  /** These variables may hold another address, in order of preference. */
  baseUrlVariables?: string[];
  /** This maps a variable to the header that it fills. */
  headerVariables?: Record<string, string>;
  defaultModel?: string;
  /** A slow vendor may be a small machine that takes minutes to load a model and read a prompt. */
  slow?: boolean;
  reportsCost?: boolean;
  /** A built-in local server reports the size of its context at this path, beside `/v1`. */
  windowPath?: string;
  quirks?: Quirk[];
}

/** A default provider is looked for in this order. */
export const VENDORS: ReadonlyMap<string, Vendor> = new Map(
  Object.entries<Vendor>({
    anthropic: {
      type: "anthropic",
      keyVariables: ["ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"],
      baseUrl: "https://api.anthropic.com",
      baseUrlVariables: ["ANTHROPIC_BASE_URL"],
      defaultModel: "claude-sonnet-5-6",
    },
    openai: {
      type: "openai",
      keyVariables: ["OPENAI_API_KEY"],
      secretVariables: ["OPENAI_ADMIN_KEY"],
      baseUrl: "https://api.openai.com/v1",
      baseUrlVariables: ["OPENAI_BASE_URL"],
      headerVariables: { OPENAI_ORG_ID: "openai-organization", OPENAI_PROJECT_ID: "openai-project" },
      defaultModel: "gpt-6.2-sol",
    },
    gemini: {
      type: "gemini",
      keyVariables: ["GEMINI_API_KEY", "GOOGLE_API_KEY"],
      baseUrl: "https://generativelanguage.googleapis.com",
      baseUrlVariables: ["GOOGLE_GEMINI_BASE_URL"],
      defaultModel: "gemini-4-hydrogen",
    },
    vertex: {
      type: "vertex",
      keyVariables: ["GOOGLE_OAUTH_ACCESS_TOKEN"],
      baseUrlVariables: ["GOOGLE_VERTEX_BASE_URL", "ANTHROPIC_VERTEX_BASE_URL"],
      defaultModel: "gemini-4-hydrogen",
      quirks: ["cache-breakpoints"],
    },
    bedrock: {
      type: "bedrock",
      keyVariables: ["AWS_BEARER_TOKEN_BEDROCK"],
      secretVariables: ["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN"],
      baseUrlVariables: ["ANTHROPIC_BEDROCK_BASE_URL", "AWS_BEDROCK_BASE_URL"],
      defaultModel: "global.anthropic.claude-sonnet-5-6",
      quirks: ["cache-breakpoints"],
    },
    azure: {
      type: "azure",
      keyVariables: ["AZURE_OPENAI_API_KEY"],
      baseUrlVariables: ["AZURE_OPENAI_ENDPOINT"],
      defaultModel: "gpt-6.2-sol",
    },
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
    ollama: createLocalVendor(11434, "/api/ps"),
    lmstudio: createLocalVendor(1234, "/api/v0/models"),
    llamacpp: createLocalVendor(8080, "/props"),
  }),
);

/** Returns a provider's row. One that is not built in, or is given another type, inherits no vendor's key. */
export function resolveVendor(id: string, settings: ProviderSettings): Vendor {
  const builtIn = VENDORS.get(id);
  if (builtIn && (settings.type ?? builtIn.type) === builtIn.type) return builtIn;
  const type = settings.type ?? "openai-compat";
  const { baseUrl, quirks } = VENDORS.get(type) ?? {};
  if (settings.base_url) return { type, keyVariables: [], keyless: true, slow: true, quirks };
  return { type, keyVariables: [], baseUrl, quirks };
}

export function findDefaultModel(id: string, settings: ProviderSettings): string | undefined {
  const [listed] = Object.keys(settings.models);
  const { type, defaultModel: usual } = resolveVendor(id, settings);
  // On Azure a model is a deployment, which the user names.
  return type === "azure" ? (listed ?? usual) : (usual ?? listed);
}

function createLocalVendor(port: number, windowPath: string): Vendor {
  const baseUrl = `http://127.0.0.1:${port}/v1`;
  return { type: "openai-compat", keyVariables: [], keyless: true, slow: true, baseUrl, windowPath };
}
