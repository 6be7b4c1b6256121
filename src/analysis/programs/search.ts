// Analyzes `grep`, `rg` and `fd`. To know which files a search reads, it follows the search's own filters and ignore
// files.
import { dirname, join, parse } from "node:path";
import { listFoldersDown } from "../../core/paths.ts";
import { isConcealed, isProtected } from "../../policy/paths.ts";
import { compileIgnorePattern, compileWildcard, type PathTest } from "../../policy/patterns.ts";
import {
  type AnalysisEnv,
  type CommandEffects,
  indexByName,
  isLater,
  markInner,
  resolveStdin,
  type ShellCommand,
  type StdinContent,
  type Word,
} from "../command.ts";
import { type ParsedArgs, parseArgs } from "../flags.ts";
import {
  defaultToCwd,
  readSettingsText,
  resolveFlagEffects,
  resolvePlaces,
  resolveReads,
  toListing,
  toSlashPath,
  tryGetStatus,
} from "../places.ts";
import { collectTreeReads, sampleListing, type TreeReadOptions, type WalkEntry } from "../walk.ts";
import { analyzeWithFileNames } from "./wrappers.ts";

interface IgnoreRule {
  matches: PathTest;
  /** The rule's line began with `!`. */
  negated: boolean;
}

interface IgnoreLevel {
  folder: string;
  isRepository: boolean;
  /** These are the rules of each kind of ignore file, in order of rank. */
  files: IgnoreRule[][];
}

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

/** These are the names that some of ripgrep's types can match. Any other type is taken to match every file. */
const RG_TYPES = indexByName({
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

export async function analyzeGrep(command: ShellCommand): Promise<CommandEffects> {
  const parsed = parseArgs(command.args, GREP_FLAGS);
  const { isUnderstood, paths } = findSearchPaths(parsed);
  const recurses = parsed.has("-r -R --recursive --dereference-recursive -d --directories") || command.name === "rgrep";
  const showsBinary = parsed.has("-a --text --binary-files -z --null-data");
  const options = { follow: parsed.has("-R --dereference-recursive"), showsBinary, includes: createGrepFilter(parsed) };
  const effects = await resolveFlagEffects(parsed, command);
  if (!recurses) effects.push(...(await resolveReads(paths, command)));
  // A word that is not known yet may narrow the search.
  else if (!command.args.some(isLater)) {
    const tops = await resolvePlaces(defaultToCwd(paths), command);
    effects.push(...(await collectTreeReads(tops, command.environment, options)));
  }
  const prints = async (): Promise<StdinContent | undefined> => {
    if (paths.length === 0 && !recurses) return predictFilteredNames(parsed, command);
    if (!parsed.has(LISTS_FILES)) return undefined;
    const includes = async (entry: WalkEntry): Promise<boolean> =>
      options.includes(entry) && (await mayMatch(entry, parsed, command));
    return sampleSearchedFiles(paths, command, { ...options, includes });
  };
  return { readOnly: isUnderstood, operandKind: "files", effects, prints };
}

/**
 * Tells whether grep may list a file. A plain word is looked for in protected files, so that `grep -rl old . | xargs
 * sed -i` asks only if one holds it.
 */
async function mayMatch(
  { place, kind }: WalkEntry,
  parsed: ParsedArgs,
  { environment }: ShellCommand,
): Promise<boolean> {
  if (kind !== "file" || !isProtected(place, environment.rules) || isConcealed(place, environment.rules)) return true;
  const word = parsed.operands[0]?.text ?? "";
  if (!/^[\w -]+$/.test(word) || parsed.has("-e -f -v -L --regexp --file --invert-match --files-without-match"))
    return true;
  return (await readSettingsText(place.path, environment))?.toLowerCase().includes(word.toLowerCase()) ?? true;
}

/**
 * Builds grep's test of which files to search. The last matching `--include` or `--exclude` decides. If none matches,
 * the first one's kind does.
 */
function createGrepFilter(parsed: ParsedArgs): (entry: WalkEntry) => boolean {
  const filters = parsed.flags
    .filter(({ name }) => name === "--include" || name === "--exclude")
    .map(({ name, value }) => ({ includes: name === "--include", matches: compileWildcard(value?.text ?? "") }));
  const skipped = parsed.values("--exclude-dir").map(({ text }) => compileWildcard(text.replace(/\/+$/, "")));
  if (parsed.has("--exclude-from") || parsed.values("--include").some(({ text }) => text.includes("[:")))
    return () => true;
  return ({ name, kind }) => {
    if (kind === "folder") return !skipped.some((matches) => matches(name));
    return filters.findLast(({ matches }) => matches(name))?.includes ?? !filters[0]?.includes;
  };
}

export async function analyzeRipgrep(command: ShellCommand): Promise<CommandEffects> {
  const parsed = parseArgs(command.args, RG_FLAGS);
  const { isUnderstood, paths } = findSearchPaths(parsed);
  const effects = await resolveFlagEffects(parsed, command);
  const result: CommandEffects = { readOnly: isUnderstood, operandKind: "files", effects };
  const showsBinary = parsed.has("-a --text -E --encoding -U --multiline") || hasRipgrepConfig(parsed, command);
  const options = { follow: parsed.has("-L --follow"), showsBinary, includes: createRipgrepFilter(parsed, command) };
  const tops = await resolvePlaces(defaultToCwd(paths), command);
  const isPending = command.args.some(isLater);
  const prints = (): Promise<StdinContent | undefined> => sampleSearchedFiles(paths, command, options);
  if (parsed.has("--files --type-list") && !options.follow) return { ...result, effects: tops.map(toListing), prints };

  const stdin = paths.length === 0 || isPending ? await resolveStdin(command) : undefined;
  // ripgrep searches the working folder only if nothing is piped into it.
  if (stdin && stdin.kind !== "pipe" && paths.length === 0)
    return { ...result, prints: () => predictFilteredNames(parsed, command) };
  if (isPending || stdin?.kind === "pipe") return result;
  effects.push(...(await collectTreeReads(tops, command.environment, options)));
  const listsFiles = parsed.has("-l --files-with-matches --files-without-match") && !parsed.has("--json");
  return listsFiles ? { ...result, prints } : result;
}

/**
 * Builds ripgrep's test of which files to search, in its own order: globs, ignore files, types, and last whether the
 * name is hidden.
 */
function createRipgrepFilter(parsed: ParsedArgs, command: ShellCommand): TreeReadOptions["includes"] {
  const { environment, cwd = "/" } = command;
  if (hasRipgrepConfig(parsed, command) || !parsed.allFlagsKnown || parsed.has("--iglob")) return undefined;
  const unrestrictedLevel = parsed.flags.filter(({ name }) => name === "-u" || name === "--unrestricted").length;
  const showsHidden = unrestrictedLevel > 1 || parsed.has("-. --hidden");
  const files = [".rgignore", ".ignore", ...(parsed.has("--no-ignore-vcs") ? [] : [".gitignore"])];
  const isIgnored = createIgnoreMatcher(unrestrictedLevel > 0 || parsed.has("--no-ignore") ? [] : files, environment);
  const globs = parsed.values("-g --glob").map(({ text }) => parseIgnoreRule(text));
  const types = parsed.values("-t --type").map(({ text }) => RG_TYPES.get(text) ?? /^/);
  const deepest = Number(parsed.values("-d --max-depth").at(-1)?.text);

  return async ({ place, name, kind, depth }) => {
    const isFolder = kind === "folder";
    const path = place.alias ?? place.path;
    if (depth > deepest) return false;
    const relativePath = globs.length > 0 ? toSlashPath(cwd, path) : "";
    const glob = globs.findLast(({ matches }) => matches(relativePath.replace(/^(\.\.\/)+/, ""), isFolder));
    if (glob) return !glob.negated;
    if (!isFolder && globs.some(({ negated }) => !negated)) return false;
    const ignored = await isIgnored(path, isFolder);
    if (ignored) return false;
    if (!isFolder && types.length > 0) return types.some((type) => type.test(name));
    return ignored === false || showsHidden || !name.startsWith(".");
  };
}

function hasRipgrepConfig(parsed: ParsedArgs, { environment }: ShellCommand): boolean {
  return Boolean(environment.env.RIPGREP_CONFIG_PATH) && !parsed.has("--no-config");
}

export async function analyzeFd(command: ShellCommand): Promise<CommandEffects> {
  const start = command.args.findIndex(({ text }) => /^(-[a-zA-Z]*[xX]|--exec|--exec-batch)$/.test(text));
  const parsed = parseArgs(start < 0 ? command.args : command.args.slice(0, start), FD_FLAGS);
  const effects = (await resolvePlaces(defaultToCwd(parsed.operands.slice(1)), command)).map(toListing);
  if (start < 0) return { readOnly: parsed.allFlagsKnown, effects };
  const context = { ...command, startedBy: "program" as const, input: undefined };
  const started = await analyzeWithFileNames(command.args.slice(start + 1), undefined, [], context);
  return { readOnly: false, effects: [...effects, ...markInner(started.effects)] };
}

function findSearchPaths(parsed: ParsedArgs): { isUnderstood: boolean; paths: Word[] } {
  if (parsed.has("-e --regexp -f --file --files --type-list"))
    return { isUnderstood: parsed.allFlagsKnown, paths: parsed.operands };
  return {
    isUnderstood: parsed.allFlagsKnown && parsed.operands[0]?.unresolved !== "unseen",
    paths: parsed.operands.slice(1),
  };
}

function sampleSearchedFiles(
  paths: Word[],
  command: ShellCommand,
  options: TreeReadOptions,
): Promise<StdinContent | undefined> {
  return sampleListing(defaultToCwd(paths), command, {
    follow: options.follow,
    bare: paths.length === 0,
    async choose(entry) {
      const includes = entry.depth === 0 || (entry.kind !== "link" && (await options.includes?.(entry)) !== false);
      return { prints: includes && entry.kind !== "folder", enters: includes };
    },
  });
}

async function predictFilteredNames(parsed: ParsedArgs, command: ShellCommand): Promise<StdinContent | undefined> {
  const stdin = parsed.hasOnly(PICKS_LINES) ? await command.input?.() : undefined;
  return stdin?.kind === "names" ? stdin : undefined;
}

function parseIgnoreRule(line: string): IgnoreRule {
  const negated = line.startsWith("!");
  return { negated, matches: compileIgnorePattern(negated ? line.slice(1) : line) };
}

/**
 * Builds a test of whether ignore files leave an entry out (true), bring it in even if it is hidden (false), or do not
 * say.
 */
function createIgnoreMatcher(
  names: string[],
  environment: AnalysisEnv,
): (path: string, isFolder: boolean) => Promise<boolean | undefined> {
  const chains = new Map<string, IgnoreLevel[]>();

  async function loadChain(folder: string): Promise<IgnoreLevel[]> {
    let chain: IgnoreLevel[] = chains.get(folder) ?? [];
    if (chain.length > 0) return chain;
    for (const each of listFoldersDown(parse(folder).root, folder)) {
      chain = chains.get(each) ?? [await loadIgnoreLevel(each, names, environment), ...chain];
      chains.set(each, chain);
    }
    return chain;
  }

  return async (path, isFolder) => {
    const chain = await loadChain(dirname(path));
    const inRepository = chain.slice(0, chain.findIndex((level) => level.isRepository) + 1);
    for (const [rank, name] of names.entries()) {
      for (const { folder, files } of name === ".gitignore" ? inRepository : chain) {
        if (!files[rank]?.length) continue;
        const relativePath = toSlashPath(folder, path);
        const rule = files[rank].findLast(({ matches }) => matches(relativePath, isFolder));
        if (rule) return !rule.negated;
      }
    }
    return undefined;
  };
}

async function loadIgnoreLevel(folder: string, names: string[], environment: AnalysisEnv): Promise<IgnoreLevel> {
  const texts = await Promise.all(names.map((name) => readSettingsText(join(folder, name), environment)));
  const splitLines = (text = ""): string[] => text.split("\n").map((line) => line.trimEnd());
  const files = texts.map((text) =>
    splitLines(text)
      .filter((line) => /^[^#]/.test(line))
      .map(parseIgnoreRule),
  );
  return { folder, files, isRepository: (await tryGetStatus(join(folder, ".git"), environment)) !== undefined };
}
