import { type AgentApp, type AgentCapabilities, agent, PROTOCOL_VERSION, RequestError } from "@agentclientprotocol/sdk";
import * as v from "valibot";
import { version } from "../../../package.json";
import { getErrorMessage } from "../../core/errors.ts";
import { badParams, type Editor, ERROR } from "./editor.ts";
import { takePrompt } from "./prompt.ts";
import type { Threads } from "./threads.ts";

const CAPABILITIES: AgentCapabilities = {
  loadSession: true,
  promptCapabilities: { image: true, audio: false, embeddedContext: true },
  mcpCapabilities: { http: true, sse: true },
  sessionCapabilities: { list: {}, resume: {}, close: {}, delete: {}, title: {} },
};

const ListParams = v.nullish(v.object({ sessionId: v.optional(v.string()) }), {});
const ResolveParams = v.object({ id: v.string(), answer: v.string(), reason: v.optional(v.string()) });

/** Every method that an editor can call. */
export function methodsFor(editor: Editor, threads: Threads): AgentApp {
  const app = agent({ name: "bmo" })
    .onRequest("initialize", ({ params }) => {
      editor.meet(params);
      const agentInfo = { name: "bmo", version };
      return { protocolVersion: PROTOCOL_VERSION, agentCapabilities: CAPABILITIES, agentInfo, authMethods: [] };
    })
    .onRequest("session/new", ({ params }) =>
      explained(async () => {
        const thread = await threads.open(params);
        return { sessionId: thread.id, ...(await thread.greet()) };
      }),
    )
    .onRequest("session/load", ({ params }) =>
      explained(async () => {
        const thread = await threads.open(params);
        thread.replay();
        return thread.greet();
      }),
    )
    .onRequest("session/resume", ({ params }) => explained(async () => (await threads.open(params)).greet()))
    .onRequest("session/list", ({ params }) => explained(() => threads.list(params)))
    .onRequest("session/close", ({ params }) => explained(() => threads.close(params.sessionId)))
    .onRequest("session/delete", ({ params }) => explained(() => threads.delete(params.sessionId)))
    .onRequest("session/set_title", ({ params }) => explained(() => threads.rename(params.sessionId, params.title)))
    .onRequest("session/set_mode", ({ params }) =>
      explained(async () => void (await threads.get(params.sessionId).choose("mode", params.modeId))),
    )
    .onRequest("session/set_config_option", ({ params: { sessionId, configId, value } }) =>
      explained(async () => ({ configOptions: await threads.get(sessionId).choose(configId, String(value)) })),
    )
    .onRequest("session/prompt", ({ params, signal }) =>
      explained(async () => ({ stopReason: await takePrompt(threads.get(params.sessionId), params.prompt, signal) })),
    )
    .onNotification("session/cancel", ({ params }) => threads.find(params.sessionId)?.cancel());

  // The protocol reserves names that lack the underscore, so strict clients can call only the second pair.
  for (const prefix of ["", "_bmo/"]) {
    app.onRequest(`${prefix}questions/list_pending`, parserOf(ListParams), ({ params }) => {
      const chosen = params.sessionId ? [threads.get(params.sessionId)] : threads.all();
      return { questions: chosen.flatMap((thread) => thread.questions.pending()) };
    });
    app.onRequest(`${prefix}question/resolve`, parserOf(ResolveParams), ({ params: { id, answer, reason } }) => {
      if (threads.all().some((thread) => thread.questions.resolve(id, { answer, reason }))) return { resolved: true };
      throw new RequestError(ERROR.notFound, `Question ${id} is not open. See questions/list_pending.`);
    });
  }
  return app;
}

/** Editors show an error's message, where the SDK would put only "Internal error". */
async function explained<Result>(work: () => Promise<Result>): Promise<Result> {
  try {
    return await work();
  } catch (error) {
    throw error instanceof RequestError ? error : new RequestError(ERROR.failed, getErrorMessage(error));
  }
}

function parserOf<Params>(schema: v.GenericSchema<unknown, Params>): (given: unknown) => Params {
  return (given) => {
    const result = v.safeParse(schema, given);
    if (!result.success) throw badParams(v.summarize(result.issues));
    return result.output;
  };
}
