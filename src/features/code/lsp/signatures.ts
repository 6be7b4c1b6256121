import type { Position } from "vscode-languageserver-protocol";
import type { Run } from "../../../agent/index.ts";
import type { Hub } from "./hub.ts";
import type { Turn } from "./server.ts";
import { definitionsAt, type Spot } from "./spots.ts";
import { type Declaration, declarationsIn } from "./symbols.ts";
import type { Text } from "./text.ts";

const WAIT_MILLISECONDS = { cold: 5000, warm: 2000 };
const MOST_LOOKUPS = 60;
/** A name's first mentions may be in comments. */
const TRIES_FOR_A_NAME = 3;
const MOST_TYPES = 10;
const MOST_LINES = 15;

const TYPE_NAME = /(?<!\p{ID_Continue})\p{Lu}\p{ID_Continue}*\p{Ll}\p{ID_Continue}*/gu;
const TYPE_KINDS = ["class", "interface", "struct", "enum", "type"];
/** Servers give an alias any kind. */
const ALIAS = /\btype(def)?\s/;

/** The signatures of the workspace's types that a page of `view` mentions, and another file declares. */
export async function signaturesFor(hub: Hub, run: Run, callId: string, path: string, page: string): Promise<string[]> {
  const sight = hub.sightOf(run);
  const launch = hub.roster.launchFor(path);
  const text = launch && (await sight.textOf(path));
  const mentions = text ? typeNamesOn(page, text) : [];
  if (!launch || !text || mentions.length === 0) return [];

  const found = new Map<string, string>();
  async function gather(turn: Turn, text: Text): Promise<void> {
    await turn.documents.show(path, text, turn.signal);
    await turn.documents.loaded(path, turn.signal);
    const resolved = new Set<string>();
    for (const { name, position } of mentions) {
      if (resolved.has(name) || found.size === MOST_TYPES) continue;
      const [spot] = await definitionsAt(turn, { path, position }).catch(() => []);
      if (spot) resolved.add(name);
      const signature = spot && spot.place.path !== path && (await signatureAt(turn, spot));
      if (signature) found.set(name, signature);
    }
  }
  try {
    const server = await hub.serverFor(launch, { run, callId, isOptional: true });
    const limit = AbortSignal.timeout(WAIT_MILLISECONDS[server.isCold ? "cold" : "warm"]);
    await server.use(sight, AbortSignal.any([run.signal, limit]), (turn) => gather(turn, text));
  } catch {
    // The file has been shown, and these are only an extra.
  }
  return found.size > 0 ? ["Types used above:", ...found.values()] : [];
}

function typeNamesOn(page: string, text: Text): { name: string; position: Position }[] {
  const shown = new Set(Array.from(page.matchAll(/^(\d+)\|/gm), ([, number]) => Number(number)));
  const all = Array.from(text.content.matchAll(TYPE_NAME), (match) => ({
    name: match[0],
    position: text.positionOf(match.index),
  }));
  const byName = Map.groupBy(
    all.filter(({ position }) => shown.has(text.lineNumberOf(position))),
    ({ name }) => name,
  );
  return [...byName.values()].slice(0, MOST_LOOKUPS).flatMap((mentions) => mentions.slice(0, TRIES_FOR_A_NAME));
}

async function signatureAt(turn: Turn, { place, range }: Spot): Promise<string | undefined> {
  const { sight } = turn;
  const text = turn.serves(place.path) ? await turn.open(place.path) : undefined;
  if (!text) return undefined;
  const withMembers = (all: Declaration[]): Declaration[] =>
    all.flatMap((each) => [each, ...withMembers(each.members)]);
  const declaration = withMembers(await declarationsIn(turn, place.path)).find(
    ({ nameRange }) => nameRange.start.line === range.start.line,
  );
  const first = text.lineNumberOf(range.start);
  if (!declaration || !(TYPE_KINDS.includes(declaration.kind) || ALIAS.test(text.line(first)))) return undefined;

  const members = declaration.members.map(({ nameRange }) => text.lineNumberOf(nameRange.start));
  const whole = Array.from(
    { length: text.lineNumberOf(declaration.range.end) - first },
    (_, index) => first + index + 1,
  );
  const rest = [...new Set(members.length > 0 ? members : whole)].filter((line) => line !== first);
  return [
    `${sight.workspace.show(place.path)}:${first}: ${sight.quote(text.line(first))}`,
    ...rest.slice(0, MOST_LINES).map((line) => `  ${sight.quote(text.line(line))}`),
    ...(rest.length > MOST_LINES ? ["  …"] : []),
  ].join("\n");
}
