// Answers MCP's `tools/list` and `tools/call`, over any transport.
import { Server } from "@modelcontextprotocol/sdk/server/index.js";
import {
  CallToolRequestSchema,
  type CallToolResult,
  ErrorCode,
  ListToolsRequestSchema,
  McpError,
} from "@modelcontextprotocol/sdk/types.js";
import { CfWorkerJsonSchemaValidator } from "@modelcontextprotocol/sdk/validation/cfworker";
import { version } from "../../../package.json";
import type { Project } from "../../api/index.ts";
import { getErrorMessage } from "../../core/errors.ts";
import { shorten } from "../../core/format.ts";
import { text } from "../../core/message.ts";
import type { FrontendLaunch } from "../terminal/launch.ts";
import { canElicit, RequestBridge, type RequestContext } from "./bridge.ts";
import { listServedTools, type ServedTool } from "./tools.ts";

const ANSWER_TIMEOUT_MS = 10 * 60 * 1000;

interface ToolServer {
  server: Server;
  /** Resolves once the calls that have begun are answered, and their runs closed. */
  idle(): Promise<void>;
}

/** Builds the server, not yet connected. A question waits `answerTimeoutMs` for the user. */
export function openServer(
  project: Project,
  { settings, spell }: Omit<FrontendLaunch, "options">,
  answerTimeoutMs: number = ANSWER_TIMEOUT_MS,
): ToolServer {
  const external = project.openExternalTools(settings, { spell });
  const tools = listServedTools(project, external, settings);
  const calls = new Set<Promise<unknown>>();
  const server = new Server(
    { name: "bmo", version },
    // The default validator generates code, which the executable forbids.
    { capabilities: { tools: {} }, jsonSchemaValidator: new CfWorkerJsonSchemaValidator() },
  );

  async function answer(tool: ServedTool, args: object, request: RequestContext): Promise<CallToolResult> {
    using bridge = new RequestBridge(project, request, server, answerTimeoutMs);
    try {
      return await tool.call(args, bridge);
    } catch (error) {
      return { content: [text(project.mask(getErrorMessage(error)))], isError: true };
    }
  }

  // Clients on the 1.x SDK ignore the cancelling of request 0, so that one must not be a question.
  server.oninitialized = () => canElicit(server) && server.ping().catch(() => {});
  server.setRequestHandler(ListToolsRequestSchema, () => ({ tools: tools.map((tool) => tool.describe()) }));
  server.setRequestHandler(CallToolRequestSchema, ({ params }, request) => {
    const { name, arguments: args = {} } = params;
    const tool = tools.find((each) => each.name === name);
    if (!tool) {
      const advice = "See tools/list; options.mcp_server.exposed_tools adds more.";
      throw new McpError(ErrorCode.InvalidParams, `No tool "${shorten(name, 80)}" is on offer. ${advice}`);
    }
    const call = answer(tool, args, request).finally(() => calls.delete(call));
    calls.add(call);
    return call;
  });

  async function idle(): Promise<void> {
    await Promise.allSettled(calls);
    await external.idle();
    await new Promise(setImmediate);
  }
  return { server, idle };
}
