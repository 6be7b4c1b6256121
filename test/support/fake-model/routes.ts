// This file maps each path of the fake server to a wire, and answers requests for its list of models.

import { bedrockWire } from "./bedrock.ts";
import { chatWire } from "./chat.ts";
import { geminiWire } from "./gemini.ts";
import { messagesWire } from "./messages.ts";
import { responsesWire } from "./responses.ts";
import { demand } from "./rules.ts";
import type { FakeWire, Options, SeenRequest } from "./types.ts";

export interface Route {
  wire: FakeWire;
  /** The headers in which this service takes a key. */
  keyHeaders: string[];
  /** The request as the wire's own service would get it. */
  unwrap(body: SeenRequest["body"], headers: Headers): [unknown, Headers];
}

const BEARER = ["authorization"];
const VERTEX = String.raw`^/v1/projects/[\w.:-]+/locations/[\w-]+/publishers`;

const asItIs: Route["unwrap"] = (body, headers) => [body, headers];

/** The clouds take the model in the path, and the API's version in the body. */
function claudeInCloud(model: string): Route["unwrap"] {
  return ({ anthropic_version: version, anthropic_beta: betas, ...body }, headers) => {
    demand(version, "anthropic_version: Field required");
    for (const field of ["model", "cache_control"])
      demand(!(field in body), `${field}: Extra inputs are not permitted`);
    const beta = betas?.join() ?? headers.get("anthropic-beta") ?? "";
    return [{ stream: true, ...body, model }, new Headers({ "anthropic-version": version, "anthropic-beta": beta })];
  };
}

function geminiNamed(model: string): Route["unwrap"] {
  return (body, headers) => [{ ...body, model }, headers];
}

/** Each path, with its wire, the headers for a key, and how to unwrap a request whose model is in the path. */
const ROUTES: [RegExp, FakeWire, string[], ((model: string) => Route["unwrap"])?][] = [
  [/^\/v1\/messages$/, messagesWire, ["x-api-key", ...BEARER]],
  [/^\/v1\/chat\/completions$/, chatWire, BEARER],
  [/^\/v1\/responses$/, responsesWire, BEARER],
  [/^\/openai\/v1\/responses$/, responsesWire, ["api-key", ...BEARER]],
  [/^\/v1(?:beta)?\/models\/([^/]+):streamGenerateContent$/, geminiWire, ["x-goog-api-key"], geminiNamed],
  [
    RegExp(`${VERTEX}/google/models/([^/]+):streamGenerateContent$`),
    geminiWire,
    [...BEARER, "x-goog-api-key"],
    geminiNamed,
  ],
  [RegExp(`${VERTEX}/anthropic/models/([^/]+):streamRawPredict$`), messagesWire, BEARER, claudeInCloud],
  [/^\/model\/([^/]+)\/invoke-with-response-stream$/, bedrockWire, BEARER, claudeInCloud],
];

export function routeOf(path: string): Route | undefined {
  for (const [pattern, wire, keyHeaders, unwrapping] of ROUTES) {
    const [found, model = ""] = pattern.exec(path) ?? [];
    if (found) return { wire, keyHeaders, unwrap: unwrapping?.(decodeURIComponent(model)) ?? asItIs };
  }
  return undefined;
}

/** This answers as llama.cpp, Ollama and LM Studio do when they are asked about themselves. */
export function listing(path: string, { models, contextWindow, dropsTools }: Options): Response {
  const answers: Record<string, object> = {
    "/v1/models": { data: models?.map((id) => ({ id, object: "model" })) },
    "/props": {
      default_generation_settings: { n_ctx: contextWindow },
      chat_template_caps: { supports_tools: !dropsTools },
    },
    "/api/ps": { models: models?.map((name) => ({ name: `${name}:latest`, context_length: contextWindow })) },
    "/api/v0/models": { data: models?.map((id) => ({ id, loaded_context_length: contextWindow })) },
  };
  return models && answers[path] ? Response.json(answers[path]) : new Response("Not found", { status: 404 });
}
