import { previous } from "./boundaries.ts";
import { Draft } from "./draft.ts";

const MAX_QUERY = 1000;

/** A search back through past prompts, in either letter case, as its words are typed. */
export class Search {
  /** The entry found last, with the cursor on the match. */
  match: Draft | undefined;
  readonly #newestFirst: string[];
  #query = "";
  #index = -1;
  #hasFailed = false;

  constructor(entries: string[]) {
    this.#newestFirst = [...new Set(entries.toReversed())];
  }

  get line(): string {
    return `${this.#hasFailed ? "no match in" : "search"} history: ${this.#query}`;
  }

  extend(text: string): void {
    this.#query = (this.#query + text).slice(0, MAX_QUERY);
    this.#find(Math.max(this.#index, 0));
  }

  shorten(): void {
    this.#query = this.#query.slice(0, previous(this.#query, this.#query.length));
    this.#find(0);
  }

  older(): void {
    this.#find(this.#index + 1);
  }

  #find(from: number): void {
    const pattern = new RegExp(RegExp.escape(this.#query), "iu");
    const index = this.#newestFirst.findIndex((entry, at) => at >= from && pattern.test(entry));
    this.#hasFailed = index < 0;
    if (this.#hasFailed) return;
    this.#index = index;
    this.match = new Draft(this.#newestFirst[index]);
    this.match.moveTo(Math.max(this.match.text.search(pattern), 0));
  }
}
