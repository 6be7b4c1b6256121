import { type InputSchema, type Operation, toInputSchema } from "../../api/index.ts";

export const SESSION = "session";

/** An operation with an `http` name, and what only HTTP has to say about it. */
export interface Endpoint {
  /** Its output is sent as JSON, unless it is a `Response`. */
  operation: Operation;
  /** What each status of success means. The first is the usual one. */
  replies?: [status: number, meaning: string][];
  mediaType?: string;
  /** Request headers, with the key of the input that each fills. */
  headers?: Record<string, string>;
}

export interface Route extends Required<Endpoint> {
  method: string;
  /** As clients see it, such as `/v1/sessions/{id}`. */
  path: string;
  pattern: RegExp;
  /** The path's parameters in order, with the key that each fills. */
  slots: { name: string; key: string }[];
  /** The rest of the input, by where it is given. */
  query: InputSchema["properties"];
  body: InputSchema["properties"];
  required: string[];
}

const SLOT = /\{(\w+)(?:=(\w+))?\}/g;
const SESSION_PARAMETER = { type: "string", description: "The session; by default the working folder's latest" };

/** Of endpoints that have one name, the first counts. A fixed path is tried before one with parameters. */
export function routesOf(endpoints: Endpoint[]): Route[] {
  const routes = new Map<string, Route>();
  for (const route of endpoints.filter(({ operation }) => operation.names.http).map(routeOf)) {
    routes.getOrInsert(`${route.method} ${route.path}`, route);
  }
  return [...routes.values()].sort((a, b) => a.slots.length - b.slots.length);
}

function routeOf(endpoint: Endpoint): Route {
  const { operation } = endpoint;
  const [method = "", template = ""] = (operation.names.http ?? "").split(" ");
  const slots = Array.from(template.matchAll(SLOT), ([, name = "", key = name]) => ({ name, key }));
  const isFree = (key: string): boolean => !slots.some((slot) => slot.key === key);
  const { properties, required } = toInputSchema(operation);
  const rest = Object.fromEntries(Object.entries(properties).filter(([key]) => isFree(key)));
  const session: Route["query"] = operation.onSession && isFree(SESSION) ? { [SESSION]: SESSION_PARAMETER } : {};
  const path = template.replace(SLOT, "{$1}");
  const fixedParts = path.split(/\{\w+\}/).map((part) => RegExp.escape(part));
  return {
    replies: [[200, "The answer"]],
    mediaType: "application/json",
    headers: {},
    ...endpoint,
    method,
    path,
    pattern: new RegExp(`^${fixedParts.join("([^/]+)")}/?$`),
    slots,
    query: method === "GET" ? { ...rest, ...session } : session,
    body: method === "GET" ? {} : rest,
    required: required.filter(isFree),
  };
}
