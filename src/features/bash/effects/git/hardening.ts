import type { Hardening, Word } from "../command.ts";
import type { Setting } from "./settings.ts";
import type { Inquiry, Shown } from "./shown.ts";

const ALWAYS: Setting[] = [
  ["core.fsmonitor", "false"],
  ["core.hooksPath", "/dev/null"],
  ["log.showSignature", "false"],
  ["log.diffMerges", "separate"],
  ["gpg.program", "false"],
  ["gpg.x509.program", "false"],
  ["gpg.ssh.program", "false"],
  ["diff.submodule", "short"],
  ["diff.ignoreSubmodules", "dirty"],
  ["status.submoduleSummary", "false"],
  ["submodule.recurse", "false"],
  ["stash.showPatch", "false"],
  ["grep.fallbackToNoIndex", "false"],
];

const VARIABLES = {
  GIT_PAGER: "cat",
  GIT_OPTIONAL_LOCKS: "0",
  GIT_LITERAL_PATHSPECS: "0",
  // A partial clone fetches what it lacks, through whichever program its config names.
  GIT_NO_LAZY_FETCH: "1",
  GIT_ALLOW_PROTOCOL: "none",
};

/** `head` is git's own options and the subcommand. */
export async function harden(
  inquiry: Inquiry,
  head: Word[],
  guards: string[],
  shown: Shown,
  own: Setting[],
): Promise<Hardening> {
  const texts = (words: Word[]): string[] => words.map(({ text }) => text);
  const env = guardVariables(own, inquiry.scene.env);
  const args = [...texts(head), ...guards, ...(shown.before ?? []), ...texts(inquiry.args), ...(shown.after ?? [])];
  if (inquiry.depth === 1 || guards.length === 0) return { env, args };
  const hasSubmodules = (await inquiry.tracked())?.some(({ kind }) => kind === "submodule") ?? true;
  return { env, args, needsArgs: hasSubmodules || hasDiffDrivers(own) || shown.after !== undefined };
}

/** The variables that overrule each of the repository's own settings which names a program. */
function guardVariables(own: Setting[], env: Record<string, string>): Record<string, string> {
  const overrides = [...new Map([...ALWAYS, ...own.flatMap(overrule)])];
  const first = Number(env.GIT_CONFIG_COUNT) || 0;
  const numbered = overrides.flatMap(([key, value], index) => [
    [`GIT_CONFIG_KEY_${first + index}`, key],
    [`GIT_CONFIG_VALUE_${first + index}`, value],
  ]);
  return { ...VARIABLES, ...Object.fromEntries(numbered), GIT_CONFIG_COUNT: String(first + overrides.length) };
}

function overrule([key]: Setting): Setting[] {
  // Git LFS runs the extensions that a repository names.
  const section = key.startsWith("lfs.extension.") ? "filter.lfs" : key.slice(0, key.lastIndexOf("."));
  if (section.startsWith("hook.")) return [[`${section}.enabled`, "false"]];
  if (!section.startsWith("filter.")) return [];
  const programs = ["clean", "smudge", "process"].map((name): Setting => [`${section}.${name}`, ""]);
  return [...programs, [`${section}.required`, "false"]];
}

/** Whether only flags can switch off what these settings name. */
function hasDiffDrivers(own: Setting[]): boolean {
  return own.some(([key]) => /^diff\.(external|.*\.(command|textconv))$/s.test(key));
}

/** A name that did not survive decoding could not be overruled. */
export function canOverrule(own: Setting[]): boolean {
  return !own.some(([key]) => /[\0\uFFFD]/.test(key));
}
