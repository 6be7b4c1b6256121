// Adds the signatures of the types that a file uses to the `view` tool's result, if
// options.pruning.type_inject_for_read is set.
import type { Position } from "vscode-languageserver-protocol";
import type { Run } from "../../../agent/index.ts";
import { WAIT_MILLISECONDS } from "./edit-checker.ts";
import type { DocumentText } from "./file-view.ts";
import { type Declaration, type FileRange, findDefinitions, listDeclarations } from "./locations.ts";
import type { ServerPool } from "./pool.ts";
import type { ServerHandle } from "./server.ts";

const MAX_LOOKUPS = 60;
/** A name's first mentions may be in comments. */
const TRIES_FOR_A_NAME = 3;
const MAX_TYPES = 10;
const MAX_LINES = 15;

const TYPE_NAME = /(?<!\p{ID_Continue})\p{Lu}\p{ID_Continue}*\p{Ll}\p{ID_Continue}*/gu;
const TYPE_KINDS = ["class", "interface", "struct", "enum", "type"];
/** Servers give an alias any kind. */
const ALIAS = /\btype(def)?\s/;

/** Lists the signatures of the workspace's types that a page of `view` mentions, and another file declares. */
export async function listSignatures(
  pool: ServerPool,
  run: Run,
  callId: string,
  path: string,
  page: string,
): Promise<string[]> {
  const view = pool.createView(run);
  const launch = pool.registry.findLaunch(path);
  const text = launch && (await view.readText(path));
  const mentions = text ? findTypeNames(page, text) : [];
  if (!launch || mentions.length === 0) return [];

  const found = new Map<string, string>();
  async function gather(handle: ServerHandle): Promise<void> {
    await handle.open(path);
    await handle.documents.waitUntilLoaded(path, handle.signal);
    const resolved = new Set<string>();
    for (const { name, position } of mentions) {
      if (resolved.has(name) || found.size === MAX_TYPES) continue;
      const [location] = await findDefinitions(handle, { path, position }).catch(() => []);
      if (location) resolved.add(name);
      const signature = location && location.place.path !== path && (await formatSignature(handle, location));
      if (signature) found.set(name, signature);
    }
  }
  try {
    const server = await pool.acquire(launch, { run, callId, isOptional: true });
    const limit = AbortSignal.timeout(WAIT_MILLISECONDS[server.isCold ? "cold" : "warm"]);
    await server.use(view, AbortSignal.any([run.signal, limit]), gather);
  } catch {
    // The file has been shown, and the signatures are only an extra.
  }
  return found.size > 0 ? ["Types used above:", ...found.values()] : [];
}

function findTypeNames(page: string, text: DocumentText): { name: string; position: Position }[] {
  const shown = new Set(Array.from(page.matchAll(/^(\d+)\|/gm), ([, number]) => Number(number)));
  const all = Array.from(text.content.matchAll(TYPE_NAME), (match) => ({
    name: match[0],
    position: text.toPosition(match.index),
  }));
  const byName = Map.groupBy(
    all.filter(({ position }) => shown.has(text.toLineNumber(position))),
    ({ name }) => name,
  );
  return [...byName.values()].slice(0, MAX_LOOKUPS).flatMap((mentions) => mentions.slice(0, TRIES_FOR_A_NAME));
}

async function formatSignature(handle: ServerHandle, { place, range }: FileRange): Promise<string | undefined> {
  const { view } = handle;
  const text = handle.serves(place.path) ? await handle.open(place.path) : undefined;
  if (!text) return undefined;
  const withMembers = (all: Declaration[]): Declaration[] =>
    all.flatMap((each) => [each, ...withMembers(each.members)]);
  const declaration = withMembers(await listDeclarations(handle, place.path)).find(
    ({ nameRange }) => nameRange.start.line === range.start.line,
  );
  const first = text.toLineNumber(range.start);
  if (!declaration || !(TYPE_KINDS.includes(declaration.kind) || ALIAS.test(text.line(first)))) return undefined;

  const members = declaration.members.map(({ nameRange }) => text.toLineNumber(nameRange.start));
  const whole = Array.from(
    { length: text.toLineNumber(declaration.range.end) - first },
    (_, index) => first + index + 1,
  );
  const rest = [...new Set(members.length > 0 ? members : whole)].filter((line) => line !== first);
  return [
    `${view.workspace.show(place.path)}:${first}: ${view.quote(text.line(first))}`,
    ...rest.slice(0, MAX_LINES).map((line) => `  ${view.quote(text.line(line))}`),
    ...(rest.length > MAX_LINES ? ["  …"] : []),
  ].join("\n");
}
