import type { Scores } from "../corpus/store.ts";

export interface Question {
  /** The query's words, each with how rare it is in the project. */
  words: Map<string, number>;
  /** What keywords found, to be scored along with what the vectors find. */
  candidates: number[];
  /** How many the vectors should find. */
  limit: number;
  /** How long to go on embedding before answering. */
  patienceMs: number;
}

export interface Answer {
  /** How alike the chunk as a whole is to the query. */
  likeness: Scores;
  /** How well each word of the query is met by the closest one in the chunk. */
  coverage: Scores;
  /** How many chunks have a vector. */
  embedded: number;
}

export type Request = { type: "ask"; id: number; question: Question } | { type: "catch up" };

/** After a problem the sidecar is of no more use. */
export type Reply = { id: number; answer: Answer } | { problem: string; isDamage: boolean };
