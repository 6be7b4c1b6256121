// Decides what to remember of an approval and what a grant covers, and words effects and grants for people.
import { join, relative } from "node:path";
import type { Effect, ExecEffect, Grant } from "../core/effect.ts";
import { displayPath, isWithin } from "../core/paths.ts";
import { getCommandWords, getProgramName } from "./commands.ts";
import type { Rules } from "./rules.ts";

const names = (list: string): Set<string> => new Set(list.split(/\s+/));

/** The first operand of these programs says what they do. */
const WITH_SUBCOMMANDS = names(`git npm pnpm yarn bun deno cargo go dotnet swift zig mix make just gradle gradlew mvn
  pip pip3 uv poetry bundle composer docker podman kubectl helm terraform gh ruff biome rake`);

/** These programs do one job, whatever their arguments. */
const SINGLE_PURPOSE = names(`pytest jest vitest mocha rspec phpunit tsc eslint prettier mypy pyright black flake8
  pylint rubocop gofmt rustfmt shellcheck ctest mkdir touch`);

/** These subcommands lead to a further name, which says what they do. */
const GROUPS =
  /^((npm|pnpm|yarn|bun) run|deno task|go mod|uv pip|git (stash|worktree)|(docker|podman) compose|gh \w+)$/;

/** These subcommands run whatever follows, or destroy work. */
const OPEN_ENDED = names(`run exec x dlx eval tool shell api config alias submodule bisect rebase filter-branch
  push reset clean checkout restore rm drop clear delete destroy prune publish apply`);

const INTERPRETER = /^((ba|da|z|k|a|fi)?sh|python[\d.]*|node|bun|deno|ruby|perl|php|lua|psql|mysql|sqlite3)$/;
const NAME = /^[a-z][\w:.-]*$/i;

export function startsWith(argv: string[], words: string[]): boolean {
  return words.length > 0 && words.every((word, index) => argv[index] === word);
}

/** What is remembered of a file in a worktree is remembered of the one that it stands for. */
export function mapToOriginalTree(effect: Effect, { root, original }: Rules): Effect {
  if (!original || !("path" in effect) || !isWithin(root, effect.path)) return effect;
  return { ...effect, path: join(original, relative(root, effect.path)) };
}

/** Gives a sensible rule to remember after approving this effect, if there is one. */
export function toGrant(effect: Effect): Grant | undefined {
  if (effect.kind === "consent") return undefined;
  if (effect.kind === "network") return { kind: "network", host: effect.host };
  if (effect.kind === "external") return { kind: "external", name: effect.name };
  if (effect.kind !== "exec") return effect.unchecked ? undefined : { kind: effect.kind, path: effect.path };
  const words = getCommandWords(effect);
  const length = taskLength(effect.argv);
  const settings = words.length - effect.argv.length;
  if (length > 0) return { kind: "command", words: words.slice(0, settings + length), exact: false };
  return effect.rest || takesProgramFromInput(effect) ? undefined : { kind: "command", words, exact: true };
}

/** Says how many leading words name one task, or 0 if any prefix would grant too much. */
function taskLength([program = "", first = "", second = ""]: string[]): number {
  const name = getProgramName(program);
  if (SINGLE_PURPOSE.has(name)) return 1;
  if (/^(npx|bunx)$/.test(name)) return SINGLE_PURPOSE.has(first) ? 2 : 0;
  if (/^(python[\d.]* -m|(uv|poetry) run|(bundle|pnpm) exec)$/.test(`${name} ${first}`)) {
    return SINGLE_PURPOSE.has(second) || second === "unittest" ? 3 : 0;
  }
  if (!WITH_SUBCOMMANDS.has(name) || !NAME.test(first)) return 0;
  if (GROUPS.test(`${name} ${first}`) && first !== "api") return NAME.test(second) && !OPEN_ENDED.has(second) ? 3 : 0;
  return OPEN_ENDED.has(first) ? 0 : 2;
}

/** The same words would run any other program next time. */
function takesProgramFromInput({ argv, spellings }: ExecEffect): boolean {
  if (spellings?.some((spelling) => spelling.includes(null))) return true;
  const start = argv.findIndex((word) => INTERPRETER.test(getProgramName(word)));
  if (start < 0) return false;
  const args = argv.slice(start + 1);
  return args.every((word) => word.startsWith("-")) || args.some((word) => /^(-s?$|\/dev\/)/.test(word));
}

export function isGranted(effect: Effect, grant: Grant): boolean {
  if (grant.kind === "edits") return false;
  if (grant.kind === "network" || grant.kind === "external") return Bun.deepEquals(toGrant(effect), grant);
  if (grant.kind !== "command") return effect.kind === grant.kind && effect.path === grant.path;
  if (effect.kind !== "exec") return false;
  const words = getCommandWords(effect);
  return startsWith(words, grant.words) && (!grant.exact || (words.length === grant.words.length && !effect.rest));
}

/** Says whether approving one effect, earlier in the same call, answered for this one too. */
export function isCoveredBy(effect: Effect, approved: Effect): boolean {
  if (effect.kind === "exec") return approved.kind === "exec" && isSameCommand(effect, approved);
  if (effect.kind === "network") return approved.kind === "network" && approved.host === effect.host;
  if (effect.kind === "external" || effect.kind === "consent") return false;
  if (approved.kind !== effect.kind || approved.path !== effect.path) return false;
  if (effect.unchecked && !approved.unchecked) return false;
  return !(approved.kind === "read" && approved.namesOnly) || (effect.kind === "read" && effect.namesOnly === true);
}

function isSameCommand(exec: ExecEffect, approved: ExecEffect): boolean {
  const variables = (command: ExecEffect): string[] =>
    (command.altered ?? []).map((setting) => setting.replace(/=.*/s, ""));
  if (approved.readOnly || !variables(exec).every((name) => variables(approved).includes(name))) return false;
  if (approved.argv.length === 0) return exec.argv.length === 0 && exec.text === approved.text;
  if (!startsWith(exec.argv, approved.argv)) return false;
  return approved.rest !== undefined || (exec.argv.length === approved.argv.length && !exec.rest);
}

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
