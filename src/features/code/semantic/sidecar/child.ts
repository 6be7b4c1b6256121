import { setImmediate as breathe } from "node:timers/promises";
import { getErrorMessage } from "../../../../core/errors.ts";
import { isDamage, Store } from "../corpus/store.ts";
import { type Bag, loadModel, type Model } from "../model/model.ts";
import { coverageOf } from "./coverage.ts";
import type { Answer, Question, Reply, Request } from "./protocol.ts";
import { Vectors } from "./vectors.ts";

interface Parts {
  model: Model;
  store: Store;
  vectors: Vectors;
}

/** The sidecar. It reads only the index and the model, never the project. */
export function serveVectors([folder = "", tokenizer = "", weights = ""]: string[]): void {
  if (!process.send) return;
  Bun.unsafe.setJITPolicy(1);
  // The channel closes however the parent ends.
  process.on("disconnect", () => process.exit(0));
  // Ctrl+C at the terminal is meant for the parent.
  process.on("SIGINT", () => {});
  const reply = (message: Reply): void => void process.send?.(message);
  const complain = (error: unknown): void => reply({ problem: getErrorMessage(error), isDamage: isDamage(error) });

  const opening = loadModel({ tokenizer, weights }).then((model): Parts => {
    const store = new Store(folder);
    return { model, store, vectors: new Vectors(folder, store, model) };
  });
  let isCatchingUp = false;

  async function catchUp(): Promise<void> {
    const { vectors } = await opening;
    if (isCatchingUp) return;
    isCatchingUp = true;
    while (vectors.advance()) await breathe();
    isCatchingUp = false;
  }

  async function handle(request: Request): Promise<void> {
    if (request.type === "ask") reply({ id: request.id, answer: answer(request.question, await opening) });
    await catchUp();
  }

  process.on("message", (request: Request) => handle(request).catch(complain));
  catchUp().catch(complain);
}

function answer({ words, candidates, limit, patienceMs }: Question, { model, store, vectors }: Parts): Answer {
  const deadline = performance.now() + patienceMs;
  while (performance.now() < deadline && vectors.advance());
  vectors.forgetRemoved();

  const byRarity: Bag = new Map(
    [...words].flatMap(([word, rarity]) => model.tokensOf(word).map((token) => [token, rarity])),
  );
  // The length of a token's own vector already says much of how telling it is.
  const softened: Bag = new Map([...byRarity].map(([token, rarity]) => [token, Math.sqrt(rarity)]));
  const likeness = vectors.nearest(model.vectorOf(softened), limit, new Set(candidates));
  const coverage = coverageOf(byRarity, new Set([...likeness.keys(), ...candidates]), store, model);
  return { likeness, coverage, embedded: vectors.count };
}
