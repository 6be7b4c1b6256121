// `bmo acp` serves an editor over the Agent Client Protocol, on stdio. This file maps its methods to sessions.
import {
  type AgentApp,
  type AgentCapabilities,
  type AnyMessage,
  agent,
  PROTOCOL_VERSION,
  RequestError,
} from "@agentclientprotocol/sdk";
import * as v from "valibot";
import { version } from "../../../package.json";
import type { OpenProject } from "../../api/index.ts";
import { EXIT, getErrorMessage } from "../../core/errors.ts";
import { readMessages, sendMessage } from "../terminal/json-rpc.ts";
import { createInterruptSignal, type ServerLaunch } from "../terminal/launch.ts";
import { stdoutLost } from "../terminal/output.ts";
import { badParams, EditorConnection, fromLegacyMessage, notFound, RPC_ERROR } from "./editor.ts";
import { handlePrompt } from "./prompt.ts";
import { AcpSessions } from "./sessions.ts";

const CAPABILITIES: AgentCapabilities = {
  loadSession: true,
  promptCapabilities: { image: true, audio: false, embeddedContext: true },
  mcpCapabilities: { http: true, sse: true },
  sessionCapabilities: { list: {}, resume: {}, close: {}, delete: {}, title: {} },
};

const ListParams = v.nullish(v.object({ sessionId: v.optional(v.string()) }), {});
const ResolveParams = v.object({ id: v.string(), answer: v.string(), reason: v.optional(v.string()) });

/** Serves one editor until it closes stdin, and returns the exit code. */
export async function serveAcp(openProject: OpenProject, launch: ServerLaunch): Promise<number> {
  const messages = readMessages();
  const readable = new ReadableStream<AnyMessage>({
    async pull(stream) {
      const { done, value } = await messages.next();
      if (done) stream.close();
      else stream.enqueue(fromLegacyMessage(value) as AnyMessage);
    },
  });
  const writable = new WritableStream<AnyMessage>({ write: sendMessage });
  const editor: EditorConnection = new EditorConnection(() => connection.client);
  const sessions = new AcpSessions(openProject, launch, editor);
  const connection = createApp(editor, sessions).connect({ readable, writable });

  AbortSignal.any([createInterruptSignal(), stdoutLost]).addEventListener("abort", () => connection.close());
  await connection.closed;
  await sessions.closeAll();
  return EXIT.completed;
}

/** Registers every method that an editor can call. */
function createApp(editor: EditorConnection, sessions: AcpSessions): AgentApp {
  const app = agent({ name: "bmo" })
    .onRequest("initialize", ({ params }) => {
      editor.initialize(params);
      const agentInfo = { name: "bmo", version };
      return { protocolVersion: PROTOCOL_VERSION, agentCapabilities: CAPABILITIES, agentInfo, authMethods: [] };
    })
    .onRequest("session/new", ({ params }) =>
      explain(async () => {
        const session = await sessions.open(params);
        return { sessionId: session.id, ...(await session.describe()) };
      }),
    )
    .onRequest("session/load", ({ params }) =>
      explain(async () => {
        const session = await sessions.open(params);
        session.replay();
        return session.describe();
      }),
    )
    .onRequest("session/resume", ({ params }) => explain(async () => (await sessions.open(params)).describe()))
    .onRequest("session/list", ({ params }) => explain(() => sessions.list(params)))
    .onRequest("session/close", ({ params }) => explain(() => sessions.close(params.sessionId)))
    .onRequest("session/delete", ({ params }) => explain(() => sessions.delete(params.sessionId)))
    .onRequest("session/set_title", ({ params }) => explain(() => sessions.rename(params.sessionId, params.title)))
    .onRequest("session/set_mode", ({ params }) =>
      explain(async () => void (await sessions.get(params.sessionId).setOption("mode", params.modeId))),
    )
    .onRequest("session/set_config_option", ({ params: { sessionId, configId, value } }) =>
      explain(async () => ({ configOptions: await sessions.get(sessionId).setOption(configId, String(value)) })),
    )
    .onRequest("session/prompt", ({ params, signal }) =>
      explain(async () => ({ stopReason: await handlePrompt(sessions.get(params.sessionId), params.prompt, signal) })),
    )
    .onNotification("session/cancel", ({ params }) => sessions.find(params.sessionId)?.cancel());

  // The protocol reserves names that lack the underscore, so strict clients can call only the second pair.
  for (const prefix of ["", "_bmo/"]) {
    app.onRequest(`${prefix}questions/list_pending`, createParser(ListParams), ({ params }) => {
      const chosen = params.sessionId ? [sessions.get(params.sessionId)] : sessions.all();
      return { questions: chosen.flatMap((session) => session.questions.list()) };
    });
    app.onRequest(`${prefix}question/resolve`, createParser(ResolveParams), ({ params: { id, answer, reason } }) => {
      if (sessions.all().some(({ questions }) => questions.resolve(id, { answer, reason }))) return { resolved: true };
      throw notFound(`Question ${id} is not open. See questions/list_pending.`);
    });
  }
  return app;
}

/** Passes an error's message on to the editor, where the SDK would say only "Internal error". */
async function explain<Result>(work: () => Promise<Result>): Promise<Result> {
  try {
    return await work();
  } catch (error) {
    throw error instanceof RequestError ? error : new RequestError(RPC_ERROR.failed, getErrorMessage(error));
  }
}

function createParser<Params>(schema: v.GenericSchema<unknown, Params>): (given: unknown) => Params {
  return (given) => {
    const result = v.safeParse(schema, given);
    if (!result.success) throw badParams(v.summarize(result.issues));
    return result.output;
  };
}
