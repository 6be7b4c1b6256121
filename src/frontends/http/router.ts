import type { Project } from "../../api/index.ts";
import { NotFound, UsageProblem } from "../../core/errors.ts";
import { shorten } from "../../core/format.ts";
import { readBody } from "./body.ts";
import { HttpProblem } from "./problems.ts";
import { type Route, SESSION } from "./routes.ts";
import type { Handler } from "./server.ts";

type Input = Record<string, unknown>;

/** Turns a request into a call of its route's operation. */
export function routerOf(project: Project, routes: Route[]): Handler {
  return async (request) => {
    const url = new URL(request.url);
    const route = findRoute(routes, request.method, url.pathname);
    const body = await readBody(request);
    refuseUnknown("The body", Object.keys(body), route.body);
    const { [SESSION]: named, ...input } = {
      ...body,
      ...fromQuery(route, url.searchParams),
      ...fromHeaders(route, request.headers),
      ...fromPath(route, url.pathname),
    } as Input;
    const entry = named === undefined ? undefined : project.describeSession(String(named));
    const output = await project.invoke(route.operation, input, { session: entry?.id, signal: request.signal });
    if (route.operation.isStatus) await refuseForeign(project, output);
    return output instanceof Response ? output : Response.json(output ?? {}, { status: route.replies[0]?.[0] });
  };
}

/** A status may find its session by some other id, such as a run's. The token is for this project alone. */
async function refuseForeign(project: Project, report: unknown): Promise<void> {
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

function fromQuery({ query }: Route, given: URLSearchParams): Input {
  const keys = [...given.keys()];
  refuseUnknown("The query", keys, query);
  return Object.fromEntries(keys.map((key) => [key, typed(given.getAll(key), query[key]?.type)]));
}

function fromHeaders({ headers, query }: Route, given: Headers): Input {
  const entries = Object.entries(headers).flatMap(([name, key]) => {
    const text = given.get(name);
    return text ? [[key, typed([text], query[key]?.type)]] : [];
  });
  return Object.fromEntries(entries);
}

function fromPath({ pattern, slots }: Route, path: string): Input {
  const [, ...values] = pattern.exec(path) ?? [];
  try {
    return Object.fromEntries(slots.map(({ key }, index) => [key, decodeURIComponent(values[index] ?? "")]));
  } catch {
    throw new UsageProblem("The path has a faulty % escape. Check the id in it.");
  }
}

/** Text that is not of the wanted type stays text, for the operation's schema to refuse. */
function typed(texts: string[], type: string | undefined): unknown {
  if (type === "array") return texts;
  const text = texts.at(-1) ?? "";
  if (type === "boolean" && /^(true|false|)$/i.test(text)) return text.toLowerCase() !== "false";
  const isNumber = (type === "number" || type === "integer") && /^-?\d+(\.\d+)?$/.test(text);
  return isNumber ? Number(text) : text;
}
