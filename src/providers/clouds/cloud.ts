// Finds the project, region, address and credentials of a model on Vertex or Bedrock. The libraries that sign requests
// are loaded only when one is sent without a key.
import { existsSync } from "node:fs";
import { join } from "node:path";
import type { ProviderSettings } from "../../config/agent-settings.ts";
import { UsageProblem } from "../../core/errors.ts";
import type { ProviderSources } from "../credentials.ts";
import type { OutgoingRequest } from "../provider.ts";
import type { Vendor } from "../vendors.ts";
import { isGptOnBedrock } from "../wires/index.ts";

export type RequestSigner = (request: OutgoingRequest) => Promise<void>;

export interface CloudLocation {
  project?: string;
  region: string;
}

/** This says where a model is in Vertex or Bedrock, and how to authenticate when there is no key. */
export interface Cloud extends CloudLocation {
  baseUrl: string;
  /** The advice says what to do when the cloud's own credentials are missing or have expired. */
  advice: string;
  /** Builds the credential chain, which may ask the machine's metadata service. */
  loadSigner(): Promise<RequestSigner>;
}

/** These variables name the project and the region, in order of preference. */
export const CLOUD_VARIABLES = {
  project: ["GOOGLE_CLOUD_PROJECT", "ANTHROPIC_VERTEX_PROJECT_ID"],
  location: ["GOOGLE_CLOUD_LOCATION", "CLOUD_ML_REGION"],
  region: ["AWS_REGION", "AWS_DEFAULT_REGION"],
};

export function isCloud({ type }: Vendor): boolean {
  return type === "vertex" || type === "bedrock";
}

/** Where two variables are set, Claude takes the one that Anthropic's own tools read. */
export function orderVariables(model: string, variables: string[]): string[] {
  const isAnthropics = (name: string): boolean => /^(ANTHROPIC|CLOUD_ML)_/.test(name);
  const fits = (name: string): boolean => isAnthropics(name) === model.includes("claude");
  return [...variables.filter(fits), ...variables.filter((name) => !fits(name))];
}

export function resolveCloud(
  id: string,
  vendor: Vendor,
  settings: ProviderSettings,
  { env }: ProviderSources,
  model: string,
): Cloud {
  function setting(key: "project" | "region", variables: string[], fallback?: string): string {
    const variable = orderVariables(model, variables).find((name) => env[name]?.trim());
    const value = settings[key] ?? (variable ? env[variable]?.trim() : fallback);
    if (!value)
      throw new UsageProblem(
        `The provider ${id} has no ${key}. Set ${variables[0]}, or ${key} under [providers.${id}].`,
      );
    if (/^[\w.:-]+$/.test(value) && (key === "project" || /^[a-z\d-]+$/i.test(value))) return value.toLowerCase();
    throw new UsageProblem(
      `${JSON.stringify(value)} is not a ${key}. Correct ${settings[key] ? `[providers.${id}]` : variable}.`,
    );
  }

  if (vendor.type === "vertex") {
    const project = setting("project", CLOUD_VARIABLES.project);
    const region = setting("region", CLOUD_VARIABLES.location, "global");
    return {
      project,
      region,
      baseUrl: `https://${toVertexHost(region)}`,
      advice: "Run `gcloud auth application-default login`, or set GOOGLE_APPLICATION_CREDENTIALS.",
      loadSigner: async () => (await import("./google.ts")).createGoogleSigner(project, env),
    };
  }
  const region = setting("region", CLOUD_VARIABLES.region);
  const isGpt = isGptOnBedrock(model);
  // A model of one region is served by Mantle, and a profile such as `global.openai…` by the runtime.
  const service = isGpt && model.startsWith("openai.") ? "bedrock-mantle" : "bedrock";
  return {
    region,
    baseUrl: `https://${service === "bedrock" ? `bedrock-runtime.${region}.amazonaws.com` : `${service}.${region}.api.aws`}`,
    advice:
      "Set AWS_BEARER_TOKEN_BEDROCK, or AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or log in to an AWS profile.",
    loadSigner: async () =>
      (await import("./aws.ts")).createAwsSigner({ service, region, profile: settings.profile }, env),
  };
}

function toVertexHost(region: string): string {
  if (region === "global") return "aiplatform.googleapis.com";
  return region === "us" || region === "eu"
    ? `aiplatform.${region}.rep.googleapis.com`
    : `${region}-aiplatform.googleapis.com`;
}

/** Finds the cloud's own credentials that can be seen without running its credential chain. The first wins. */
export function findCloudCredentials(
  { type }: Vendor,
  settings: ProviderSettings,
  { env, home }: ProviderSources,
): string[] {
  const set = (name: string): string[] => (env[name]?.trim() ? [name] : []);
  const firstFile = (...paths: string[]): string[] => paths.filter((path) => existsSync(path)).slice(0, 1);
  if (type === "vertex") {
    const gcloud = env.APPDATA ? join(env.APPDATA, "gcloud") : join(home, ".config/gcloud");
    const named = set("GOOGLE_APPLICATION_CREDENTIALS");
    return named.length > 0 ? named : firstFile(join(gcloud, "application_default_credentials.json"));
  }
  if (type !== "bedrock") return [];
  const named = [
    ...(settings.profile ? [`the AWS profile ${settings.profile}`] : set("AWS_PROFILE")),
    ...(env.AWS_SECRET_ACCESS_KEY?.trim() ? set("AWS_ACCESS_KEY_ID") : []),
    ...[
      "AWS_WEB_IDENTITY_TOKEN_FILE",
      "AWS_CONTAINER_CREDENTIALS_RELATIVE_URI",
      "AWS_CONTAINER_CREDENTIALS_FULL_URI",
    ].flatMap(set),
  ];
  return named.length > 0 ? named : firstFile(join(home, ".aws/credentials"), join(home, ".aws/config"));
}
