// This file starts the fake model server, which answers each valid request with the next step of a test's script.

import { checkSignature } from "./bedrock.ts";
import { PromptCache, tokensOf } from "./cache.ts";
import { chatWire } from "./chat.ts";
import { listing, type Route, routeOf } from "./routes.ts";
import { demand, parseJson, Rejection } from "./rules.ts";
import type { FakeWire, HttpFault, Options, Script, SeenRequest, Step, WireName } from "./types.ts";

export type { Answer, Call, HttpFault, Options, Script, SeenRequest, Step, WireName } from "./types.ts";

export interface FakeModel extends Disposable {
  /** The origin, with no path. */
  url: string;
  key: string;
  /** The valid requests, in order. */
  requests: SeenRequest[];
  /** These are the reasons why the other requests were refused. A scripted fault is not among them. */
  rejections: string[];
  /** A `[providers.fake]` table for bmo.toml. Lines appended to it are settings of that provider. */
  providerToml(wire: WireName): string;
  stop(): void;
}

const DEFAULT_KEY = "sk-fake-0123456789abcdef";

/** The provider type that speaks each wire, and the path that its `base_url` ends in. */
const PROVIDERS: Record<WireName, [string, string]> = {
  messages: ["anthropic", ""],
  chat: ["openai-compat", "/v1"],
  responses: ["openai", "/v1"],
  gemini: ["gemini", ""],
};

/** A model server on loopback that speaks all four wire APIs, also as the clouds serve them, and refuses what the real services refuse. */
export function startFakeModel(steps: (Step | Script)[] | Script, options: Options = {}): FakeModel {
  const key = options.key === undefined ? DEFAULT_KEY : (options.key ?? "");
  const script = Array.isArray(steps) ? inOrder(steps) : steps;
  const requests: SeenRequest[] = [];
  const rejections: string[] = [];
  const cache = new PromptCache();

  async function answer(request: Request, { wire, keyHeaders, unwrap }: Route): Promise<Response> {
    const receivedAt = performance.now();
    const written = await request.text();
    const isSigned = request.headers.get("authorization")?.startsWith("AWS4-");
    if (isSigned) checkSignature(request, written, key);
    else checkKey(request.headers, keyHeaders, key);
    const body = parseJson(written, "The request body") as SeenRequest["body"];
    const { view, segments, caches, events } = wire.accept(...unwrap(body, request.headers), options);
    const prompt = segments.reduce<number>((sum, segment) => sum + tokensOf(segment), 0);
    const headers = Object.fromEntries(request.headers);
    const outputLimit = body.max_tokens ?? body.max_output_tokens ?? body.generationConfig?.maxOutputTokens;
    const seen: SeenRequest = {
      ...view,
      outputLimit,
      promptTokens: prompt,
      body,
      headers,
      url: request.url,
      wire: wire.name,
      receivedAt,
    };
    checkSize(prompt, seen, wire, options);
    requests.push(seen);

    const step = await script(seen);
    if (step instanceof Response) return step;
    if ("status" in step) return errorResponse(wire, step);
    if ("events" in step) return eventStream(wire, [...step.events.map(wire.frame), wire.trailer], false);
    const cached = caches ? cache.use(view.model, segments) : 0;
    const frames = events(step, { prompt, cached, output: tokensOf(step) }).map(wire.frame);
    const breaks = step.fault === "cut" || step.fault === "stall";
    return eventStream(wire, breaks ? frames : [...frames, wire.trailer], step.fault === "stall");
  }

  const server = Bun.serve({
    hostname: "127.0.0.1",
    port: 0,
    idleTimeout: 0,
    tls: options.tls,
    async fetch(request) {
      const { pathname } = new URL(request.url);
      if (request.method === "GET") return listing(pathname, options);
      const route = routeOf(pathname);
      try {
        if (!route || request.method !== "POST") throw new Rejection(`No route for ${request.method} ${pathname}`, 404);
        return await answer(request, route);
      } catch (error) {
        const { message, status } = error instanceof Rejection ? error : new Rejection(`A step threw: ${error}`);
        rejections.push(message);
        return errorResponse(route?.wire ?? chatWire, { status, message });
      }
    },
  });

  const url = server.url.origin;
  const stop = (): void => void server.stop(true);
  const providerToml = (wire: WireName): string => {
    const [type, path] = PROVIDERS[wire];
    return `[providers.fake]\ntype = "${type}"\nbase_url = "${url}${path}"\napi_key = "${key}"\n`;
  };
  return { url, key, requests, rejections, providerToml, stop, [Symbol.dispose]: stop };
}

function inOrder(steps: (Step | Script)[]): Script {
  let next = 0;
  return (request) => {
    const step = steps[next++];
    demand(step, `The fake model ran out of steps: it had ${steps.length}, and this is request ${next}.`);
    return typeof step === "function" ? step(request) : step;
  };
}

function checkKey(headers: Headers, names: string[], key: string): void {
  const given = names.map((name) => headers.get(name)?.replace(/^Bearer /, "")).find(Boolean);
  // Some real services quote the key back, which a client must not pass on.
  if (key && given !== key) throw new Rejection(`Incorrect API key provided: ${given ?? "none"}`, 401);
}

function checkSize(prompt: number, seen: SeenRequest, wire: FakeWire, options: Options): void {
  const { contextWindow = Number.POSITIVE_INFINITY, dialect } = options;
  demand(prompt <= contextWindow, wire.overflow(prompt, contextWindow));
  const reserved: number = dialect === "vllm" ? (seen.body.max_tokens ?? 0) : 0;
  demand(
    prompt + reserved <= contextWindow,
    `This model's maximum context length is ${contextWindow} tokens. However, you requested ` +
      `${prompt + reserved} tokens (${prompt} in the messages, ${reserved} in the completion).`,
  );
}

function errorResponse(wire: FakeWire, fault: HttpFault): Response {
  const headers = fault.retryAfter === undefined ? undefined : { "retry-after": String(fault.retryAfter) };
  const body = wire.errorBody({ ...fault, message: fault.message ?? "A scripted fault" });
  return Response.json(body, { status: fault.status, headers });
}

/** Writes each frame in two halves, whatever character the cut falls in. */
function eventStream(wire: FakeWire, frames: (string | Uint8Array)[], staysOpen: boolean): Response {
  const halves = frames.filter(Boolean).flatMap((frame) => {
    const bytes = Buffer.from(frame);
    return [bytes.subarray(0, bytes.length >> 1), bytes.subarray(bytes.length >> 1)];
  });
  const remaining = halves.values();
  const body = new ReadableStream<Uint8Array>({
    async pull(controller) {
      const { value } = remaining.next();
      if (value) controller.enqueue(value);
      else if (staysOpen) await new Promise(() => {});
      else controller.close();
    },
  });
  return new Response(body, { headers: { "content-type": wire.contentType ?? "text/event-stream" } });
}
