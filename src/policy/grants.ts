import type { Effect, Grant } from "../core/effect.ts";

export function startsWith(argv: string[], words: string[]): boolean {
  return words.every((word, index) => argv[index] === word);
}

/** A sensible rule to remember after approving this effect, if there is one. */
export function grantFor(effect: Effect): Grant | undefined {
  if (effect.kind !== "exec") return { kind: effect.kind, path: effect.path };
  return effect.rest ? undefined : { kind: "command", words: effect.argv, exact: true };
}

export function isGranted(effect: Effect, grant: Grant): boolean {
  if (grant.kind === "edits") return false;
  if (grant.kind !== "command") return effect.kind === grant.kind && effect.path === grant.path;
  if (effect.kind !== "exec" || !startsWith(effect.argv, grant.words)) return false;
  return !grant.exact || (effect.argv.length === grant.words.length && !effect.rest);
}

/** Whether approving one effect, earlier in the same call, answered for this one too. */
export function isCoveredBy(effect: Effect, approved: Effect): boolean {
  if (approved.kind !== "exec") return effect.kind === approved.kind && effect.path === approved.path;
  return isGranted(effect, { kind: "command", words: approved.argv, exact: !approved.rest });
}
