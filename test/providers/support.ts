import { parse as parseToml } from "smol-toml";
import * as v from "valibot";
import { buildConfigSchema } from "../../src/config/schema.ts";
import { text } from "../../src/core/message.ts";
import { openRouter } from "../../src/providers/index.ts";
import { scratch } from "../support/scratch.ts";

export const WIRES = ["messages", "chat", "responses", "gemini"] as const;

export const VIEW_TOOL = {
  name: "view",
  description: "Read a file",
  parameters: { type: "object", properties: { file_path: { type: "string" } }, required: ["file_path"] },
};

export const PICTURE = { type: "image", mediaType: "image/png", base64: "iVBORw0KGgo=" };

/** Opens a router over this config, with a home of its own. */
export function routerOf(toml = "", env = {}, { home = scratch(), keychain = undefined } = {}) {
  const dirs = { home, config: home, data: home, cache: home };
  return openRouter({ config: v.parse(buildConfigSchema([]).shape, parseToml(toml)), env, dirs, keychain });
}

export function choose(name, toml = "", env = {}) {
  return routerOf(toml, env).choose(name);
}

/** Chooses the model `fake/<model>` on this server, with further lines of provider settings. */
export function modelOn(server, wire, settings = "", model = "m") {
  return choose(`fake/${model}`, server.providerToml(wire) + settings);
}

/** Chooses a built-in Chat Completions vendor, pointed at this server. */
export function vendorOn(server, name) {
  const toml = `[providers.${name.split("/")[0]}]\nbase_url = "${server.url}/v1"\napi_key = "${server.key}"`;
  return choose(name, toml);
}

export function user(words) {
  return { role: "user", content: [text(words)] };
}

export function assistant(content, origin = "fake/m") {
  return { role: "assistant", origin, content };
}

export function call(id, args = "{}", name = "view") {
  return { type: "tool_call", id, name, arguments: args };
}

export function result(callId, words) {
  return { role: "tool", callId, content: [text(words)], isError: false };
}

export function requestOf(messages = [user("hi")], more = {}) {
  return { sessionId: "s", system: "Be careful.", tools: [VIEW_TOOL], messages, ...more };
}

/** Reads a whole answer: the reply's own fields, and the chunks that came before it. */
export async function ask(model, messages?, more?) {
  const chunks = await Array.fromAsync(model.stream(requestOf(messages, more), new AbortController().signal));
  const streamed = (type) => chunks.flatMap((chunk) => (chunk.type === type ? [chunk.text] : [])).join("");
  return {
    ...chunks.at(-1).reply,
    chunks,
    text: streamed("text"),
    reasoning: streamed("reasoning"),
    warnings: chunks.flatMap((chunk) => (chunk.type === "warning" ? [chunk.text] : [])),
    retries: chunks.filter((chunk) => chunk.type === "retry"),
  };
}

export function failureOf(model, messages?) {
  return ask(model, messages).then(
    () => Promise.reject(new Error("The model answered, though it should have failed.")),
    (error) => error,
  );
}
