import type { Call, LateCommand } from "../../../agent/index.ts";
import { isTable } from "../../../config/settings.ts";
import { Problem, UsageProblem } from "../../../core/errors.ts";
import { formatSize, shorten } from "../../../core/format.ts";
import { MAX_PROMPT_BYTES } from "../../../core/message.ts";
import type { Prompt } from "./catalogue.ts";
import { readContent } from "./content.ts";
import type { Server } from "./server.ts";

/** A word or a quotation, perhaps after `name=`. Quotes count only around a whole value, so an apostrophe stays one. */
const ARGUMENT = /(?:([\w.-]+)=)?(?:"([^"]*)"(?!\S)|'([^']*)'(?!\S)|(\S+))/g;

export function commandOf(server: Server, prompt: Prompt): LateCommand {
  const description = shorten(prompt.description.replace(/\s+/g, " "), 100);
  return { name: prompt.command, source: "mcp", description, fill: (typed, call) => fill(server, prompt, typed, call) };
}

async function fill(server: Server, prompt: Prompt, typed: string, call: Call): Promise<string> {
  const { values, unused } = readArguments(prompt, typed);
  const query = { method: "prompts/get", params: { name: prompt.name, arguments: values } };
  const { messages } = await server.request(query, call);
  const parts: string[] = [];
  for (const { role, content } of [messages].flat().filter(isTable)) {
    const { text } = await readContent(content, server.mask, 0);
    parts.push(role === "assistant" ? `Assistant: ${text}` : text);
  }
  const text = parts.join("\n\n").trim();
  if (!text) throw new Problem(`${server.id} gave an empty prompt for /${prompt.command}. Check its arguments.`);
  if (Buffer.byteLength(text) > MAX_PROMPT_BYTES) {
    throw new Problem(`${server.id} gave a prompt of over ${formatSize(MAX_PROMPT_BYTES)}. Ask it for less.`);
  }
  return unused ? `${text}\n\n${unused}` : text;
}

/** Values go by name, or else in order. The last argument takes all that is left. */
function readArguments(prompt: Prompt, typed: string): { values: Record<string, string>; unused: string } {
  const names = prompt.arguments.map(({ name }) => name);
  const values = new Map<string, string>();
  const unnamed: string[] = [];
  for (const [whole, key, doubleQuoted, singleQuoted, bare = ""] of typed.matchAll(ARGUMENT)) {
    const value = doubleQuoted ?? singleQuoted ?? bare;
    const name = names.find((each) => each.toLowerCase() === key?.toLowerCase());
    if (name) values.set(name, value);
    else unnamed.push(key ? whole : value);
  }
  const open = names.filter((name) => !values.has(name));
  for (const name of open) {
    const taken = unnamed.splice(0, name === open.at(-1) ? unnamed.length : 1);
    if (taken.length > 0) values.set(name, taken.join(" "));
  }
  if (prompt.arguments.some(({ name, required }) => required && !values.has(name))) {
    const usage = prompt.arguments.map(({ name, required }) => (required ? `<${name}>` : `[${name}]`));
    throw new UsageProblem(`The usage is: /${prompt.command} ${usage.join(" ")}`);
  }
  return { values: Object.fromEntries(values), unused: unnamed.join(" ") };
}
