import { A2A_VERSION_HEADER, AgentCard, formatSSEEvent } from "@a2a-js/sdk";
import { A2A_ERROR_CODE, toJsonRpcError } from "@a2a-js/sdk/errors";
import { JsonRpcTransportHandler, ServerCallContext, validateVersion } from "@a2a-js/sdk/server";
import type { Project } from "../../../api/index.ts";
import { CARD_PATH, RPC_PATH } from "../../../core/a2a.ts";
import { getErrorMessage, UsageProblem } from "../../../core/errors.ts";
import { readBody } from "../body.ts";
import { KEEP_ALIVE_MS, STREAM_HEADERS } from "../events.ts";
import { HttpProblem } from "../problems.ts";
import type { Runs } from "../runs.ts";
import type { Handler } from "../server.ts";
import { extendedCard, publicCard } from "./card.ts";
import { Intake } from "./intake.ts";
import { methodsOf } from "./methods.ts";
import { Tasks } from "./tasks.ts";

type Failure = (error: unknown) => object;

/** Serves the agent card and A2A's JSON-RPC, and leaves every other path to `rest`. */
export async function asPeer(project: Project, runs: Runs, rest: Handler): Promise<Handler> {
  const serving = await project.invoke(project.operation("a2aSettings"), {});
  const newContext = async (): Promise<string> => (await project.invoke(project.operation("createA2aContext"), {})).id;
  const tasks = new Tasks(project, serving);
  const intake = new Intake({ project, runs, tasks, serving, newContext });

  async function call(request: Request, card: AgentCard, body: Record<string, unknown>): Promise<Response> {
    const failure: Failure = (error) => {
      const fault = toJsonRpcError(error);
      return { jsonrpc: "2.0", id: body.id ?? null, error: { ...fault, message: project.mask(fault.message) } };
    };
    try {
      const context = new ServerCallContext({ requestedVersion: request.headers.get(A2A_VERSION_HEADER) ?? undefined });
      validateVersion(context.requestedVersion, card, "JSONRPC");
      const methods = methodsOf({ project, tasks, intake, card, signal: request.signal });
      const answer = await new JsonRpcTransportHandler(methods).handle(body, context);
      if (Symbol.asyncIterator in answer) return await eventStream(answer, failure);
      const { error } = answer as { error?: { message: string } };
      return Response.json(error ? { ...answer, error: { ...error, message: project.mask(error.message) } } : answer);
    } catch (error) {
      return Response.json(failure(error));
    }
  }

  return async (request) => {
    const { pathname, origin } = new URL(request.url);
    if (pathname !== CARD_PATH && pathname !== RPC_PATH) return rest(request);
    const allow = pathname === CARD_PATH ? "GET" : "POST";
    if (request.method !== allow) throw new HttpProblem(405, `This path takes only ${allow}.`, { allow });
    const base = serving.public_url ?? origin;
    if (pathname === CARD_PATH) return Response.json(AgentCard.toJSON(publicCard(base)));
    return readBody(request).then((body) => call(request, extendedCard(base, serving), body), unreadable);
  };
}

function unreadable(error: unknown): Response {
  if (!(error instanceof UsageProblem)) throw error;
  const fault = { code: A2A_ERROR_CODE.PARSE_ERROR, message: getErrorMessage(error) };
  return Response.json({ jsonrpc: "2.0", id: null, error: fault });
}

/** A fault before the first event is thrown, for an ordinary answer. */
async function eventStream(events: AsyncGenerator<unknown, void>, failure: Failure): Promise<Response> {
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
      next = events.next().catch((error) => ({ value: failure(error) }));
    },
    cancel: () => void events.return(),
  });
  return new Response(body, { headers: STREAM_HEADERS });
}
