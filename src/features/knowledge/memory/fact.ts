import { UsageProblem } from "../../../core/errors.ts";
import { formatTime } from "../../../core/format.ts";
import type { Mask } from "../../../core/mask.ts";

export const SCOPES = ["project", "user"] as const;
export type Scope = (typeof SCOPES)[number];

const MAX_FACT_LENGTH = 1000;
export const MAX_FACTS_IN_SCOPE = 2000;

export interface Fact {
  /** Such as `mem_12`. It is never used again. */
  id: string;
  text: string;
  scope: Scope;
  /** Whose wording it is. */
  author: "user" | "agent";
  /** The workspace that it was saved in. */
  project: string;
  saved_at: number;
}

export type Draft = Pick<Fact, "text" | "scope" | "author">;

/** What a model could read and a person could not. Joiners and the emoji selector are part of ordinary writing. */
const HIDDEN = /(?!\s|\u200c|\u200d|\ufe0f)[\p{Cc}\p{Cf}\p{Default_Ignorable_Code_Point}]|\ufeff/gu;

/** One line in which everything shows, without known secrets. */
export function wordingOf(given: string, mask: Mask): string {
  const line = mask.text(given).toWellFormed().replace(HIDDEN, "").replace(/\s+/g, " ").trim();
  // Tidying may have joined the halves of a secret.
  const text = mask.text(line).normalize();
  if (text === "") throw new UsageProblem("The fact is empty. Give its text.");
  if (text.length <= MAX_FACT_LENGTH) return text;
  throw new UsageProblem(
    `A fact may have ${MAX_FACT_LENGTH} characters, and this has ${text.length}. Shorten it, or save it as several.`,
  );
}

export function dateOf(fact: Fact): string {
  return formatTime(fact.saved_at).slice(0, 10);
}

/** For the model. It is quoted so that it cannot close the note that holds it, or pass for another line. */
export function quote(fact: Fact): string {
  const text = JSON.stringify(fact.text).replace(/<(?=[\s/]*bmo-note)/gi, "\\u003c");
  return `${fact.id} ${text} (${fact.scope}; by the ${fact.author}, ${dateOf(fact)})`;
}
