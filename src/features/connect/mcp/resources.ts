import * as v from "valibot";
import type { Call, PreparedCall } from "../../../agent/index.ts";
import type { Effect } from "../../../core/effect.ts";
import { shorten } from "../../../core/format.ts";
import { type Answer, readContent } from "./content.ts";
import type { Server } from "./server.ts";

const Words = v.fallback(v.string(), "");
const Entry = v.object({ uri: Words, uriTemplate: Words, name: Words, description: Words });
const Entries = v.fallback(v.array(Entry), []);

export function planListing(server: Server, cursor: string | undefined, call: Call): PreparedCall<string> {
  async function run(): Promise<string> {
    await server.expect(call.signal);
    if (server.link && !server.link.capabilities.resources) return `${server.id} has no resources.`;
    const page = await server.request({ method: "resources/list", params: cursor ? { cursor } : {} }, call);
    const lines = [...linesOf(page.resources), ...(cursor ? [] : await templatesOf(server, call))];
    if (page.nextCursor) lines.push(`There are more. Call again with cursor ${JSON.stringify(page.nextCursor)}.`);
    return lines.join("\n") || `${server.id} lists no resources.`;
  }
  return { effects: [useOf(server, `list the resources of ${server.id}`)], run };
}

export function planReading(server: Server, uri: string, call: Call): PreparedCall<Answer> {
  async function run(): Promise<Answer> {
    const { contents } = await server.request({ method: "resources/read", params: { uri } }, call);
    const blocks = [contents ?? []].flat().map((resource) => ({ type: "resource", resource }));
    const answer = await readContent(blocks, server.mask);
    return { ...answer, text: answer.text || "(empty)" };
  }
  return { effects: [useOf(server, `read ${uri} from ${server.id}`)], run };
}

/** Many servers that have resources do not know this method. */
async function templatesOf(server: Server, call: Call): Promise<string[]> {
  const page = await server.request({ method: "resources/templates/list", params: {} }, call).catch(() => undefined);
  call.signal.throwIfAborted();
  return linesOf(page?.resourceTemplates);
}

function linesOf(entries: unknown): string[] {
  return v
    .parse(Entries, entries)
    .map(
      ({ uri, uriTemplate, name, description }) =>
        `${uri || uriTemplate}  ${shorten(`${name} ${description}`.trim(), 200)}`,
    );
}

function useOf({ id }: Server, text: string): Effect {
  return { kind: "external", name: `the resources of ${id}`, text, readOnly: true };
}
