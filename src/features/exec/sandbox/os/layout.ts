import { existsSync, statSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { isWithin, listFoldersDown } from "../../../../core/paths.ts";
import { findDenial, listProtectedPlaces } from "../../../../policy/paths.ts";
import { SECRET_AT_HOME } from "../../../../policy/sensitive.ts";
import { realPath } from "../../../../workspace/real-path.ts";
import type { SandboxParts } from "../backend.ts";
import { writablePaths } from "../launching.ts";
import type { Finding, Survey } from "./survey.ts";
import { isUnchanged, knownToGit } from "./tracked.ts";

/** Far enough for `~/.config/tool/credentials.json` and `~/code/project/.env`. */
const LEVELS_OUTSIDE = 3;
const SYSTEM_SECRETS = ["/etc/shadow", "/etc/shadow-", "/etc/gshadow", "/etc/gshadow-", "/run/secrets"];
const CONFIG_NAMES = ["bmo.toml", ".bmo.toml", "bmo.json", ".bmo.json"];
const GIT_SETTINGS = ["config", "config.worktree", "commondir", "hooks"];

export type Access = "write" | "read" | "none";

/** What commands may do at a path and below it, as far as no deeper zone says otherwise. */
export interface Zone {
  path: string;
  access: Access;
  isFolder: boolean;
  /** It is hidden, and git does not ignore it. */
  hindersGit?: boolean;
}

/** The disk as one script sees it. What no zone covers can be read. */
export interface Layout {
  /** Each comes after those that hold it. */
  zones: Zone[];
  /** Writable folders that may not be moved, because a zone below would move with them. */
  pinned: string[];
  /** Protected names in writable folders that no zone can cover, because they are absent or are links. */
  reserved: string[];
}

/** Access by path, where the deepest entry decides. */
export class Zones extends Map<string, Zone> {
  accessAt(path: string): Access {
    return this.get(path)?.access ?? (path === dirname(path) ? "read" : this.accessAt(dirname(path)));
  }

  grant(path: string, access: Access): void {
    if (existsSync(path)) this.set(path, { path, access, isFolder: statSync(path).isDirectory() });
  }
}

/** The workspace, temp and `writable_paths`. */
export function writeLimits(parts: SandboxParts): Zones {
  const { rules, env } = parts;
  const zones = new Zones();
  for (const temp of ["/tmp", env.TMPDIR]) if (temp?.startsWith("/")) zones.grant(realPath(temp), "write");
  // A home folder is not temp, wherever it lies.
  if (zones.accessAt(rules.dirs.home) === "write") zones.grant(rules.dirs.home, "read");
  const chosen = [rules.root, ...writablePaths(parts)];
  if (chosen.some((path) => isWithin(path, rules.dirs.home))) zones.delete(rules.dirs.home);
  for (const path of chosen) zones.grant(path, "write");
  if (rules.original) zones.grant(rules.original, "read");
  return zones;
}

export async function layOut(parts: SandboxParts, limits: Zones, survey: Survey, signal: AbortSignal): Promise<Layout> {
  const findings = await fitToGit(await findAll(parts, survey, signal), parts, signal);
  const zones = new Zones(limits);
  for (const finding of findings.sort(outermostFirst)) {
    const { path, access } = finding;
    // A finding only ever takes access away, or a link named bmo.toml could uncover a secret.
    const present = zones.accessAt(path);
    if (present === "write" || (present === "read" && access === "none")) zones.set(path, finding);
  }
  const skills = join(parts.rules.dirs.config, "skills");
  for (const needed of [skills, process.execPath]) {
    if (realPath(needed) === needed && zones.accessAt(needed) !== "read") zones.grant(needed, "read");
  }
  for (const finding of await survey.below(skills, Infinity, signal)) {
    if (finding.access === "none" && zones.accessAt(finding.path) !== "none") zones.set(finding.path, finding);
  }

  const inWritableFolder = (path: string): boolean => zones.accessAt(dirname(path)) === "write";
  const reserved = [...new Set(protectedNames(parts, findings))].filter(inWritableFolder);
  const above = [...zones.keys(), ...reserved].flatMap((path) => listFoldersDown("/", dirname(path)));
  const pinned = [...new Set(above)].filter((path) => inWritableFolder(path) && !zones.has(path) && existsSync(path));
  return {
    zones: [...zones.values()].sort(outermostFirst),
    pinned,
    reserved: reserved.filter((path) => !zones.has(path)),
  };
}

function outermostFirst(one: { path: string }, other: { path: string }): number {
  return one.path.length - other.path.length;
}

async function findAll(parts: SandboxParts, survey: Survey, signal: AbortSignal): Promise<Finding[]> {
  const { rules } = parts;
  const { home } = rules.dirs;
  const writable = writablePaths(parts);
  const denied = rules.permissions.denied_paths.flatMap((pattern) => fixedPartOf(pattern, parts));
  const named = [...SECRET_AT_HOME.map((name) => join(home, name)), ...SYSTEM_SECRETS, ...listProtectedPlaces(rules)];
  const trees = [
    ...[...new Set([rules.root, rules.original ?? rules.root]), ...denied].map((top) =>
      survey.below(top, Infinity, signal),
    ),
    ...[home, "/etc/ssh", ...writable].map((top) => survey.below(realPath(top), LEVELS_OUTSIDE, signal)),
  ];
  return [
    ...(await Promise.all(trees)).flat(),
    ...[...named, ...denied, ...writable].flatMap((path) => survey.at(path)),
  ];
}

/**
 * Git must be able to read and write what it tracks. So a secret that its objects hold anyway is not hidden, and a
 * folder of hooks is covered only if it is no part of the project.
 */
async function fitToGit(findings: Finding[], parts: SandboxParts, signal: AbortSignal): Promise<(Finding & Zone)[]> {
  const { rules } = parts;
  const { included = [], hooks = [] } = rules.facts().gitPlaces ?? {};
  const hidden = findings.filter(({ access }) => access === "none").map(({ path }) => path);
  const known = await knownToGit([...hidden, ...hooks], parts, signal);
  const files = new Map(known.map((file) => [file.path, file]));
  const isInObjects = (finding: Finding): boolean => {
    const file = finding.access === "none" ? files.get(finding.path) : undefined;
    return file !== undefined && !findDenial(finding, rules) && isUnchanged(file);
  };
  const hindersGit = ({ path, access, isFolder }: Finding): boolean =>
    access === "none" && (isFolder ? known.some((file) => file.path.startsWith(`${path}/`)) : files.has(path));
  const privateHooks = hooks.filter((path) => !known.some((file) => file.id && isWithin(path, file.path)));
  const obeyed = [...included, ...privateHooks].filter((path) => existsSync(path));
  return [
    ...findings
      .filter((finding) => !isInObjects(finding))
      .map((finding) => ({ ...finding, hindersGit: hindersGit(finding) })),
    ...obeyed.map((path): Finding => ({ path, access: "read", isFolder: statSync(path).isDirectory() })),
  ];
}

/** Where a pattern of `denied_paths` that leads out of the workspace begins to vary. */
function fixedPartOf(pattern: string, { rules }: SandboxParts): string[] {
  const fixed = pattern.replace(/[^/]*[*?[{].*$/s, "");
  if (!/^(~$|~\/|\/.|\.\.\/)/.test(fixed)) return [];
  const path = fixed.startsWith("/")
    ? fixed
    : join(fixed.startsWith("~") ? rules.dirs.home : rules.root, fixed.replace(/^~/, ""));
  return [realPath(path)];
}

/** Every name at which a file would be obeyed by bmo, a shell or one of the repositories that were found. */
function protectedNames({ rules, folders }: SandboxParts, findings: Finding[]): string[] {
  const guarded = findings.filter(({ access }) => access === "read").map(({ path, alias }) => alias ?? path);
  const gitFolders = guarded.filter((path) => GIT_SETTINGS.includes(basename(path))).map(dirname);
  return [
    ...guarded,
    ...listProtectedPlaces(rules),
    ...(rules.facts().gitPlaces?.included ?? []),
    ...listFoldersDown(folders.root, folders.cwd).flatMap((folder) => CONFIG_NAMES.map((name) => join(folder, name))),
    ...gitFolders.flatMap((folder) => GIT_SETTINGS.map((name) => join(folder, name))),
  ];
}
