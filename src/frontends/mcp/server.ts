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
import type { Launch } from "../terminal/launch.ts";
import { Attendant, type RequestContext } from "./attendant.ts";
import { canElicit } from "./elicitation.ts";
import { type Offer, offersOf } from "./offers.ts";

const PATIENCE_MS = 10 * 60 * 1000;

export interface ToolServer {
  server: Server;
  /** Resolves once the calls that have begun are answered, and their runs closed. */
  idle(): Promise<void>;
}

/** `patienceMs` is how long a question waits for the user. */
export function openServer(
  project: Project,
  { settings, spell }: Omit<Launch, "options">,
  patienceMs: number = PATIENCE_MS,
): ToolServer {
  const guest = project.openExternalTools(settings, { spell });
  const offers = offersOf(project, guest, settings);
  const calls = new Set<Promise<unknown>>();
  const server = new Server(
    { name: "bmo", version },
    // The default validator generates code, which the executable forbids.
    { capabilities: { tools: {} }, jsonSchemaValidator: new CfWorkerJsonSchemaValidator() },
  );

  async function answer(offer: Offer, args: object, request: RequestContext): Promise<CallToolResult> {
    using attendant = new Attendant(project, request, { server, patienceMs });
    try {
      return await offer.call(args, attendant);
    } catch (error) {
      return { content: [text(project.mask(getErrorMessage(error)))], isError: true };
    }
  }

  // Clients on the 1.x SDK ignore the cancelling of request 0, so that one must not be a question.
  server.oninitialized = () => canElicit(server) && server.ping().catch(() => {});
  server.setRequestHandler(ListToolsRequestSchema, () => ({ tools: offers.map((offer) => offer.describe()) }));
  server.setRequestHandler(CallToolRequestSchema, ({ params }, request) => {
    const { name, arguments: args = {} } = params;
    const offer = offers.find((each) => each.name === name);
    if (!offer) {
      const advice = "See tools/list; options.mcp_server.exposed_tools adds more.";
      throw new McpError(ErrorCode.InvalidParams, `No tool "${shorten(name, 80)}" is on offer. ${advice}`);
    }
    const call = answer(offer, args, request).finally(() => calls.delete(call));
    calls.add(call);
    return call;
  });

  async function idle(): Promise<void> {
    await Promise.allSettled(calls);
    await guest.idle();
    await new Promise(setImmediate);
  }
  return { server, idle };
}
