// Says which paths are secret, protected or denied.
import { isAbsolute, join, posix, sep } from "node:path";
import type { Dirs } from "../config/dirs.ts";
import type { Place } from "../core/effect.ts";
import { isWithin } from "../core/paths.ts";
import type { PolicyFacts, Rules } from "./rules.ts";
import {
  DISK,
  LOOKALIKE,
  PROTECTED_AT_HOME,
  PROTECTED_FILE,
  SECRET_AT_HOME,
  SECRET_FILE,
  SKILLS_AT_HOME,
} from "./sensitive.ts";

interface Denial {
  pattern: string;
  covers(path: string): boolean;
}

/** These are the rules in the form that is quick to hold against every file of a tree. */
interface Lists extends Pick<PolicyFacts, "remoteDirs" | "gitPlaces"> {
  root: string;
  original: string;
  secret: string[];
  protected: string[];
  /** These folders of bmo's own hold the workspace, as the data folder holds a sub-agent's worktree. */
  hosts: string[];
  denials: Denial[];
}

const compiled = new WeakMap<Rules, Lists>();

/** Letter case never counts: on many disks it opens the same file. */
const fold = (path: string): string => (sep === "/" ? path : path.replaceAll(sep, "/")).toLowerCase();
const withSlash = (folder: string): string => (folder.endsWith("/") ? folder : `${folder}/`);
const holds = (folder: string, path: string): boolean => path === folder || path.startsWith(withSlash(folder));

function listPlaceNames(place: Place): string[] {
  return place.alias ? [fold(place.path), fold(place.alias)] : [fold(place.path)];
}

function getPathLists(rules: Rules): Lists {
  const { remoteDirs, gitPlaces } = rules.facts();
  const known = compiled.get(rules);
  if (known && known.remoteDirs === remoteDirs && known.gitPlaces === gitPlaces) return known;
  const { included = [], hooks = [], credentials = [] } = gitPlaces ?? {};
  const root = fold(rules.root);
  const original = fold(rules.original ?? rules.root);
  const homes = listGuardedDirs(rules).map(({ home }) => fold(home));
  const stores = listGuardedDirs(rules).flatMap(({ data, cache }) => [data, cache].map(fold));
  const lists = {
    remoteDirs,
    gitPlaces,
    root,
    original,
    secret: [...secretPlaces(rules), ...credentials].map(fold),
    protected: [...listProtectedPlaces(rules), ...included, ...hooks].map(fold),
    hosts: stores.filter((folder) => folder !== root && holds(folder, root)),
    denials: homes.flatMap((home) => rules.permissions.denied_paths.map((pattern) => denial(pattern, original, home))),
  };
  compiled.set(rules, lists);
  return lists;
}

function isListed(folders: string[], path: string, { hosts, root }: Lists): boolean {
  return folders.some((folder) => holds(folder, path) && !(hosts.includes(folder) && holds(root, path)));
}

export function listGuardedDirs({ dirs, facts }: Rules): Dirs[] {
  const { remoteDirs } = facts();
  return remoteDirs ? [dirs, remoteDirs] : [dirs];
}

/** Lists the protected files and folders that have a fixed place. */
export function listProtectedPlaces(rules: Rules): string[] {
  return listGuardedDirs(rules).flatMap(({ home, config, data, cache }) => [
    config,
    data,
    cache,
    ...PROTECTED_AT_HOME.map((name) => join(home, name)),
  ]);
}

function secretPlaces(rules: Rules): string[] {
  return listGuardedDirs(rules).flatMap(({ home, config, data }) => [
    config,
    data,
    ...SECRET_AT_HOME.map((name) => join(home, name)),
  ]);
}

export function isSecret(place: Place, rules: Rules): boolean {
  const lists = getPathLists(rules);
  return listPlaceNames(place).some((path) => isListed(lists.secret, path, lists) || hasSecretName(path, lists));
}

function hasSecretName(path: string, { root }: Lists): boolean {
  return SECRET_FILE.test(path) && !LOOKALIKE.test(ownPart(path, root));
}

/** Lists the folders that hold the user's own skills. */
export function listSkillFolders({ dirs }: Rules): string[] {
  return [join(dirs.config, "skills"), ...SKILLS_AT_HOME.map((name) => join(dirs.home, name))];
}

export function isInOwnSkill(path: string, rules: Rules): boolean {
  return [...listSkillFolders(rules), ...(rules.facts().ownSkills ?? [])].some((folder) => isWithin(folder, path));
}

/** Says whether a file is part of one of the user's own skills, and is not a key that is kept with it. */
export function isFreeSkillFile({ path }: Place, rules: Rules): boolean {
  // The rest of the config folder is secret.
  if (isWithin(join(rules.dirs.config, "skills"), path)) return !hasSecretName(fold(path), getPathLists(rules));
  return isInOwnSkill(path, rules) && !isSecret({ path }, rules);
}

/** Says whether a write here could change what runs later, or what bmo permits. */
export function isProtected(place: Place, rules: Rules): boolean {
  const lists = getPathLists(rules);
  // A file named `.git` says where git's settings are.
  const isGitLink = (path: string): boolean => path.endsWith("/.git") && holds(lists.root, path);
  return listPlaceNames(place).some(
    (path) => PROTECTED_FILE.test(path) || isGitLink(path) || isListed(lists.protected, path, lists),
  );
}

export function isDisk(place: Place): boolean {
  return listPlaceNames(place).some((path) => DISK.test(path));
}

/** Finds the entry of `denied_paths` that covers the place. */
export function findDenial(place: Place, rules: Rules): string | undefined {
  const { denials, root, original } = getPathLists(rules);
  if (denials.length === 0) return undefined;
  // A file in a worktree is denied if the one that it stands for is.
  const names = listPlaceNames(place).map((path) => (holds(root, path) ? original + path.slice(root.length) : path));
  return denials.find(({ covers }) => names.some(covers))?.pattern;
}

/** Says whether listings and searches must leave the file's content out. */
export function isConcealed(place: Place, rules: Rules): boolean {
  return isSecret(place, rules) || findDenial(place, rules) !== undefined;
}

/**
 * Gives what is left of a path without the folders that it shares with the workspace, whose names say nothing about it.
 */
function ownPart(path: string, root: string): string {
  let shared = root;
  while (shared.includes("/") && !path.startsWith(`${shared}/`)) shared = shared.slice(0, shared.lastIndexOf("/"));
  return path === root ? "" : path.slice(shared.length);
}

function denial(pattern: string, root: string, home: string): Denial {
  const text = fold(pattern.trim());
  const body = text.replace(/\/+$/, "");
  const matcher = (glob: string): ((path: string) => boolean) => {
    const itself = new Bun.Glob(glob);
    const below = new Bun.Glob(`${glob}/**`);
    return (path) => below.match(path) || (body === text && itself.match(path));
  };
  if (body.startsWith("**/") || !/\/|^(~|\.\.?|)$/.test(body)) {
    const matches = matcher(`/**/${body.replace(/^\*\*\//, "")}`);
    return { pattern, covers: (path) => matches(ownPart(path, root)) };
  }
  const tests = fullPatterns(body, root, home).map(matcher);
  return { pattern, covers: (path) => tests.some((matches) => matches(path)) };
}

function fullPatterns(body: string, root: string, home: string): string[] {
  const under = (folder: string, rest: string): string =>
    posix.join(folder.replace(/[\\*?[\]{}]/g, "\\$&"), rest).replace(/\/$/, "");
  if (holds("~", body)) return [under(home, body.slice(1))];
  if (!isAbsolute(body)) return [under(root, body)];
  const start = [root, home].find((folder) => holds(folder, body));
  // To git a leading slash means the workspace's top, and to everyone else the disk's.
  return start ? [under(start, body.slice(start.length))] : [body, under(root, body)];
}
