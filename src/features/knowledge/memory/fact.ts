// A saved fact, its limits, and the forms in which it is stored and shown.
import { UsageProblem } from "../../../core/errors.ts";
import { formatTime } from "../../../core/format.ts";
import type { Mask } from "../../../core/mask.ts";

export const SCOPES = ["project", "user"] as const;
export type FactScope = (typeof SCOPES)[number];

const MAX_FACT_LENGTH = 1000;
export const MAX_FACTS_IN_SCOPE = 2000;

export interface Fact {
  /** An id, such as `mem_12`, is never used again. */
  id: string;
  text: string;
  scope: FactScope;
  /** The author is whoever chose the wording. */
  author: "user" | "agent";
  /** This is the workspace that the fact was saved in. */
  project: string;
  saved_at: number;
}

export type FactDraft = Pick<Fact, "text" | "scope" | "author">;

/** Matches what a model could read and a person could not. Joiners and the emoji selector are ordinary writing. */
const HIDDEN = /(?!\s|\u200c|\u200d|\ufe0f)[\p{Cc}\p{Cf}\p{Default_Ignorable_Code_Point}]|\ufeff/gu;

/** Makes a fact's text one line, without hidden characters or known secrets. */
export function normalizeFact(given: string, mask: Mask): string {
  const line = mask.text(given).toWellFormed().replace(HIDDEN, "").replace(/\s+/g, " ").trim();
  // Tidying may have joined the halves of a secret.
  const text = mask.text(line).normalize();
  if (text === "") throw new UsageProblem("The fact is empty. Give its text.");
  if (text.length <= MAX_FACT_LENGTH) return text;
  throw new UsageProblem(
    `A fact may have ${MAX_FACT_LENGTH} characters, and this has ${text.length}. Shorten it, or save it as several.`,
  );
}

export function formatSavedDate(fact: Fact): string {
  return formatTime(fact.saved_at).slice(0, 10);
}

/** Formats a fact for the model, quoted so that it cannot close the note that holds it, or pass for another line. */
export function formatFact(fact: Fact): string {
  const text = JSON.stringify(fact.text).replace(/<(?=[\s/]*bmo-note)/gi, "\\u003c");
  return `${fact.id} ${text} (${fact.scope}; by the ${fact.author}, ${formatSavedDate(fact)})`;
}
