import type { Effect, Grant } from "../core/effect.ts";
import { displayPath } from "../core/paths.ts";

export function describeEffect(effect: Effect, cwd: string): string {
  if (effect.kind === "exec") return `run ${effect.text}`;
  if ("text" in effect) return effect.text;
  const through = effect.alias ? ` (through ${displayPath(cwd, effect.alias)})` : "";
  const verb = effect.kind === "read" ? (effect.namesOnly ? "list" : "read") : effect.irreversible ? "delete" : "write";
  const isFolder = effect.unchecked && !(effect.kind === "read" && effect.secret);
  return `${verb} ${isFolder ? "everything in " : ""}${displayPath(cwd, effect.path)}${through}`;
}

export function describeGrant(grant: Grant, cwd: string): string {
  if (grant.kind === "edits") return "all workspace edits";
  if (grant.kind === "command") return `run ${grant.words.join(" ")}${grant.exact ? "" : " …"}`;
  if (grant.kind === "network") return `reach ${grant.host}`;
  if (grant.kind === "external") return `use ${grant.name}`;
  return `${grant.kind} ${displayPath(cwd, grant.path)}`;
}
