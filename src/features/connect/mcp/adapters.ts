// Turns a server's tools, prompts and resources into bmo's operations and commands, and its content into results.
import * as v from "valibot";
import { type Call, type LateCommand, type Operation, operation, type PreparedCall } from "../../../agent/index.ts";
import { isTable, type Table } from "../../../config/settings.ts";
import type { Effect } from "../../../core/effect.ts";
import { getErrorMessage, Problem, UsageProblem } from "../../../core/errors.ts";
import { formatSize, shorten } from "../../../core/format.ts";
import type { Mask } from "../../../core/mask.ts";
import { type Image, MAX_PROMPT_BYTES } from "../../../core/message.ts";
import { prepareImage } from "../../../workspace/read.ts";
import { findSchemaFaults, type McpPrompt, type McpTool, OptionalText } from "./catalogue.ts";
import type { McpServer } from "./server.ts";

const MAX_IMAGES = 8;
const MAX_DESCRIPTION = 4000;
/** The audit's line has at most this many characters of the arguments. An approval request shows them whole. */
const MAX_ARGUMENTS = 2000;

const operations = new WeakMap<McpTool, Operation>();

/** Matches a word or a quotation, perhaps after `name=`. Only quotes around a whole value count, so apostrophes stay. */
const ARGUMENT = /(?:([\w.-]+)=)?(?:"([^"]*)"(?!\S)|'([^']*)'(?!\S)|(\S+))/g;

const Entry = v.object({ uri: OptionalText, uriTemplate: OptionalText, name: OptionalText, description: OptionalText });
const Entries = v.fallback(v.array(Entry), []);

const mimeType = v.nullish(v.string(), "");
const Resource = v.union([
  v.object({ uri: v.string(), text: v.string() }),
  v.object({ uri: v.string(), blob: v.string(), mimeType }),
]);

const Block = v.variant("type", [
  v.object({ type: v.literal("text"), text: v.string() }),
  v.object({ type: v.picklist(["image", "audio"]), data: v.string(), mimeType }),
  v.object({ type: v.literal("resource"), resource: Resource }),
  v.object({ type: v.literal("resource_link"), uri: v.string(), name: v.nullish(v.string(), "") }),
]);

export interface McpContent {
  text: string;
  images: Image[];
}

export function toOperation(server: McpServer, tool: McpTool): Operation {
  return operations.getOrInsertComputed(tool, () => createOperation(server, tool));
}

function createOperation(server: McpServer, tool: McpTool): Operation {
  const { name, publicName, description, inputSchema, annotations } = tool;
  const fitsSchema = v.rawCheck<Table>(({ dataset, addIssue }) => {
    for (const message of findSchemaFaults(dataset.value, inputSchema)) addIssue({ message });
  });
  const anyTable = v.custom<Table>(() => true);

  return operation({
    summary: shorten(description, MAX_DESCRIPTION) || `The tool ${name} of the MCP server ${server.id}.`,
    input: v.pipe(anyTable, fitsSchema),
    parameters: inputSchema,
    names: { tool: publicName },
    subject: (args) => JSON.stringify(args),
    async prepare(args, call) {
      const text = `use ${publicName} with ${shorten(server.mask.text(JSON.stringify(args)), MAX_ARGUMENTS)}`;
      const query = { method: "tools/call", params: { name, arguments: args }, inputSchema };
      return {
        effects: [{ kind: "external", name: publicName, text, readOnly: annotations.readOnlyHint }],
        run: async () => readResult(server, await server.request(query, call)),
      };
    },
    render: ({ text }) => text,
    images: ({ images }) => images,
    exitCode: ({ isError }) => Number(isError),
  });
}

async function readResult(server: McpServer, result: Table): Promise<McpContent & { isError: boolean }> {
  const { text, images } = await readContent(result.content, server.mask);
  const structured = result.structuredContent === undefined ? "" : JSON.stringify(result.structuredContent);
  const words = [text, structured && !isRepeatedIn(text, result.structuredContent) ? server.mask.text(structured) : ""];
  return { text: words.filter(Boolean).join("\n") || "(no output)", images, isError: result.isError === true };
}

/** Most servers give their structured result as text too, whole or as the one value in it. */
function isRepeatedIn(text: string, structured: unknown): boolean {
  if (Object.values(Object(structured)).every((value) => value === text)) return true;
  try {
    const parsed = JSON.parse(text);
    return Bun.deepEquals(parsed, structured) || Bun.deepEquals({ result: parsed }, structured);
  } catch {
    return false;
  }
}

export function toLateCommand(server: McpServer, prompt: McpPrompt): LateCommand {
  const description = shorten(prompt.description.replace(/\s+/g, " "), 100);
  const fill: LateCommand["fill"] = (typed, call) => fillPrompt(server, prompt, typed, call);
  return { name: prompt.command, source: "mcp", description, fill };
}

async function fillPrompt(server: McpServer, prompt: McpPrompt, typed: string, call: Call): Promise<string> {
  const { values, unused } = parseArguments(prompt, typed);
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
function parseArguments(prompt: McpPrompt, typed: string): { values: Record<string, string>; unused: string } {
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

export function prepareListing(server: McpServer, cursor: string | undefined, call: Call): PreparedCall<string> {
  async function run(): Promise<string> {
    await server.ensureReady(call.signal);
    if (server.connection && !server.connection.capabilities.resources) return `${server.id} has no resources.`;
    const page = await server.request({ method: "resources/list", params: cursor ? { cursor } : {} }, call);
    const lines = [...formatEntries(page.resources), ...(cursor ? [] : await listTemplates(server, call))];
    if (page.nextCursor) lines.push(`There are more. Call again with cursor ${JSON.stringify(page.nextCursor)}.`);
    return lines.join("\n") || `${server.id} lists no resources.`;
  }
  return { effects: [toEffect(server, `list the resources of ${server.id}`)], run };
}

export function prepareReading(server: McpServer, uri: string, call: Call): PreparedCall<McpContent> {
  async function run(): Promise<McpContent> {
    const { contents } = await server.request({ method: "resources/read", params: { uri } }, call);
    const blocks = [contents ?? []].flat().map((resource) => ({ type: "resource", resource }));
    const answer = await readContent(blocks, server.mask);
    return { ...answer, text: answer.text || "(empty)" };
  }
  return { effects: [toEffect(server, `read ${uri} from ${server.id}`)], run };
}

/** A failure gives no templates, since many servers that have resources do not know this method. */
async function listTemplates(server: McpServer, call: Call): Promise<string[]> {
  const page = await server.request({ method: "resources/templates/list", params: {} }, call).catch(() => undefined);
  call.signal.throwIfAborted();
  return formatEntries(page?.resourceTemplates);
}

function formatEntries(entries: unknown): string[] {
  const parsed = v.parse(Entries, entries);
  return parsed.map((it) => `${it.uri || it.uriTemplate}  ${shorten(`${it.name} ${it.description}`.trim(), 200)}`);
}

function toEffect({ id }: McpServer, text: string): Effect {
  return { kind: "external", name: `the resources of ${id}`, text, readOnly: true };
}

/** Turns a server's content blocks into text and images for the model. What cannot be shown is named in its place. */
async function readContent(blocks: unknown, mask: Mask, maxImages = MAX_IMAGES): Promise<McpContent> {
  const images: Image[] = [];

  async function readBytes(base64: string, type: string): Promise<string> {
    const bytes = Buffer.from(base64, "base64");
    const label = `${type || "binary data"}, ${formatSize(bytes.length)}`;
    if (/^text\/|json$|xml$/.test(type)) return bytes.toString();
    if (!type.startsWith("image/") || images.length >= maxImages) return `[${label}, not shown]`;
    try {
      images.push(await prepareImage(bytes, "It"));
      return `[${label}]`;
    } catch (error) {
      return `[${label}, not shown: ${getErrorMessage(error)}]`;
    }
  }

  async function read(given: unknown): Promise<string> {
    const { success, output: block } = v.safeParse(Block, given);
    if (!success) return `[malformed content: ${JSON.stringify(given)}]`;
    if (block.type === "text") return block.text;
    if (block.type === "resource_link") return `[resource ${block.uri} ${block.name}]`;
    if (block.type !== "resource") return readBytes(block.data, block.mimeType);
    const { resource } = block;
    return `[resource ${resource.uri}]\n${"text" in resource ? resource.text : await readBytes(resource.blob, resource.mimeType)}`;
  }

  const parts: string[] = [];
  for (const block of [blocks ?? []].flat()) parts.push(await read(block));
  // The text is masked now, since cutting a long result later could leave half of a secret.
  return { text: mask.text(parts.join("\n")), images };
}
