// Lists the routes of the HTTP API, and describes them in OpenAPI.
import * as v from "valibot";
import { version } from "../../../package.json";
import { type Call, type Operation, operation, type Project, PromptText, RunSettings } from "../../api/index.ts";
import { UsageProblem } from "../../core/errors.ts";
import { streamEvents } from "./events.ts";
import { type HttpEndpoint, type Route, toRoutes } from "./router.ts";
import type { RunMessage, ServerRuns } from "./runs.ts";
import { ERROR_CODES } from "./server.ts";

const { model, effort, agent, mode, max_turns, max_cost } = RunSettings.entries;

/** These settings have no defaults, which would hide the server's own. */
export const SettingsInput = v.object({
  model,
  effort,
  agent: v.optional(agent.wrapped),
  mode: v.optional(mode.wrapped),
  max_turns,
  max_cost,
});

const RunInput = v.object({
  ...SettingsInput.entries,
  wait: v.optional(v.pipe(v.boolean(), v.description("Answer with the run's result, once it has ended")), false),
});

const MessageInput = v.object({ ...PromptText.entries, ...RunInput.entries });

const RUN_REPLIES: HttpEndpoint["replies"] = [
  [202, "The session_id and run_id, and whether the run was steered"],
  [200, "With wait, the run's result"],
];

const Position = v.pipe(v.number(), v.safeInteger(), v.minValue(0), v.description("The last event already seen"));

const TEXT = { type: "string" };

const ERROR_SCHEMA = {
  type: "object",
  required: ["error"],
  properties: {
    error: {
      type: "object",
      required: ["code", "message"],
      properties: { code: { ...TEXT, enum: Object.values(ERROR_CODES) }, message: TEXT },
    },
  },
};

/** Routes every operation with an `http` name, and those that exist only here. Event streams end at `closing`. */
export function createRoutes(project: Project, runs: ServerRuns, closing: AbortSignal): Route[] {
  const sessionRoutes = project.listSessionRoutes();
  const routes: Route[] = toRoutes([
    defineEndpoint("GET /v1/health", "Say that the server is up", v.object({}), () => ({ status: "ok", version })),
    defineEndpoint("GET /v1/openapi.json", "Describe every route", v.object({}), () => buildOpenApi(routes)),
    ...sessionRoutes
      .filter(({ id }) => id === "createSession")
      .map((each): HttpEndpoint => ({ operation: each, replies: [[201, "The new session"]] })),
    createMessageEndpoint(runs),
    createModeEndpoint(project, runs),
    ...project.operations.flatMap((each) => (each.prompts && each.names.http ? createTaskEndpoint(each, runs) : [])),
    createEventsEndpoint(project, closing),
    ...[...sessionRoutes, ...project.operations].map((each) => ({ operation: each })),
  ]);
  return routes;
}

function createMessageEndpoint(runs: ServerRuns): HttpEndpoint {
  const http = "POST /v1/sessions/{id=session}/messages";
  const summary = "Give the agent a task, or steer the run that the session has going";
  const endpoint = defineEndpoint(http, summary, MessageInput, (message, call) => send(runs, message, call));
  return { ...endpoint, replies: RUN_REPLIES };
}

async function send(runs: ServerRuns, input: RunMessage & { wait: boolean }, { session }: Call): Promise<unknown> {
  const { wait, ...message } = input;
  const { result, ...receipt } = await runs.send(session.id, { ...message, can_approve: true });
  return wait ? Response.json(await result) : { session_id: session.id, ...receipt };
}

/** An operation that ends in a task, such as an approval, is answered as a message is. */
function createTaskEndpoint(declared: Operation, runs: ServerRuns): HttpEndpoint {
  const { names, summary, taskMode } = declared;
  const { mode: _, ...settings } = RunInput.entries;
  const input = v.object({ ...(declared.input as v.ObjectSchema<v.ObjectEntries, undefined>).entries, ...settings });
  const endpoint = defineEndpoint(names.http ?? "", summary, input, async (given, call) => {
    const options = v.parse(v.object(settings), given);
    runs.checkSettings({ ...options, mode: taskMode });
    const output = await (await declared.prepare(v.parse(declared.input, given), call)).run();
    return send(runs, { ...options, text: declared.prompts?.(output)?.text ?? "" }, call);
  });
  return { ...endpoint, replies: RUN_REPLIES };
}

function createModeEndpoint(project: Project, runs: ServerRuns): HttpEndpoint {
  const http = "POST /v1/sessions/{id=session}/mode";
  const summary = "Keep the session in a mode, from now on and in the run that it has going";
  return defineEndpoint(http, summary, v.object({ mode: mode.wrapped }), (choice, { session }) => {
    runs.checkSettings(choice);
    return project.chooseMode(session.id, choice.mode);
  });
}

function createEventsEndpoint(project: Project, closing: AbortSignal): HttpEndpoint {
  const http = "GET /v1/sessions/{id=session}/events";
  const summary = "Follow a session's events, from its start or after a position";
  return {
    replies: [[200, "Server-sent events, each with its seq as its id, and live deltas without one"]],
    mediaType: "text/event-stream",
    headers: { "Last-Event-ID": "after" },
    ...defineEndpoint(http, summary, v.object({ after: v.optional(Position, 0) }), ({ after }, { session }) => {
      const entry = project.describeSession(session.id);
      if (after <= entry.last_seq) return streamEvents(project, entry, after, closing);
      throw new UsageProblem(`Session ${entry.id} has no event ${after} yet. Its latest is ${entry.last_seq}.`);
    }),
  };
}

function defineEndpoint<Input>(
  http: string,
  summary: string,
  input: v.GenericSchema<unknown, Input>,
  run: (input: Input, call: Call) => unknown,
): HttpEndpoint {
  return { operation: operation({ summary, input, names: { http }, run, render: (output) => JSON.stringify(output) }) };
}

function buildOpenApi(routes: Route[]): object {
  const paths = [...Map.groupBy(routes, ({ path }) => path)].map(([path, atPath]) => [
    path,
    Object.fromEntries(atPath.map((route) => [route.method.toLowerCase(), describeRoute(route)])),
  ]);
  return {
    openapi: "3.1.0",
    info: { title: "bmo", version },
    security: [{ token: [] }],
    paths: Object.fromEntries(paths),
    components: {
      securitySchemes: { token: { type: "http", scheme: "bearer" } },
      responses: {
        error: {
          description: "What went wrong, and what to do",
          content: { "application/json": { schema: ERROR_SCHEMA } },
        },
      },
    },
  };
}

function describeRoute(route: Route): object {
  const { operation, method, path, replies, mediaType } = route;
  const successes = replies.map(([status, description]) => [status, { description, content: { [mediaType]: {} } }]);
  return {
    operationId: operation.names.tool ?? `${method} ${path.replace("/v1", "")}`.toLowerCase().match(/\w+/g)?.join("_"),
    summary: operation.summary,
    parameters: describeParameters(route),
    requestBody: describeBody(route),
    responses: { ...Object.fromEntries(successes), default: { $ref: "#/components/responses/error" } },
  };
}

function describeParameters({ params, query, headers, required }: Route): object[] {
  return [
    ...params.map(({ name }) => ({ name, in: "path", required: true, schema: TEXT })),
    ...Object.entries(query).map(([name, schema]) => ({
      name,
      in: "query",
      required: required.includes(name),
      schema,
    })),
    ...Object.keys(headers).map((name) => ({ name, in: "header", schema: TEXT })),
  ];
}

function describeBody({ body, required }: Route): object | undefined {
  if (Object.keys(body).length === 0) return undefined;
  const schema = { type: "object", properties: body, required, additionalProperties: false };
  return { required: required.length > 0, content: { "application/json": { schema } } };
}
