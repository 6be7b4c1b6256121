// Builds the variables and arguments that keep a read-only git command from running the programs which a repository's
// settings name.
import { join } from "node:path";
import type { CommandEffects, Hardening, Word } from "../command.ts";
import { tryGetStatus } from "../places.ts";
import type { Exposure } from "./exposure.ts";
import { type GitRepository, type GitSetting, readSettingsWithSubmodules } from "./repository.ts";
import { classifyOperands, type GitCommand, type GitSubcommand } from "./subcommands.ts";

interface Query {
  /** These are git's own options and the subcommand. */
  head: Word[];
  subcommand: GitSubcommand;
  exposure: Exposure;
  repositories: GitRepository[];
  ownSettings: GitSetting[];
}

const NO_SUBMODULES = "--ignore-submodules=dirty";

const FIXED_OVERRIDES: GitSetting[] = [
  ["core.fsmonitor", "false"],
  ["core.hooksPath", "/dev/null"],
  ["log.showSignature", "false"],
  ["log.diffMerges", "separate"],
  ["gpg.program", "false"],
  ["gpg.x509.program", "false"],
  ["gpg.ssh.program", "false"],
  ["diff.submodule", "short"],
  ["status.submoduleSummary", "false"],
  ["submodule.recurse", "false"],
  ["stash.showPatch", "false"],
  ["grep.fallbackToNoIndex", "false"],
];

const FIXED_VARIABLES = {
  GIT_PAGER: "cat",
  GIT_OPTIONAL_LOCKS: "0",
  GIT_LITERAL_PATHSPECS: "0",
  // A partial clone fetches what it lacks, through whichever program its config names.
  GIT_NO_LAZY_FETCH: "1",
  GIT_ALLOW_PROTOCOL: "none",
};

/**
 * Git LFS and git-crypt put these filters in a repository's settings. They run an installed program, and none of the
 * repository's own.
 */
const USUAL_FILTER =
  /^(git-lfs (filter-process|(clean|smudge) -- %f)( --skip)?|("git-crypt"|git-crypt) (clean|smudge))$/;

/** Hardens a query. It is read-only if it still answers truly with the repository's programs switched off. */
export async function hardenQuery(git: GitCommand, query: Query): Promise<Omit<CommandEffects, "effects">> {
  const { head, subcommand, exposure, repositories, ownSettings } = query;
  const { name, repository, environment } = git;
  const compares = await comparesWorkTree(git);
  const entersSubmodules = /^(status|diff)$/.test(name);
  const all = entersSubmodules ? await readSettingsWithSubmodules(repositories, environment) : ownSettings;
  const settings = all ?? ownSettings;
  const missesSubmodules =
    compares && !all && (await tryGetStatus(join(repository?.top ?? git.cwd, ".gitmodules"), environment));
  if (missesSubmodules || !canOverride(settings) || (compares && needsFilter(settings))) {
    return { readOnly: false, hardening: buildExclusionsOnly(git, head, exposure) };
  }
  const guardFlags = [...(subcommand.guardFlags ?? []), ...(all ? [] : [NO_SUBMODULES])];
  const env = buildOverrideVariables(settings, environment.env);
  const args = buildArguments(git, head, guardFlags, exposure);
  const needsArgs = !all || (guardFlags.length > 0 && hasDiffDrivers(settings)) || exposure.after !== undefined;
  return { readOnly: true, hardening: { env, args, prevented: exposure.prevented, needsArgs } };
}

async function comparesWorkTree(git: GitCommand): Promise<boolean> {
  const { name, parsed } = git;
  if (name === "ls-files") return parsed.has("-m --modified");
  if (name !== "diff") return /^(status|blame|annotate)$/.test(name);
  const { revisions } = await classifyOperands(git);
  const isBetweenCommits = revisions.length > 1 || /^[^:{]*[^/:{]\.\.|^\.\.[^/]/.test(revisions[0] ?? "");
  return !parsed.has("--cached --staged") && !isBetweenCommits;
}

/**
 * Builds the hardening for git that runs on an approval: it obeys the repository, and still leaves out what must not be
 * shown.
 */
function buildExclusionsOnly(git: GitCommand, head: Word[], exposure: Exposure): Hardening | undefined {
  if (!exposure.after) return undefined;
  const args = buildArguments(git, head, [], exposure);
  return {
    env: { GIT_LITERAL_PATHSPECS: "0" },
    args,
    prevented: exposure.prevented,
    needsArgs: true,
    onlyExcludes: true,
  };
}

function buildArguments(
  { args }: GitCommand,
  head: Word[],
  guardFlags: string[],
  { before = [], after = [] }: Exposure,
): string[] {
  return [...head.map(({ text }) => text), ...guardFlags, ...before, ...args.map(({ text }) => text), ...after];
}

/** Builds the variables that override each of the repository's own settings which names a program. */
function buildOverrideVariables(ownSettings: GitSetting[], env: Record<string, string>): Record<string, string> {
  const overrides = [...new Map([...FIXED_OVERRIDES, ...ownSettings.flatMap(listOverrides)])];
  const first = Number(env.GIT_CONFIG_COUNT) || 0;
  const numbered = overrides.flatMap(([key, value], index) => [
    [`GIT_CONFIG_KEY_${first + index}`, key],
    [`GIT_CONFIG_VALUE_${first + index}`, value],
  ]);
  return { ...FIXED_VARIABLES, ...Object.fromEntries(numbered), GIT_CONFIG_COUNT: String(first + overrides.length) };
}

function listOverrides([key, value]: GitSetting): GitSetting[] {
  const section = key.slice(0, key.lastIndexOf("."));
  if (section.startsWith("hook.")) return [[`${section}.enabled`, "false"]];
  // Git LFS runs the extensions that a repository names.
  if (key.startsWith("lfs.extension."))
    return ["clean", "smudge", "process"].flatMap((name) => listOverrides([`filter.lfs.${name}`, key]));
  if (!/^filter\..*\.(clean|smudge|process)$/s.test(key) || value === "" || USUAL_FILTER.test(value)) return [];
  return [
    [key, ""],
    [`${section}.required`, "false"],
  ];
}

/** Tells whether hardening would switch off a filter without which git cannot tell if a file has changed. */
function needsFilter(ownSettings: GitSetting[]): boolean {
  return ownSettings.flatMap(listOverrides).some(([key]) => /\.(clean|process)$/.test(key));
}

/** Tells whether the settings name diff drivers, which only flags can switch off. */
function hasDiffDrivers(ownSettings: GitSetting[]): boolean {
  return ownSettings.some(([key]) => /^diff\.(external|.*\.(command|textconv))$/s.test(key));
}

/** Tells whether every setting can be overridden. One whose name did not survive decoding cannot. */
function canOverride(ownSettings: GitSetting[]): boolean {
  return !ownSettings.some(([key]) => /[\0\uFFFD]/.test(key));
}
