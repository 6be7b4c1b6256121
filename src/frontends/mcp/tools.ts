// Chooses the tools that an MCP client is offered, and calls them: statuses, bmo's own tools, and `bmo_run`.
import type { CallToolResult, Tool } from "@modelcontextprotocol/sdk/types.js";
import * as v from "valibot";
import {
  type ExternalToolSession,
  isTable,
  nonEmptyText,
  type Operation,
  operation,
  type Project,
  toInputSchema,
} from "../../api/index.ts";
import { findNearest } from "../../core/format.ts";
import { text } from "../../core/message.ts";
import { warn } from "../terminal/output.ts";
import type { RequestBridge } from "./bridge.ts";

/** This is a tool as a client sees it. */
export interface ServedTool {
  name: string;
  describe(): Tool;
  call(args: object, bridge: RequestBridge): Promise<CallToolResult>;
}

interface Candidate extends ServedTool {
  /** The config may use this name too. */
  tool: string;
  isDefault: boolean;
}

/** Declares `bmo_run`. Invoking it only reads the task. */
const RUN_TOOL = operation({
  summary:
    "Hand a whole task to bmo, a coding agent that reads, edits and runs commands in this project. " +
    "Returns its answer, then the run's status, changed files, refused actions, cost and session_id.",
  input: v.strictObject(
    {
      prompt: v.pipe(v.string(), v.regex(/\S/, "must not be blank"), v.description("The task, with all that it needs")),
      session_id: v.optional(v.pipe(nonEmptyText, v.description("From an earlier result, to continue that session"))),
    },
    "is not an argument: bmo_run takes prompt and session_id",
  ),
  names: { tool: "bmo_run" },
  run: (task) => task,
  render: (task) => task.prompt,
});

/** Lists the tools on offer, and warns of each name in `exposed_tools` that adds nothing. */
export function listServedTools(project: Project, external: ExternalToolSession, settings: object): ServedTool[] {
  const candidates = [
    ...external.tools.map((tool) => (tool.isStatus ? serveStatus(external, tool) : serveTool(external, tool))),
    toCandidate(RUN_TOOL, (args, bridge) => callRunTool(project, settings, args, bridge)),
  ];
  const ruleAgainst = ({ name, tool }: Candidate): string | undefined =>
    external.withheldBy(tool) ?? external.withheldBy(name);

  const exposed = external.exposed.map((wanted) => {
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

function toCandidate(operation: Operation, call: ServedTool["call"]): Candidate {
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

function serveStatus(external: ExternalToolSession, status: Operation): Candidate {
  return toCandidate(status, async (args, { signal }) => {
    const json = await external.report(status.names.tool ?? "", args, signal);
    const report: unknown = JSON.parse(json);
    return { content: [text(json)], structuredContent: isTable(report) ? report : undefined };
  });
}

function serveTool(external: ExternalToolSession, tool: Operation): Candidate {
  return toCandidate(tool, async (args, bridge) => {
    const session = external.session.id;
    const { content, isError } = await external.call(tool.names.tool ?? "", args, bridge.createCaller(session));
    const blocks = content.map((part) =>
      part.type === "text" ? part : { type: part.type, mimeType: part.mediaType, data: part.base64 },
    );
    return { content: blocks, isError, _meta: { "bmo/session_id": session } };
  });
}

async function callRunTool(
  project: Project,
  settings: object,
  args: object,
  bridge: RequestBridge,
): Promise<CallToolResult> {
  const task = await project.invoke(RUN_TOOL, args);
  const { session_id: session } = await project.open({ ...settings, session: task.session_id });
  const { signal, attended, follower } = bridge.createCaller(session);
  bridge.reportProgress(`Working in session ${session}`);

  const stopFollowing = project.session(session).follow("now", follower);
  const prompt = { ...settings, text: task.prompt, attended };
  const result = await project.prompt(session, prompt, { signal }).finally(stopFollowing);
  const { text: answer, ...rest } = result;
  return {
    content: [answer, JSON.stringify(rest)].filter(Boolean).map(text),
    structuredContent: { ...result },
    isError: result.status !== "completed",
  };
}
