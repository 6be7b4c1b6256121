import type { AgentCard } from "@a2a-js/sdk";
import { excerptLine } from "../../../core/format.ts";

/** Of the peers, those whose cards fit a capability best. A skill of that very name beats one that only mentions it. */
export function bestFor<Peer extends { card: AgentCard }>(capability: string, peers: Peer[]): Peer[] {
  const wanted = wordsOf(capability);
  if (wanted.length === 0) return [];
  const isNamed = (name: string): boolean => wordsOf(name).join(" ") === wanted.join(" ");
  const isMentioned = (texts: string[]): boolean => new Set(wanted).isSubsetOf(new Set(texts.flatMap(wordsOf)));
  const fits: ((card: AgentCard) => boolean)[] = [
    ({ skills }) => skills.some(({ id, name }) => isNamed(id) || isNamed(name)),
    ({ skills }) => skills.some(({ tags }) => tags.some(isNamed)),
    ({ skills }) => skills.some(({ id, name, tags, description }) => isMentioned([id, name, description, ...tags])),
    ({ name, description }) => isMentioned([name, description]),
  ];
  return fits.map((fit) => peers.filter(({ card }) => fit(card))).find((found) => found.length > 0) ?? [];
}

/** What a card says of its agent, quoted, on one line. */
export function offerOf({ description, skills }: AgentCard): string {
  const ids = skills.slice(0, 20).map(({ id, name }) => excerptLine(id || name, 60));
  return JSON.stringify({ description: excerptLine(description, 200), capabilities: ids });
}

function wordsOf(text: string): string[] {
  return text.toLowerCase().match(/[\p{L}\p{N}+#]+/gu) ?? [];
}
