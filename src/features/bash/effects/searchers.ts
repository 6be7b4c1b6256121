import { relative, sep } from "node:path";
import { isConcealed, isProtected } from "../../../policy/paths.ts";
import { wildcard } from "../../../policy/patterns.ts";
import { asInner, byName, type Command, type Conduct, type Feed, feedOf, isLater, type Word } from "./command.ts";
import { type Arguments, parseArguments } from "./flags.ts";
import { ignoreFiles, ruleOf } from "./ignores.ts";
import { listedNames } from "./names.ts";
import { flagEffects, listing, orHere, placesOf, reads, settingsText } from "./places.ts";
import { type Met, readsOfTrees, type Sweep } from "./walk.ts";
import { judgeFed } from "./xargs.ts";

const GREP_FLAGS = `-EFGPiwxzsvbnHhoqaIrRLlcTZU -# -emABCdD= -f< --extended-regexp --fixed-strings --perl-regexp
  --ignore-case --word-regexp --line-regexp --invert-match --no-messages --line-number --with-filename --no-filename
  --only-matching --quiet --silent --text --recursive --dereference-recursive --files-with-matches --files-without-match
  --count --null --null-data --byte-offset --line-buffered --color --colour --no-group-separator --regexp= --max-count=
  --after-context= --before-context= --context= --include= --exclude= --exclude-dir= --binary-files= --directories=
  --group-separator= --file< --exclude-from<`;

const RG_FLAGS = `-sFivxUPSawL.ubnN0opqHIcl -emEjgdtTABCMr= -f< --case-sensitive --crlf --fixed-strings --ignore-case
  --invert-match --line-regexp --multiline --multiline-dotall --pcre2 --smart-case --text --word-regexp --binary --follow
  --hidden --no-ignore --no-ignore-vcs --unrestricted --byte-offset --column --heading --no-heading --line-number
  --no-line-number --max-columns-preview --null --only-matching --passthru --pretty --quiet --trim --vimgrep --count
  --with-filename --no-filename --count-matches --files-with-matches --files-without-match --json --no-messages --stats
  --files --no-config --type-list --sort-files --regexp= --max-count= --encoding= --threads= --glob= --iglob= --max-depth=
  --max-filesize= --type= --type-not= --after-context= --before-context= --context= --color= --colors= --max-columns=
  --replace= --sort= --sortr= --file<`;

const FD_FLAGS = `-HIsigFapu01 -dEteSc= --hidden --no-ignore --unrestricted --case-sensitive --ignore-case --glob
  --fixed-strings --absolute-path --full-path --print0 --max-depth= --min-depth= --exclude= --type= --extension= --size=
  --color= --max-results= --changed-within= --changed-before=`;

/** What some of ripgrep's types can match. Any other type is taken to match every file. */
const TYPES = byName({
  "ts typescript": /\.[cm]?tsx?$/,
  js: /\.([cm]?jsx?|vue)$/,
  "py python": /\.pyi?$/,
  rust: /\.rs$/,
  go: /\.go$/,
  java: /\.(java|jspx?|properties)$/,
  "c cpp": /\.([ch](pp|xx|c|h)?(\.in)?|cats|inl)$/i,
  "md markdown": /\.(markdown|md|mdown|mdwn|mdx|mkdn?)$/,
  html: /\.(html?|ejs)$/,
  css: /\.s?css$/,
  yaml: /\.ya?ml$/,
  json: /\.(json|sarif)$|^composer\.lock$/,
});

const LISTS_FILES = "-l -L --files-with-matches --files-without-match";
const PICKS_LINES = /^-[EFGPiwxve]$/;

function patternAndPaths(parsed: Arguments): { isSound: boolean; paths: Word[] } {
  if (parsed.has("-e --regexp -f --file --files --type-list"))
    return { isSound: parsed.listed, paths: parsed.operands };
  return { isSound: parsed.listed && parsed.operands[0]?.open !== "unseen", paths: parsed.operands.slice(1) };
}

function found(paths: Word[], command: Command, sweep: Sweep): Promise<Feed | undefined> {
  return listedNames(orHere(paths), command, {
    follow: sweep.follow,
    bare: paths.length === 0,
    async choose(met) {
      const takes = met.depth === 0 || (met.kind !== "link" && (await sweep.takes?.(met)) !== false);
      return { prints: takes && met.kind !== "folder", enters: takes };
    },
  });
}

async function picked(parsed: Arguments, command: Command): Promise<Feed | undefined> {
  const isFilter = parsed.flags.every(({ name }) => PICKS_LINES.test(name));
  const feed = isFilter ? await command.input?.() : undefined;
  return feed?.kind === "names" ? feed : undefined;
}

export async function grep(command: Command): Promise<Conduct> {
  const parsed = parseArguments(command.args, GREP_FLAGS);
  const { isSound, paths } = patternAndPaths(parsed);
  const recurses = parsed.has("-r -R --recursive --dereference-recursive -d --directories") || command.name === "rgrep";
  const sweep = { follow: parsed.has("-R --dereference-recursive"), takes: grepTakes(parsed) };
  const effects = await flagEffects(parsed, command);
  if (!recurses) effects.push(...(await reads(paths, command)));
  // A word that is not known yet may narrow the search.
  else if (!command.args.some(isLater))
    effects.push(...(await readsOfTrees(await placesOf(orHere(paths), command), command.scene, sweep)));
  const prints = async (): Promise<Feed | undefined> => {
    if (paths.length === 0 && !recurses) return picked(parsed, command);
    if (!parsed.has(LISTS_FILES)) return undefined;
    const takes = async (met: Met): Promise<boolean> => sweep.takes(met) && (await mayMatch(met, parsed, command));
    return found(paths, command, { ...sweep, takes });
  };
  return { readOnly: isSound, takes: "files", effects, prints };
}

/** A plain word is looked for in protected files, so that `grep -rl old . | xargs sed -i` asks only if one holds it. */
async function mayMatch({ place, kind }: Met, parsed: Arguments, { scene }: Command): Promise<boolean> {
  if (kind !== "file" || !isProtected(place, scene.rules) || isConcealed(place, scene.rules)) return true;
  const word = parsed.operands[0]?.text ?? "";
  if (!/^[\w -]+$/.test(word) || parsed.has("-e -f -v -L --regexp --file --invert-match --files-without-match"))
    return true;
  return (await settingsText(place.path, scene))?.toLowerCase().includes(word.toLowerCase()) ?? true;
}

/** The last matching `--include` or `--exclude` decides. If none matches, the first one's kind does. */
function grepTakes(parsed: Arguments): (met: Met) => boolean {
  const filters = parsed.flags
    .filter(({ name }) => name === "--include" || name === "--exclude")
    .map(({ name, value }) => ({ includes: name === "--include", matches: wildcard(value?.text ?? "") }));
  const skipped = parsed.values("--exclude-dir").map(({ text }) => wildcard(text.replace(/\/+$/, "")));
  if (parsed.has("--exclude-from") || parsed.values("--include").some(({ text }) => text.includes("[:")))
    return () => true;
  return ({ name, kind }) => {
    if (kind === "folder") return !skipped.some((matches) => matches(name));
    return filters.findLast(({ matches }) => matches(name))?.includes ?? !filters[0]?.includes;
  };
}

export async function ripgrep(command: Command): Promise<Conduct> {
  const parsed = parseArguments(command.args, RG_FLAGS);
  const { isSound, paths } = patternAndPaths(parsed);
  const effects = await flagEffects(parsed, command);
  const conduct: Conduct = { readOnly: isSound, takes: "files", effects };
  const sweep = { follow: parsed.has("-L --follow"), takes: ripgrepTakes(parsed, command) };
  const tops = await placesOf(orHere(paths), command);
  const isPending = command.args.some(isLater);
  const prints = (): Promise<Feed | undefined> => found(paths, command, sweep);
  if (parsed.has("--files --type-list") && !sweep.follow) return { ...conduct, effects: tops.map(listing), prints };

  const feed = paths.length === 0 || isPending ? await feedOf(command) : undefined;
  // It searches the working folder only if nothing is piped into it.
  if (feed && feed.kind !== "pipe" && paths.length === 0) return { ...conduct, prints: () => picked(parsed, command) };
  if (isPending || feed?.kind === "pipe") return conduct;
  effects.push(...(await readsOfTrees(tops, command.scene, sweep)));
  const listsFiles = parsed.has("-l --files-with-matches --files-without-match") && !parsed.has("--json");
  return listsFiles ? { ...conduct, prints } : conduct;
}

/** In ripgrep's own order: globs, ignore files, types, and last whether the name is hidden. */
function ripgrepTakes(parsed: Arguments, { scene, cwd = "/" }: Command): Sweep["takes"] {
  const hasSettings = Boolean(scene.env.RIPGREP_CONFIG_PATH) && !parsed.has("--no-config");
  if (hasSettings || !parsed.listed || parsed.has("--iglob")) return undefined;
  const freedom = parsed.flags.filter(({ name }) => name === "-u" || name === "--unrestricted").length;
  const showsHidden = freedom > 1 || parsed.has("-. --hidden");
  const files = [".rgignore", ".ignore", ...(parsed.has("--no-ignore-vcs") ? [] : [".gitignore"])];
  const isIgnored = ignoreFiles(freedom > 0 || parsed.has("--no-ignore") ? [] : files, scene);
  const globs = parsed.values("-g --glob").map(({ text }) => ruleOf(text));
  const types = parsed.values("-t --type").map(({ text }) => TYPES.get(text) ?? /^/);
  const deepest = Number(parsed.values("-d --max-depth").at(-1)?.text);

  return async ({ place, name, kind, depth }) => {
    const isFolder = kind === "folder";
    const path = place.alias ?? place.path;
    if (depth > deepest) return false;
    const route = globs.length > 0 ? relative(cwd, path).replaceAll(sep, "/") : "";
    const glob = globs.findLast(({ matches }) => matches(route.replace(/^(\.\.\/)+/, ""), isFolder));
    if (glob) return !glob.negated;
    if (!isFolder && globs.some(({ negated }) => !negated)) return false;
    const ignored = await isIgnored(path, isFolder);
    if (ignored) return false;
    if (!isFolder && types.length > 0) return types.some((type) => type.test(name));
    return ignored === false || showsHidden || !name.startsWith(".");
  };
}

export async function fd(command: Command): Promise<Conduct> {
  const start = command.args.findIndex(({ text }) => /^(-[a-zA-Z]*[xX]|--exec|--exec-batch)$/.test(text));
  const parsed = parseArguments(start < 0 ? command.args : command.args.slice(0, start), FD_FLAGS);
  const effects = (await placesOf(orHere(parsed.operands.slice(1)), command)).map(listing);
  if (start < 0) return { readOnly: parsed.listed, effects };
  const context = { ...command, starter: "program" as const, input: undefined };
  const started = await judgeFed(command.args.slice(start + 1), undefined, [], context);
  return { readOnly: false, effects: [...effects, ...asInner(started.effects)] };
}
