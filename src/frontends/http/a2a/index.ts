// Serves bmo to other agents over A2A: its agent card, and the JSON-RPC endpoint.
import { A2A_PROTOCOL_VERSION, A2A_VERSION_HEADER, AgentCard, formatSSEEvent } from "@a2a-js/sdk";
import { A2A_ERROR_CODE, toJsonRpcError } from "@a2a-js/sdk/errors";
import { JsonRpcTransportHandler, ServerCallContext, validateVersion } from "@a2a-js/sdk/server";
import { version } from "../../../../package.json";
import type { Project } from "../../../api/index.ts";
import { type A2aServerSettings, CARD_PATH, RPC_PATH } from "../../../core/a2a.ts";
import { getErrorMessage, UsageProblem } from "../../../core/errors.ts";
import { KEEP_ALIVE_MS, STREAM_HEADERS } from "../events.ts";
import type { ServerRuns } from "../runs.ts";
import { type HttpHandler, HttpProblem, readJsonBody } from "../server.ts";
import { MessageIntake } from "./intake.ts";
import { createMethods } from "./methods.ts";
import { TaskFinder } from "./tasks.ts";

type ToFailure = (error: unknown) => object;

const DESCRIPTION = "A coding agent that works in one project.";
const CODING_SKILL = { id: "coding", name: "Coding", description: "Reads, changes and tests code.", tags: ["code"] };

/** Serves the agent card and A2A's JSON-RPC, and leaves every other path to `rest`. */
export async function createA2aHandler(project: Project, runs: ServerRuns, rest: HttpHandler): Promise<HttpHandler> {
  const settings = await project.invoke(project.operation("a2aSettings"), {});
  const tasks = new TaskFinder(project, settings);
  const intake = new MessageIntake(project, runs, tasks, settings);

  async function call(request: Request, card: AgentCard, body: Record<string, unknown>): Promise<Response> {
    const toFailure: ToFailure = (error) => {
      const fault = toJsonRpcError(error);
      return { jsonrpc: "2.0", id: body.id ?? null, error: { ...fault, message: project.mask(fault.message) } };
    };
    try {
      const context = new ServerCallContext({ requestedVersion: request.headers.get(A2A_VERSION_HEADER) ?? undefined });
      validateVersion(context.requestedVersion, card, "JSONRPC");
      const methods = createMethods(project, tasks, intake, card, request.signal);
      const answer = await new JsonRpcTransportHandler(methods).handle(body, context);
      if (Symbol.asyncIterator in answer) return await streamResponses(answer, toFailure);
      const { error } = answer as { error?: { message: string } };
      return Response.json(error ? { ...answer, error: { ...error, message: project.mask(error.message) } } : answer);
    } catch (error) {
      return Response.json(toFailure(error));
    }
  }

  return async (request) => {
    const { pathname, origin } = new URL(request.url);
    if (pathname !== CARD_PATH && pathname !== RPC_PATH) return rest(request);
    const allow = pathname === CARD_PATH ? "GET" : "POST";
    if (request.method !== allow) throw new HttpProblem(405, `This path takes only ${allow}.`, { allow });
    const base = settings.public_url ?? origin;
    if (pathname === CARD_PATH) return Response.json(AgentCard.toJSON(buildPublicCard(base)));
    return readJsonBody(request).then((body) => call(request, buildExtendedCard(base, settings), body), toParseError);
  };
}

function toParseError(error: unknown): Response {
  if (!(error instanceof UsageProblem)) throw error;
  const fault = { code: A2A_ERROR_CODE.PARSE_ERROR, message: getErrorMessage(error) };
  return Response.json({ jsonrpc: "2.0", id: null, error: fault });
}

/** A fault before the first event is thrown, for an ordinary answer. */
async function streamResponses(events: AsyncGenerator<unknown, void>, toFailure: ToFailure): Promise<Response> {
  let next = events.next();
  await next;
  const body = new ReadableStream({
    async pull(controller) {
      const quiet = Promise.withResolvers<undefined>();
      const timer = setTimeout(quiet.resolve, KEEP_ALIVE_MS);
      const step = await Promise.race([next, quiet.promise]);
      clearTimeout(timer);
      if (!step) return controller.enqueue(Buffer.from(": keep-alive\n\n"));
      if (step.done) return controller.close();
      controller.enqueue(Buffer.from(formatSSEEvent(step.value)));
      next = events.next().catch((error) => ({ value: toFailure(error) }));
    },
    cancel: () => void events.return(),
  });
  return new Response(body, { headers: STREAM_HEADERS });
}

/** The public card tells a caller how to authenticate, so it needs no token. Only its address varies. */
function buildPublicCard(base: string): AgentCard {
  const url = base.replace(/\/+$/, "") + RPC_PATH;
  return AgentCard.fromJSON({
    name: "bmo",
    description: DESCRIPTION,
    version: "1",
    supportedInterfaces: [{ url, protocolBinding: "JSONRPC", protocolVersion: A2A_PROTOCOL_VERSION }],
    capabilities: { streaming: true, pushNotifications: false, extendedAgentCard: true },
    securitySchemes: { token: { httpAuthSecurityScheme: { scheme: "Bearer" } } },
    securityRequirements: [{ schemes: { token: { list: [] } } }],
    defaultInputModes: ["text/plain", "application/json"],
    defaultOutputModes: ["text/plain", "application/json"],
    skills: [CODING_SKILL],
  });
}

/** The extended card is for callers that have the token. */
function buildExtendedCard(base: string, { description = DESCRIPTION, capabilities }: A2aServerSettings): AgentCard {
  const card = buildPublicCard(base);
  const own = capabilities.map((name) => ({ id: name, name, description: name, tags: [name] }));
  const { skills } = own.length > 0 ? AgentCard.fromJSON({ skills: own }) : card;
  return { ...card, description, version, skills };
}
