import { type AgentRuntime, type Call, findRootRun, type Run } from "../../../agent/index.ts";
import type { FindEmbedder } from "../../../core/embedder.ts";
import { NotFound, Problem, UsageProblem } from "../../../core/errors.ts";
import { shorten } from "../../../core/format.ts";
import { type Fact, type Scope, wordingOf } from "./fact.ts";
import type { Sources } from "./meaning.ts";
import { rank, SEARCH } from "./rank.ts";
import { markShown, recall } from "./recall.ts";
import { type Saved, Store } from "./store.ts";

const MOST_FOUND = 10;

export interface Findings {
  facts: Fact[];
  /** How many lesser matches are left out. */
  more: number;
}

/** What the user and the model can do with facts. A call with a run is the model's. */
export class Memory {
  readonly #agent: AgentRuntime;
  readonly #store: Store;
  readonly #sources: Sources;

  constructor(file: string, agent: AgentRuntime, findEmbedder: FindEmbedder) {
    this.#agent = agent;
    this.#store = new Store(file, agent.rules.root);
    this.#sources = { store: this.#store, findEmbedder };
  }

  list(everywhere: boolean = false): Fact[] {
    return (everywhere ? this.#store.listEverywhere() : this.#store.list()).map((fact) => this.#masked(fact));
  }

  async search(query: string, { run, signal }: Call): Promise<Findings> {
    const ranked = await rank(this.#sources, query, SEARCH, signal);
    const facts = ranked.slice(0, MOST_FOUND);
    if (run) markShown(run.session, facts);
    return { facts: facts.map((fact) => this.#masked(fact)), more: ranked.length - facts.length };
  }

  save(text: string, scope: Scope, { run }: Call): Saved {
    checkReach(run, scope);
    const saved = this.#store.save({ text: wordingOf(text, this.#agent.mask), scope, author: run ? "agent" : "user" });
    const { fact, isNews } = saved;
    if (run) markShown(run.session, [fact]);
    const reach = scope === "user" ? "ALL your projects" : "this project";
    if (run && isNews) tell(run, `saved a memory for ${reach} (\`bmo memory delete ${fact.id}\` removes it)`, fact);
    return saved;
  }

  edit(name: string, text: string | undefined, scope: Scope | undefined): Fact {
    const { id, text: present } = this.#find(name);
    if (text === undefined && scope === undefined) {
      throw new UsageProblem(`Give the new text after the id, or --scope. ${id} now says: ${present}`);
    }
    const wording = text === undefined ? undefined : wordingOf(text, this.#agent.mask);
    const edited = this.#store.edit(id, (fact) => ({
      text: wording ?? fact.text,
      scope: scope ?? fact.scope,
      author: wording ? "user" : fact.author,
    }));
    if (!edited) throw unknown(name);
    return this.#masked(edited);
  }

  delete(name: string, { run }: Call): Fact {
    const fact = this.#find(name, run);
    checkReach(run, fact.scope);
    this.#store.delete(fact.id);
    if (run) markShown(run.session, [], [fact.id]);
    if (run) tell(run, `deleted the ${fact.scope} memory ${fact.id}`, fact);
    return fact;
  }

  recall(run: Run, prompt: string): Promise<void> {
    return recall(this.#sources, this.#agent.mask, run, prompt);
  }

  close(): void {
    this.#store.close();
  }

  /** Another project's facts are the user's to reach, and not the model's. */
  #find(name: string, run?: Run): Fact {
    const fact = this.#store.find(name.toLowerCase().replace(/^(?=\d)/, "mem_"));
    if (!fact || (run && fact.scope === "project" && fact.project !== this.#agent.rules.root)) throw unknown(name, run);
    return this.#masked(fact);
  }

  /** A value may have become known as a secret since it was saved. */
  #masked(fact: Fact): Fact {
    return { ...fact, text: this.#agent.mask.text(fact.text) };
  }
}

/** A sub-agent works out of the user's sight, and often on what strangers wrote. */
function checkReach(run: Run | undefined, scope: Scope): void {
  if (!run?.parent || scope === "project") return;
  throw new Problem("A sub-agent cannot change user memories. Keep to the project scope, or say it in your report.");
}

/** In the user's own session, and whole: a call's line is cut short, and a sub-agent's does not stay. */
function tell(run: Run, deed: string, { text }: Fact): void {
  findRootRun(run).session.append("notice.given", {
    text: `${run.parent ? "A sub-agent" : "The agent"} ${deed}: ${text}`,
  });
}

function unknown(name: string, run?: Run): NotFound {
  const advice = run ? "memory_search gives" : "`bmo memory` lists";
  return new NotFound(`There is no memory ${shorten(name, 40)}. ${advice} the ids.`);
}
