import type { Hardening, Word } from "../command.ts";
import type { Setting } from "./settings.ts";
import type { Inquiry, Shown } from "./shown.ts";

export const NO_SUBMODULES = "--ignore-submodules=dirty";

const ALWAYS: Setting[] = [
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

const VARIABLES = {
  GIT_PAGER: "cat",
  GIT_OPTIONAL_LOCKS: "0",
  GIT_LITERAL_PATHSPECS: "0",
  // A partial clone fetches what it lacks, through whichever program its config names.
  GIT_NO_LAZY_FETCH: "1",
  GIT_ALLOW_PROTOCOL: "none",
};

/** What Git LFS and git-crypt put in a repository's settings. These run an installed program, and none of its own. */
const USUAL_FILTER =
  /^(git-lfs (filter-process|(clean|smudge) -- %f)( --skip)?|("git-crypt"|git-crypt) (clean|smudge))$/;

/** `head` is git's own options and the subcommand. */
export function harden(inquiry: Inquiry, head: Word[], guards: string[], shown: Shown, own: Setting[]): Hardening {
  const env = guardVariables(own, inquiry.scene.env);
  const needsArgs =
    guards.includes(NO_SUBMODULES) || (guards.length > 0 && hasDiffDrivers(own)) || shown.after !== undefined;
  return { env, args: argumentsOf(inquiry, head, guards, shown), spared: shown.spared, needsArgs };
}

/** For git that runs on an approval: it obeys the repository, and still leaves out what must not be shown. */
export function screenOnly(inquiry: Inquiry, head: Word[], shown: Shown): Hardening | undefined {
  if (!shown.after) return undefined;
  const args = argumentsOf(inquiry, head, [], shown);
  return { env: { GIT_LITERAL_PATHSPECS: "0" }, args, spared: shown.spared, needsArgs: true, onlyScreens: true };
}

function argumentsOf({ args }: Inquiry, head: Word[], guards: string[], { before = [], after = [] }: Shown): string[] {
  const texts = (words: Word[]): string[] => words.map(({ text }) => text);
  return [...texts(head), ...guards, ...before, ...texts(args), ...after];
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

function overrule([key, value]: Setting): Setting[] {
  const section = key.slice(0, key.lastIndexOf("."));
  if (section.startsWith("hook.")) return [[`${section}.enabled`, "false"]];
  // Git LFS runs the extensions that a repository names.
  if (key.startsWith("lfs.extension."))
    return ["clean", "smudge", "process"].flatMap((name) => overrule([`filter.lfs.${name}`, key]));
  if (!/^filter\..*\.(clean|smudge|process)$/s.test(key) || value === "" || USUAL_FILTER.test(value)) return [];
  return [
    [key, ""],
    [`${section}.required`, "false"],
  ];
}

/** Whether a filter is overruled without which git cannot tell if a file has changed. */
export function needsFilter(own: Setting[]): boolean {
  return own.flatMap(overrule).some(([key]) => /\.(clean|process)$/.test(key));
}

/** Whether only flags can switch off what these settings name. */
function hasDiffDrivers(own: Setting[]): boolean {
  return own.some(([key]) => /^diff\.(external|.*\.(command|textconv))$/s.test(key));
}

/** A name that did not survive decoding could not be overruled. */
export function canOverrule(own: Setting[]): boolean {
  return !own.some(([key]) => /[\0\uFFFD]/.test(key));
}
