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
  /** Where another address may be, in order of preference. */
  baseUrlVariables?: string[];
  /** Variables that each fill a header. */
  headerVariables?: Record<string, string>;
  defaultModel?: string;
  /** Whether it may be a small machine that loads a model and reads a prompt for minutes. */
  slow?: boolean;
  reportsCost?: boolean;
  /** For a built-in local server: the path, beside `/v1`, at which it tells the size of its context. */
  windowPath?: string;
  quirks?: Quirk[];
}

function createLocalVendor(port: number, windowPath: string): Vendor {
  const baseUrl = `http://127.0.0.1:${port}/v1`;
  return { type: "openai-compat", keyVariables: [], keyless: true, slow: true, baseUrl, windowPath };
}

/** In the order in which a default is looked for. */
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

/** The row for a provider. One that is not built in, or is given another type, inherits no vendor's key. */
export function resolveVendor(id: string, settings: ProviderSettings): Vendor {
  const builtIn = VENDORS.get(id);
  if (builtIn && (settings.type ?? builtIn.type) === builtIn.type) return builtIn;
  const type = settings.type ?? "openai-compat";
  const { baseUrl, quirks } = VENDORS.get(type) ?? {};
  if (settings.base_url) return { type, keyVariables: [], keyless: true, slow: true, quirks };
  return { type, keyVariables: [], baseUrl, quirks };
}
