import type { Turn } from "./server.ts";
import { definitionsAt, locations, type Point, paramsAt, type Spot } from "./spots.ts";

/**
 * Finds the import that a mention stands for, where a server stops at it. TypeScript does at a shorthand property such as
 * `{ area }`, though it leads every other use to the declaration. A rename that is asked for there breaks the import.
 */
export class Imports {
  readonly #turn: Turn;
  /** By what may be an import, the uses of what it leads to. */
  readonly #uses = new Map<string, Promise<Spot[]>>();

  constructor(turn: Turn) {
    this.#turn = turn;
  }

  async behind(point: Point, definitions: Spot[]): Promise<Point | undefined> {
    const isAtPoint = ({ place, range }: Spot): boolean =>
      place.path === point.path && Bun.deepEquals(range.start, point.position);
    for (const spot of definitions.filter((each) => each.place.path === point.path && !isAtPoint(each))) {
      const near = { path: point.path, position: spot.range.start };
      const uses = this.#uses.getOrInsertComputed(JSON.stringify(near), () => this.#usesBeyond(near).catch(() => []));
      // A destructured variable leads to another file too, but its uses are not those of the property there.
      if ((await uses).some(isAtPoint)) return near;
    }
    return undefined;
  }

  async #usesBeyond(near: Point): Promise<Spot[]> {
    const turn = this.#turn;
    const [far] = await definitionsAt(turn, near);
    if (!far || far.place.path === near.path) return [];
    const { path } = far.place;
    if (turn.serves(path)) await turn.open(path);
    const params = { ...paramsAt({ path, position: far.range.start }), context: { includeDeclaration: false } };
    return locations(turn, "textDocument/references", params);
  }
}
