import { parse as parseToml } from "smol-toml";
import * as v from "valibot";
import { ProviderSettings } from "../../src/config/providers.ts";
import { text } from "../../src/core/message.ts";
import { chooseModel } from "../../src/providers/router.ts";

export const WIRES = ["messages", "chat"] as const;

export const VIEW_TOOL = {
  name: "view",
  description: "Read a file",
  parameters: { type: "object", properties: { file_path: { type: "string" } }, required: ["file_path"] },
};

export const PICTURE = { type: "image", mediaType: "image/png", base64: "iVBORw0KGgo=" };

export function providersOf(toml) {
  return v.parse(v.record(v.string(), ProviderSettings), parseToml(toml).providers ?? {});
}

/** The model `fake/<model>` on this server, with further lines of provider settings. */
export function modelOn(server, wire, settings = "", model = "m") {
  return chooseModel(`fake/${model}`, providersOf(server.providerToml(wire) + settings), {});
}

/** A built-in Chat Completions vendor, pointed at this server. */
export function vendorOn(server, name) {
  const toml = `[providers.${name.split("/")[0]}]\nbase_url = "${server.url}/v1"\napi_key = "${server.key}"`;
  return chooseModel(name, providersOf(toml), {});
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
    retries: chunks.filter((chunk) => chunk.type === "retry"),
  };
}

export function failureOf(model, messages?) {
  return ask(model, messages).then(
    () => Promise.reject(new Error("The model answered, though it should have failed.")),
    (error) => error,
  );
}
