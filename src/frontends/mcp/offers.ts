import type { CallToolResult, Tool } from "@modelcontextprotocol/sdk/types.js";
import { type ExternalToolSession, isTable, type Operation, type Project, toInputSchema } from "../../api/index.ts";
import { findNearest } from "../../core/format.ts";
import { type Content, text } from "../../core/message.ts";
import { warn } from "../terminal/text.ts";
import type { Attendant } from "./attendant.ts";
import { runTask, TASK } from "./task.ts";

/** A tool as a client sees it. */
export interface Offer {
  name: string;
  describe(): Tool;
  call(args: object, attendant: Attendant): Promise<CallToolResult>;
}

interface Candidate extends Offer {
  /** The config may use this name too. */
  tool: string;
  isDefault: boolean;
}

/** Warns of each name in `exposed_tools` that adds nothing. */
export function offersOf(project: Project, guest: ExternalToolSession, settings: object): Offer[] {
  const candidates = [
    ...guest.tools.map((tool) => (tool.isStatus ? statusOffer(guest, tool) : toolOffer(guest, tool))),
    candidate(TASK, (args, attendant) => runTask(project, settings, args, attendant)),
  ];
  const ruleAgainst = ({ name, tool }: Candidate): string | undefined =>
    guest.withheldBy(tool) ?? guest.withheldBy(name);

  const exposed = guest.exposed.map((wanted) => {
    const found = candidates.find(({ name, tool }) => wanted === name || wanted === tool);
    const names = candidates.map(({ name }) => name);
    const fault = found
      ? ruleAgainst(found)
      : `there is no such tool; the nearest is ${findNearest(wanted, names)?.name}`;
    if (fault) warn(`options.mcp_server.exposed_tools: "${wanted}" is left out (${fault}).`);
    return found;
  });
  return candidates.filter((each) => (each.isDefault || exposed.includes(each)) && !ruleAgainst(each));
}

function candidate(operation: Operation, call: Offer["call"]): Candidate {
  const { summary, isStatus = false, readOnly = false, isExposedByDefault = false } = operation;
  const tool = operation.names.tool ?? "";
  const name = isStatus ? `bmo_${tool}` : tool;
  const describe = (): Tool => ({
    name,
    description: summary,
    inputSchema: { ...toInputSchema(operation), type: "object" },
    annotations: { readOnlyHint: readOnly },
  });
  return { name, tool, isDefault: isStatus || isExposedByDefault, describe, call };
}

function statusOffer(guest: ExternalToolSession, status: Operation): Candidate {
  return candidate(status, async (args, { signal }) => {
    const json = await guest.report(status.names.tool ?? "", args, signal);
    const report: unknown = JSON.parse(json);
    return { content: [text(json)], structuredContent: isTable(report) ? report : undefined };
  });
}

function toolOffer(guest: ExternalToolSession, tool: Operation): Candidate {
  return candidate(tool, async (args, attendant) => {
    const session = guest.session.id;
    const { content, isError } = await guest.call(tool.names.tool ?? "", args, attendant.callerIn(session));
    return { content: content.map(blockOf), isError, _meta: { "bmo/session_id": session } };
  });
}

function blockOf(part: Content): CallToolResult["content"][number] {
  return part.type === "text" ? part : { type: "image", mimeType: part.mediaType, data: part.base64 };
}
