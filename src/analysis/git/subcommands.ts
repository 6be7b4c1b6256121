// The table of git's read-only subcommands, and the reading of their operands as revisions and pathspecs.
import { isAbsolute, posix, relative } from "node:path";
import { compileWildcard } from "../../policy/patterns.ts";
import { indexByName, type ShellCommand, type Word } from "../command.ts";
import type { ParsedArgs } from "../flags.ts";
import { resolvePlace, tryGetStatus } from "../places.ts";
import type { GitIndexEntry, GitRepository } from "./repository.ts";

export interface GitSubcommand {
  /** With these flags the subcommand only reads. They are in the notation of flags.ts. */
  flags: string;
  /** The subcommand shows what files hold `always`, `unless` asked for names alone, or `if` asked for a patch. */
  shows?: "always" | "unless" | "if";
  /** The subcommand only reads if its operands, joined by blanks, match this, or if it has one of the `lists` flags. */
  operands?: RegExp;
  lists?: string;
  /** These flags switch off the programs which a repository may name. */
  guardFlags?: string[];
}

/** This is a git command, with the subcommand as its name and the folder that `-C` leads to as its working folder. */
export interface GitCommand extends ShellCommand {
  cwd: string;
  parsed: ParsedArgs;
  repository?: GitRepository;
  tracked(): Promise<GitIndexEntry[] | undefined>;
}

export const PATCH_FLAGS =
  "-p -u -U -c -m -W -L --patch --unified --cc --word-diff --color-words --function-context --check";
export const NAMES_ONLY_FLAGS = `-s --no-patch --quiet --stat --shortstat --numstat --dirstat --summary --compact-summary --raw
  --name-only --name-status`;

const DIFF = `-pusbwzRaW -UMCB? -SG= --patch --no-patch --unified --stat --shortstat --numstat --dirstat --summary --raw
  --compact-summary --name-only --name-status --color --no-color --word-diff --color-words --color-moved --check --quiet
  --function-context --ignore-all-space --ignore-space-change --ignore-blank-lines --ignore-space-at-eol --exit-code
  --ignore-cr-at-eol --find-renames --find-copies --no-renames --minimal --patience --histogram --abbrev --full-index
  --no-prefix --relative --no-ext-diff --no-textconv --text --diff-filter= --pickaxe-regex --output>`;

const HISTORY = `-# -n= -iEFPg --max-count= --skip= --since= --until= --after= --before= --author= --committer= --grep=
  --all --branches --tags --remotes --not --merges --no-merges --first-parent --reverse --topo-order --date-order
  --ancestry-path --left-right --cherry-pick --all-match --invert-grep --regexp-ignore-case --extended-regexp --no-walk
  --full-history --simplify-by-decoration --oneline --pretty --format --date= --relative-date --abbrev-commit --graph
  --decorate --no-decorate --parents --source --no-notes --no-show-signature --walk-reflogs`;

const REFS = "--contains --no-contains --merged --no-merged --points-at= --sort= --format= --color --no-color --column";
const NO_DRIVERS = ["--no-ext-diff", "--no-textconv"];
const NONE = /^$/;

export const GIT_SUBCOMMANDS: Map<string, GitSubcommand> = indexByName<GitSubcommand>({
  status: {
    flags: "-sbz -u? --short --branch --porcelain --long --untracked-files --ignored --show-stash --no-renames",
  },
  diff: {
    flags: `${DIFF} --cached --staged --merge-base --no-index`,
    shows: "unless",
    guardFlags: NO_DRIVERS,
  },
  log: { flags: `${DIFF} ${HISTORY} -cm -L= --cc --follow`, shows: "if", guardFlags: NO_DRIVERS },
  show: { flags: `${DIFF} ${HISTORY} -cm --cc`, shows: "unless", guardFlags: NO_DRIVERS },
  "diff-tree": { flags: `${DIFF} -rt --no-commit-id --root`, shows: "if", guardFlags: NO_DRIVERS },
  grep: {
    flags: `-nilLcwvhHEFPIqoWpz -# -eABCm= -f< --line-number --ignore-case --files-with-matches --name-only --count
      --word-regexp --invert-match --extended-regexp --fixed-strings --perl-regexp --only-matching --heading --break
      --cached --and --or --not --all-match --full-name --color --no-color --show-function --max-depth= --context=`,
    shows: "always",
    guardFlags: ["--no-textconv"],
  },
  "blame annotate": {
    flags: "-blstwfnep -MC? -L= --porcelain --line-porcelain --show-email --date= --since= --abbrev --contents<",
    shows: "always",
    guardFlags: ["--no-textconv"],
  },
  "cat-file": { flags: "-ptse", shows: "always" },
  shortlog: { flags: `${HISTORY.replace("-n=", "-n")} -se --summary --numbered --email` },
  "rev-list": { flags: `${HISTORY} --count --max-parents --objects` },
  reflog: { flags: HISTORY, operands: /^(show\b.*|HEAD|)$/ },
  "rev-parse": {
    flags: `-q --abbrev-ref --short --verify --quiet --show-toplevel --show-prefix --show-cdup --git-dir --git-common-dir
      --absolute-git-dir --is-inside-work-tree --is-bare-repository --is-shallow-repository --symbolic-full-name`,
  },
  "ls-files": {
    flags: `-cdmoistuvz -x= --cached --deleted --modified --others --ignored --stage --unmerged --exclude-standard
      --directory --full-name --error-unmatch --eol --exclude=`,
  },
  "ls-tree": { flags: "-rdtlz --name-only --long --full-tree --full-name --abbrev" },
  branch: {
    flags: `-arvl ${REFS} --all --remotes --verbose --list --show-current`,
    operands: NONE,
    lists: "--list --contains --no-contains --merged --no-merged",
  },
  tag: { flags: `-l -n? ${REFS} --list`, operands: NONE, lists: "-l --list --contains --merged" },
  "for-each-ref": { flags: `${REFS} --count=` },
  "show-ref": { flags: "-dqs --head --heads --tags --verify --hash --quiet" },
  describe: { flags: "--tags --always --long --all --abbrev --exact-match --contains --match=" },
  "merge-base": { flags: "-a --all --is-ancestor --fork-point" },
  "name-rev cherry count-objects check-ignore": { flags: "-vHq --name-only --verbose" },
  "symbolic-ref": { flags: "-q --short --quiet", operands: /^\S+$/ },
  remote: { flags: "-v --verbose", operands: /^(get-url \S+|)$/ },
  stash: { flags: "--stat --name-only --name-status --oneline", operands: /^(list|show( \S+)?)$/ },
  worktree: { flags: "-v --porcelain", operands: /^list$/ },
  config: {
    flags: "-lz -f< --list --get --get-all --get-regexp --local --global --show-origin --show-scope --bool --file<",
    operands: /^(list|get \S+|\S+\.\S+)$/,
    lists: "-l --list --get --get-all --get-regexp",
  },
  version: { flags: "" },
});

export function listTargetOperands({ name, parsed }: GitCommand): Word[] {
  return parsed.operands.slice(name === "grep" && !parsed.has("-e -f") ? 1 : 0);
}

export async function classifyOperands(git: GitCommand): Promise<{ revisions: string[]; pathspecs: string[] }> {
  const { parsed, environment } = git;
  const words = listTargetOperands(git);
  const texts = words.map(({ text }) => text);
  let count = parsed.beforeDashes === undefined ? 0 : parsed.beforeDashes - (parsed.operands.length - words.length);
  for (const word of parsed.beforeDashes === undefined ? words : []) {
    const place = await resolvePlace(word, git);
    if (/^:[!^(]|^[^:{]*[*?[]/.test(word.text) || (place && (await tryGetStatus(place.path, environment)))) break;
    count++;
  }
  return { revisions: texts.slice(0, Math.max(count, 0)), pathspecs: texts.slice(Math.max(count, 0)) };
}

/**
 * Builds a test of whether the pathspecs may choose a tracked file. Magic that is not understood chooses everything.
 */
export function createPathspecMatcher(pathspecs: string[], prefix: string, top: string): (name: string) => boolean {
  const EXCLUDE = /^:([!^]|\(exclude\))/;
  const compilePathspec = (pathspec: string): ((name: string) => boolean) => {
    const relativePath = isAbsolute(pathspec) ? relative(top, pathspec) : posix.join(prefix, pathspec);
    const path = posix.normalize(relativePath).replace(/\/$/, "");
    const matches = compileWildcard(path);
    return (name) => path === "." || name === path || name.startsWith(`${path}/`) || matches(name);
  };
  const excluded = pathspecs
    .filter((text) => EXCLUDE.test(text))
    .map((text) => compilePathspec(text.replace(EXCLUDE, "")));
  const wanted = pathspecs.filter((text) => !EXCLUDE.test(text));
  const included = wanted.some((text) => /^:|\[:/.test(text)) ? [] : wanted.map(compilePathspec);
  return (name) =>
    (included.length === 0 || included.some((test) => test(name))) && !excluded.some((test) => test(name));
}

/**
 * Returns the path in `REV:path` or `:path`, from the repository's top. Returns undefined for a revision that names a
 * commit.
 */
export function parseRevisionPath(revision: string, prefix: string): string | undefined {
  const path = revision.match(/^(?!:\/)(?:\{[^}]*\}|[^:{])*:(.*)$/s)?.[1];
  return path === undefined ? undefined : posix.join(/^\.\.?(\/|$)/.test(path) ? prefix : "", path);
}
