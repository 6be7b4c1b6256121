import { isAbsolute, join, posix, relative, sep } from "node:path";
import type { Effect, Place } from "../../../../core/effect.ts";
import { isWithin } from "../../../../core/paths.ts";
import { isConcealed } from "../../../../policy/paths.ts";
import { wildcard } from "../../../../policy/patterns.ts";
import type { Rules } from "../../../../policy/rules.ts";
import { type Command, isLater, listOf, literal, type Word } from "../command.ts";
import type { Arguments } from "../flags.ts";
import { homeOf, listing, orHere, placeOf, placesOf, read, statusOf } from "../places.ts";
import { holdsNoSecret, readsOfTrees } from "../walk.ts";
import type { Repository, Tracked } from "./repository.ts";
import type { Setting } from "./settings.ts";
import { NAMES_ONLY, PATCH, type Subcommand } from "./subcommands.ts";

/** A git command, with the subcommand as its name and the folder that `-C` leads to as its own. */
export interface Inquiry extends Command {
  cwd: string;
  parsed: Arguments;
  repository?: Repository;
  tracked(): Promise<Tracked[] | undefined>;
}

export interface Shown {
  effects: Effect[];
  /** Arguments to add, which keep secrets that only history holds out of a patch. */
  before?: string[];
  after?: string[];
}

const EXPORTS = /^(whatchanged|format-patch|archive|diff-index|diff-files)$/;
const HISTORY_SECRETS = listOf(`.env .env.local .env.*.local .env.prod .env.production .env.staging .env.dev
  .env.development .env.test .envrc *.pem *.key *.p12 *.pfx *.tfstate id_rsa id_dsa id_ecdsa id_ed25519 .netrc
  .pypirc .pgpass .git-credentials credentials.json secrets.json secrets.yaml secrets.yml secrets.toml`);

/** What the command could show of secret files, denied ones and those outside the workspace. */
export async function shownBy(inquiry: Inquiry, subcommand: Subcommand | undefined): Promise<Shown> {
  const { name, parsed } = inquiry;
  const isStashPatch = name === "stash" && parsed.operands[0]?.text === "show" && !parsed.listed;
  if (EXPORTS.test(name) || isStashPatch) return { effects: (await filesShown(inquiry)).effects };
  const shows = subcommand?.shows;
  if (!shows) return { effects: [] };
  // A flag that is not understood may ask for a patch.
  const isPatch =
    shows === "always" || parsed.has(PATCH) || !parsed.listed || (shows === "unless" && !parsed.has(NAMES_ONLY));
  // A blob is printed whatever the flags, and `-S` tells what a file holds by whether it names it.
  const looksInside =
    isPatch || parsed.has("-S -G") || parsed.operands.some(({ text }) => /:|^[0-9a-f]{4}/i.test(text));
  const named = looksInside || name === "diff" ? await namedFiles(inquiry) : [];
  const effects = named.map(looksInside ? read : listing);
  if (!isPatch || /^(blame|annotate|cat-file)$/.test(name)) return { effects };
  const shown = await filesShown(inquiry, named.length > 0);
  return { ...shown, effects: [...effects, ...shown.effects] };
}

/** Files that the repository's own settings, or the user's, lead the command to. */
export async function settingsShown({ name, parsed, repository, scene }: Inquiry, own: Setting[]): Promise<Effect[]> {
  const located = (key: string, from?: string): Promise<Place>[] =>
    own.filter(([each]) => each === key).map(([, value]) => scene.workspace.locate(value, from));
  const places = located("core.worktree", repository?.gitFolder);
  if (name === "blame") places.push(...located("blame.ignorerevsfile", repository?.top));
  if (name === "config") places.push(...located("include.path"));
  const isDump = name === "config" && parsed.has("-l --list --get-regexp") && !parsed.has("--local -f --file");
  if (isDump) places.push(scene.workspace.locate(join(homeOf(scene), ".gitconfig")));
  return (await Promise.all(places)).map(read);
}

/** The files that operands name, as `.env`, `HEAD:.env`, `-L1,2:.env` or a blob's id do. */
async function namedFiles(inquiry: Inquiry): Promise<Place[]> {
  const { parsed, repository, scene } = inquiry;
  const top = repository?.top ?? inquiry.cwd;
  const ranges = inquiry.name === "log" ? parsed.values("-L") : [];
  const operands = targetsOf(inquiry).filter(({ known, text }) => known && !/^:[!^(]/.test(text));
  const places = await placesOf(operands, inquiry);
  for (const word of [...operands, ...ranges].filter(({ text }) => text.includes(":"))) {
    // A revision may hold colons too, so whatever follows any of them may be the path.
    for (const { index } of word.text.matchAll(/:/g)) {
      const path = word.text.slice(index + 1);
      const from = /^\.\.?\//.test(path) || ranges.includes(word) ? inquiry.cwd : top;
      places.push({ path: join(from, path) });
    }
  }
  const ids = operands.flatMap(({ text }) => text.toLowerCase().match(/^[0-9a-f]{4,}(?=$|\^)/) ?? []);
  for (const { id, name } of (ids.length > 0 && (await inquiry.tracked())) || []) {
    if (ids.some((start) => id.startsWith(start))) places.push({ path: join(top, name) });
  }
  return places.filter((place) => isConcealed(place, scene.rules) || !isWithin(scene.rules.root, place.path));
}

function targetsOf({ name, parsed }: Inquiry): Word[] {
  return parsed.operands.slice(name === "grep" && !parsed.has("-e -f") ? 1 : 0);
}

/** Reads of the secret and denied files that a patch or a search could show. */
async function filesShown(inquiry: Inquiry, namesSecret = false): Promise<Shown> {
  const { name, parsed, repository, scene } = inquiry;
  if (inquiry.args.some(isLater)) return { effects: [] };
  const { revisions, pathspecs } = await sortOperands(inquiry);
  const tops = await placesOf(targetsOf(inquiry), inquiry);
  const leavesIndex = parsed.has("--no-index --untracked") || !repository;
  if (leavesIndex || (name === "diff" && tops.some(({ path }) => !isWithin(repository.top, path)))) {
    const trees = name === "grep" ? await placesOf(orHere(pathspecs.map(literal)), inquiry) : tops;
    return { effects: await readsOfTrees(trees, scene) };
  }
  const isBlobs = revisions.length > 0 && revisions.every((text) => /^[^{]*:(?!\/)/.test(text));
  if ((name === "show" && isBlobs) || parsed.has("-L")) return { effects: [] };

  const tracked = await inquiry.tracked();
  if (!tracked) return { effects: [{ ...read({ path: repository.top }), unchecked: true }] };
  const prefix = relative(repository.top, inquiry.cwd).replaceAll(sep, "/");
  const chosen = name === "grep" && pathspecs.length === 0 ? ["."] : pathspecs;
  // In `HEAD:folder`, pathspecs begin at that folder.
  const isChosen = chooser(revisions.some((text) => text.includes(":")) ? [] : chosen, prefix, repository.top);
  const isWorkTreeDiff = name === "diff" && revisions.length === 0 && !parsed.has("--cached --staged");
  const effects: Effect[] = [];
  for (const file of tracked) {
    const place = { path: join(repository.top, file.name) };
    if (!isConcealed(place, scene.rules) || !isChosen(file.name) || (await holdsNoSecret(place, scene))) continue;
    if (!isWorkTreeDiff || (await isModified(file, place, inquiry))) effects.push(read(place));
  }
  const readsHistory = !isWorkTreeDiff && (name !== "grep" || revisions.length > 0);
  if (!readsHistory || !(await takesPathspecs(inquiry, revisions, pathspecs))) return { effects };
  return { effects, ...screen(inquiry, pathspecs, namesSecret || effects.length > 0) };
}

/** Whether more pathspecs can be added, and could leave anything out. */
async function takesPathspecs(inquiry: Inquiry, revisions: string[], pathspecs: string[]): Promise<boolean> {
  const { name, parsed, scene } = inquiry;
  if (!/^(log|show|diff|grep)$/.test(name) || parsed.has("--follow")) return false;
  if (name === "diff" && revisions.some((text) => /^[^{]*:/.test(text))) return false;
  const places = await placesOf(pathspecs.map(literal), inquiry);
  const statuses = await Promise.all(places.map(({ path }) => statusOf(path, scene)));
  return pathspecs.length === 0 || statuses.some((status) => status?.kind !== "file");
}

/** Pathspecs that leave out what was secret or denied in some commit, and is not in the index to be noticed. */
function screen(inquiry: Inquiry, pathspecs: string[], isAsked: boolean): Omit<Shown, "effects"> {
  const { name, scene } = inquiry;
  const secrets = isAsked || scene.rules.autoApprove ? [] : HISTORY_SECRETS.map((pattern) => `**/${pattern}`);
  const hidden = [...secrets, ...deniedGlobs(scene.rules)].map((glob) => `:(top,exclude,glob,icase)${glob}`);
  if (hidden.length === 0) return {};
  if (pathspecs.length > 0) return { after: hidden };
  const dashes = inquiry.parsed.beforeDashes === undefined ? ["--"] : [];
  // Without these, any pathspec drops the commits that it does not match.
  const before = name === "log" || name === "show" ? ["--full-history", "--sparse"] : [];
  return { before, after: [...dashes, name === "grep" ? "." : ":/", ...hidden] };
}

function deniedGlobs({ permissions, root }: Rules): string[] {
  return permissions.denied_paths.flatMap((entry) => {
    const pattern = entry.trim().replace(/\/+$/, "");
    const body = (pattern.startsWith(`${root}/`) ? pattern.slice(root.length) : pattern).replace(/^\.?\//, "");
    if (/^(~|\.\.|\.?$)|\/\.\.(\/|$)/.test(body)) return [];
    const glob = pattern.includes("/") ? body : `**/${body}`;
    return [glob, `${glob}/**`];
  });
}

async function sortOperands(inquiry: Inquiry): Promise<{ revisions: string[]; pathspecs: string[] }> {
  const { parsed, scene } = inquiry;
  const words = targetsOf(inquiry);
  const texts = words.map(({ text }) => text);
  let count = parsed.beforeDashes === undefined ? 0 : parsed.beforeDashes - (parsed.operands.length - words.length);
  for (const word of parsed.beforeDashes === undefined ? words : []) {
    const place = await placeOf(word, inquiry);
    if (/^:[!^(]|^[^:{]*[*?[]/.test(word.text) || (place && (await statusOf(place.path, scene)))) break;
    count++;
  }
  return { revisions: texts.slice(0, Math.max(count, 0)), pathspecs: texts.slice(Math.max(count, 0)) };
}

/** Whether the pathspecs may choose a tracked file. Magic that is not understood chooses everything. */
export function chooser(pathspecs: string[], prefix: string, top: string): (name: string) => boolean {
  const EXCLUDE = /^:([!^]|\(exclude\))/;
  const testOf = (pathspec: string): ((name: string) => boolean) => {
    const route = isAbsolute(pathspec) ? relative(top, pathspec) : posix.join(prefix, pathspec);
    const path = posix.normalize(route).replace(/\/$/, "");
    const matches = wildcard(path);
    return (name) => path === "." || name === path || name.startsWith(`${path}/`) || matches(name);
  };
  const excluded = pathspecs.filter((text) => EXCLUDE.test(text)).map((text) => testOf(text.replace(EXCLUDE, "")));
  const wanted = pathspecs.filter((text) => !EXCLUDE.test(text));
  const included = wanted.some((text) => /^:|\[:/.test(text)) ? [] : wanted.map(testOf);
  return (name) =>
    (included.length === 0 || included.some((test) => test(name))) && !excluded.some((test) => test(name));
}

const MAX_COMPARED_SIZE = 1024 * 1024;

async function isModified({ id }: Tracked, place: Place, { scene }: Inquiry): Promise<boolean> {
  const status = await statusOf(place.path, scene);
  if (status?.kind !== "file" || status.size > MAX_COMPARED_SIZE) return true;
  const bytes = await scene.workspace.files.read(place.path);
  const hasher = new Bun.CryptoHasher(id.length === 40 ? "sha1" : "sha256");
  return hasher.update(`blob ${bytes.length}\0`).update(bytes).digest("hex") !== id;
}
