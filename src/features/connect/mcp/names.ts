// The names under which the model sees a server's tools, and the user its prompts.
import { sha256 } from "../../../core/hash.ts";

export const TOOL_PREFIX = "mcp_";
export const LIST_RESOURCES = "list_mcp_resources";
export const READ_RESOURCE = "read_mcp_resource";

/** This is the longest tool name that every provider accepts. */
const MAX_NAME_LENGTH = 64;
const MAX_SLUG_LENGTH = 40;
const HASH_LENGTH = 6;

/** Maps each server's id to its slug, which stands for it in the names of tools and commands. */
export function createSlugs(ids: string[]): Map<string, string> {
  return makeDistinct(ids, MAX_SLUG_LENGTH, () => false);
}

export function toToolPrefix(slug: string): string {
  return `${TOOL_PREFIX}${slug}_`;
}

/**
 * Names one server's tools. The names follow from the config and its own list, never from who started first:
 * `mcp_git_hub_x` is left to a server `git_hub`, even though `git` has a tool `hub_x`.
 */
export function createToolNames(slug: string, tools: string[], allSlugs: string[]): Map<string, string> {
  const prefix = toToolPrefix(slug);
  const longer = allSlugs
    .filter((other) => other.length > slug.length)
    .map((other) => toToolPrefix(other).toLowerCase());
  const isAnothers = (name: string): boolean => longer.some((other) => (prefix + name).toLowerCase().startsWith(other));
  const names = makeDistinct(tools, MAX_NAME_LENGTH - prefix.length, isAnothers);
  return new Map([...names].map(([tool, name]) => [tool, prefix + name]));
}

/** Maps each of a server's prompts to the name of its slash command. */
export function createPromptNames(slug: string, prompts: string[]): Map<string, string> {
  const names = makeDistinct(prompts, MAX_NAME_LENGTH, () => false);
  return new Map([...names].map(([prompt, name]) => [prompt, `${slug}:${name}`.toLowerCase()]));
}

/** Replaces the characters that some provider would reject. */
export function sanitizeName(original: string): string {
  return original.replace(/[^\w-]/g, "_");
}

/** Makes names that differ even in lower case. One that is too long or contested ends in a hash of its original. */
function makeDistinct(originals: string[], maxLength: number, isTaken: (name: string) => boolean): Map<string, string> {
  const rivals = Map.groupBy(new Set(originals), (original) => sanitizeName(original).toLowerCase());

  function chooseName(original: string): string {
    const name = sanitizeName(original);
    const key = name.toLowerCase();
    const hasClaim = rivals.get(key)?.length === 1 || original === key;
    if (hasClaim && name.length <= maxLength && !isTaken(name)) return name;
    return `${name.slice(0, maxLength - HASH_LENGTH - 1)}_${sha256(original).slice(0, HASH_LENGTH)}`;
  }

  return new Map(originals.map((original) => [original, chooseName(original)]));
}
