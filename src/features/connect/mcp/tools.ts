import * as v from "valibot";
import { type Operation, operation } from "../../../agent/index.ts";
import type { Table } from "../../../config/settings.ts";
import { shorten } from "../../../core/format.ts";
import type { Tool } from "./catalogue.ts";
import { type Answer, readContent } from "./content.ts";
import { faultsIn } from "./schema.ts";
import type { Server } from "./server.ts";

const LONGEST_DESCRIPTION = 4000;
/** In the audit's line. The question's subject has them whole. */
const LONGEST_ARGUMENTS = 2000;

const operations = new WeakMap<Tool, Operation>();

export function toolOf(server: Server, tool: Tool): Operation {
  return operations.getOrInsertComputed(tool, () => declare(server, tool));
}

function declare(server: Server, { name, publicName, description, inputSchema, annotations }: Tool): Operation {
  const fitsSchema = v.rawCheck<Table>(({ dataset, addIssue }) => {
    for (const message of faultsIn(dataset.value, inputSchema)) addIssue({ message });
  });
  const anyTable = v.custom<Table>(() => true);

  return operation({
    summary: shorten(description, LONGEST_DESCRIPTION) || `The tool ${name} of the MCP server ${server.id}.`,
    input: v.pipe(anyTable, fitsSchema),
    parameters: inputSchema,
    names: { tool: publicName },
    subject: (args) => JSON.stringify(args),
    async prepare(args, call) {
      const text = `use ${publicName} with ${shorten(server.mask.text(JSON.stringify(args)), LONGEST_ARGUMENTS)}`;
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

async function readResult(server: Server, result: Table): Promise<Answer & { isError: boolean }> {
  const { text, images } = await readContent(result.content, server.mask);
  const structured = result.structuredContent === undefined ? "" : JSON.stringify(result.structuredContent);
  const words = [text, structured && !repeats(text, result.structuredContent) ? server.mask.text(structured) : ""];
  return { text: words.filter(Boolean).join("\n") || "(no output)", images, isError: result.isError === true };
}

/** Most servers give their structured result as text too, whole or as the one value in it. */
function repeats(text: string, structured: unknown): boolean {
  if (Object.values(Object(structured)).every((value) => value === text)) return true;
  try {
    const parsed = JSON.parse(text);
    return Bun.deepEquals(parsed, structured) || Bun.deepEquals({ result: parsed }, structured);
  } catch {
    return false;
  }
}
