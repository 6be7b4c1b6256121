// Builds routes from the `http` names of operations, and turns each request into a call of one.
import { type InputSchema, type Operation, type Project, toInputSchema } from "../../api/index.ts";
import { NotFound, UsageProblem } from "../../core/errors.ts";
import { shorten } from "../../core/format.ts";
import { type HttpHandler, HttpProblem, readJsonBody } from "./server.ts";

const SESSION_KEY = "session";

/** An endpoint is an operation with an `http` name, and what only HTTP has to say about it. */
export interface HttpEndpoint {
  /** The operation's output is sent as JSON, unless it is a `Response`. */
  operation: Operation;
  /** These say what each status of success means. The first is the usual one. */
  replies?: [status: number, meaning: string][];
  mediaType?: string;
  /** Each of these request headers fills a key of the input. */
  headers?: Record<string, string>;
}

export interface Route extends Required<HttpEndpoint> {
  method: string;
  /** This is the path as clients see it, such as `/v1/sessions/{id}`. */
  path: string;
  pattern: RegExp;
  /** These are the path's parameters in order, with the key that each fills. */
  params: { name: string; key: string }[];
  /** The rest of the input is given in the query or the body. */
  query: InputSchema["properties"];
  body: InputSchema["properties"];
  required: string[];
}

const PATH_PARAM = /\{(\w+)(?:=(\w+))?\}/g;
const SESSION_PARAMETER = { type: "string", description: "The session; by default the working folder's latest" };

type Input = Record<string, unknown>;

/** Of endpoints that have one name, the first counts. A fixed path is tried before one with parameters. */
export function toRoutes(endpoints: HttpEndpoint[]): Route[] {
  const routes = new Map<string, Route>();
  for (const route of endpoints.filter(({ operation }) => operation.names.http).map(toRoute)) {
    routes.getOrInsert(`${route.method} ${route.path}`, route);
  }
  return [...routes.values()].sort((a, b) => a.params.length - b.params.length);
}

function toRoute(endpoint: HttpEndpoint): Route {
  const { operation } = endpoint;
  const [method = "", template = ""] = (operation.names.http ?? "").split(" ");
  const params = Array.from(template.matchAll(PATH_PARAM), ([, name = "", key = name]) => ({ name, key }));
  const isFree = (key: string): boolean => !params.some((param) => param.key === key);
  const { properties, required } = toInputSchema(operation);
  const rest = Object.fromEntries(Object.entries(properties).filter(([key]) => isFree(key)));
  const session: Route["query"] =
    operation.onSession && isFree(SESSION_KEY) ? { [SESSION_KEY]: SESSION_PARAMETER } : {};
  const path = template.replace(PATH_PARAM, "{$1}");
  const fixedParts = path.split(/\{\w+\}/).map((part) => RegExp.escape(part));
  return {
    replies: [[200, "The answer"]],
    mediaType: "application/json",
    headers: {},
    ...endpoint,
    method,
    path,
    pattern: new RegExp(`^${fixedParts.join("([^/]+)")}/?$`),
    params,
    query: method === "GET" ? { ...rest, ...session } : session,
    body: method === "GET" ? {} : rest,
    required: required.filter(isFree),
  };
}

/** Turns a request into a call of its route's operation. */
export function createRouter(project: Project, routes: Route[]): HttpHandler {
  return async (request) => {
    const url = new URL(request.url);
    const route = findRoute(routes, request.method, url.pathname);
    const body = await readJsonBody(request);
    refuseUnknown("The body", Object.keys(body), route.body);
    const { [SESSION_KEY]: named, ...input }: Input = {
      ...body,
      ...readQuery(route, url.searchParams),
      ...readHeaders(route, request.headers),
      ...readPath(route, url.pathname),
    };
    const entry = named === undefined ? undefined : project.describeSession(String(named));
    const output = await project.invoke(route.operation, input, { session: entry?.id, signal: request.signal });
    if (route.operation.isStatus) refuseForeign(project, output);
    return output instanceof Response ? output : Response.json(output ?? {}, { status: route.replies[0]?.[0] });
  };
}

/** A status may find its session by some other id, such as a run's. The token is for this project alone. */
function refuseForeign(project: Project, report: unknown): void {
  const { session_id: id } = report as { session_id?: string | null };
  if (id) project.describeSession(id);
}

function findRoute(routes: Route[], method: string, path: string): Route {
  const atPath = routes.filter(({ pattern }) => pattern.test(path));
  const route = atPath.find((each) => each.method === method);
  if (route) return route;
  if (atPath.length === 0) throw new NotFound(`Nothing is at ${shorten(path, 100)}. See /v1/openapi.json.`);
  const allow = [...new Set(atPath.map((each) => each.method))].join(", ");
  throw new HttpProblem(405, `This path does not take ${method}. Use ${allow}.`, { allow });
}

/** A misspelt setting, such as the mode, must not be passed over. */
function refuseUnknown(where: string, keys: string[], known: object): void {
  const unknown = keys.find((key) => !Object.hasOwn(known, key));
  if (unknown === undefined) return;
  const taken = Object.keys(known).join(", ") || "none";
  throw new UsageProblem(`${where} has an unknown key, "${shorten(unknown, 60)}". Here it takes: ${taken}.`);
}

function readQuery({ query }: Route, given: URLSearchParams): Input {
  const keys = [...given.keys()];
  refuseUnknown("The query", keys, query);
  return Object.fromEntries(keys.map((key) => [key, convertParameter(given.getAll(key), query[key]?.type)]));
}

function readHeaders({ headers, query }: Route, given: Headers): Input {
  const entries = Object.entries(headers).flatMap(([name, key]) => {
    const text = given.get(name);
    return text ? [[key, convertParameter([text], query[key]?.type)]] : [];
  });
  return Object.fromEntries(entries);
}

function readPath({ pattern, params }: Route, path: string): Input {
  const [, ...values] = pattern.exec(path) ?? [];
  try {
    return Object.fromEntries(params.map(({ key }, index) => [key, decodeURIComponent(values[index] ?? "")]));
  } catch {
    throw new UsageProblem("The path has a faulty % escape. Check the id in it.");
  }
}

/** Converts a parameter to its type. Text of another type stays text, for the operation's schema to refuse. */
function convertParameter(texts: string[], type: string | undefined): unknown {
  if (type === "array") return texts;
  const text = texts.at(-1) ?? "";
  if (type === "boolean" && /^(true|false|)$/i.test(text)) return text.toLowerCase() !== "false";
  const isNumber = (type === "number" || type === "integer") && /^-?\d+(\.\d+)?$/.test(text);
  return isNumber ? Number(text) : text;
}
