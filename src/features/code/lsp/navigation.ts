import { plural } from "../../../core/format.ts";
import { caveats, type Errand, requireCapability } from "./errand.ts";
import { candidatesFor, pointAmong } from "./mentions.ts";
import type { Turn } from "./server.ts";
import {
  definitionsAt,
  describeSpot,
  locations,
  type Mention,
  nameIn,
  openOverlooked,
  type Point,
  paramsAt,
  type Spot,
} from "./spots.ts";

const MOST_SHOWN = 200;

/** Has `work` done at the place that the model means. */
export async function atMention<Result>(
  errand: Errand,
  mention: Mention,
  work: (turn: Turn, point: Point) => Promise<Result>,
): Promise<Result> {
  const { source, launch } = await errand.named(mention.file_path);
  const { path, text } = source;
  const candidates = candidatesFor(mention, text);
  return errand.consult(launch, path, async (turn) => work(turn, await pointAmong(turn, path, candidates, text)));
}

export function definition(errand: Errand, mention: Mention): Promise<string> {
  return atMention(errand, mention, async (turn, point) =>
    describe(turn, await definitionsAt(turn, point), `No definition of ${mention.symbol} was found.`),
  );
}

export function references(errand: Errand, mention: Mention): Promise<string> {
  return atMention(errand, mention, async (turn, point) => {
    requireCapability(turn, "referencesProvider", "find references");
    await openOverlooked(turn, await turn.sight.holding(nameIn(mention.symbol), turn.launch.root, turn.signal, true));
    const params = { ...paramsAt(point), context: { includeDeclaration: true } };
    const spots = await locations(turn, "textDocument/references", params);
    return describe(turn, spots, `No references to ${mention.symbol} were found.`);
  });
}

async function describe(turn: Turn, spots: Spot[], none: string): Promise<string> {
  const onLines = new Map(spots.map((spot) => [`${spot.place.path} ${spot.range.start.line}`, spot]));
  const sorted = [...onLines.values()].sort(
    (a, b) => a.place.path.localeCompare(b.place.path) || a.range.start.line - b.range.start.line,
  );
  const lines = await Promise.all(sorted.slice(0, MOST_SHOWN).map((spot) => describeSpot(turn, spot)));
  const left = sorted.slice(MOST_SHOWN);
  const files = plural(new Set(left.map(({ place }) => place.path)).size, "file");
  if (left.length > 0) lines.push(`[${plural(left.length, "more line")}, in ${files}.]`);
  return [...(lines.length > 0 ? lines : [none]), ...caveats(turn)].join("\n");
}
