import { sha256 } from "../../../core/hash.ts";

export const TOOL_PREFIX = "mcp_";
export const LIST_RESOURCES = "list_mcp_resources";
export const READ_RESOURCE = "read_mcp_resource";

/** The longest tool name that every provider accepts. */
const LONGEST_NAME = 64;
const LONGEST_STEM = 40;
const MARK_LENGTH = 6;

/** For each server's id, what stands for it in names. */
export function stemsOf(ids: string[]): Map<string, string> {
  return distinctNames(ids, LONGEST_STEM, () => false);
}

export function prefixOf(stem: string): string {
  return `${TOOL_PREFIX}${stem}_`;
}

/**
 * The names of one server's tools. They follow from the config and its own list, never from who started first:
 * `mcp_git_hub_x` is left to a server `git_hub`, even though `git` has a tool `hub_x`.
 */
export function toolNames(stem: string, tools: string[], allStems: string[]): Map<string, string> {
  const prefix = prefixOf(stem);
  const longer = allStems.filter((other) => other.length > stem.length).map((other) => prefixOf(other).toLowerCase());
  const isAnothers = (name: string): boolean => longer.some((other) => (prefix + name).toLowerCase().startsWith(other));
  const names = distinctNames(tools, LONGEST_NAME - prefix.length, isAnothers);
  return new Map([...names].map(([tool, name]) => [tool, prefix + name]));
}

/** The commands for one server's prompts. */
export function promptNames(stem: string, prompts: string[]): Map<string, string> {
  const names = distinctNames(prompts, LONGEST_NAME, () => false);
  return new Map([...names].map(([prompt, name]) => [prompt, `${stem}:${name}`.toLowerCase()]));
}

/** With only the characters that every provider accepts. */
export function plainName(original: string): string {
  return original.replace(/[^\w-]/g, "_");
}

/** Plain names that differ even in lower case. One that is too long or contested ends in a hash of its original. */
function distinctNames(originals: string[], longest: number, isTaken: (name: string) => boolean): Map<string, string> {
  const rivals = Map.groupBy(new Set(originals), (original) => plainName(original).toLowerCase());

  function nameOf(original: string): string {
    const name = plainName(original);
    const key = name.toLowerCase();
    const hasClaim = rivals.get(key)?.length === 1 || original === key;
    if (hasClaim && name.length <= longest && !isTaken(name)) return name;
    return `${name.slice(0, longest - MARK_LENGTH - 1)}_${sha256(original).slice(0, MARK_LENGTH)}`;
  }

  return new Map(originals.map((original) => [original, nameOf(original)]));
}
