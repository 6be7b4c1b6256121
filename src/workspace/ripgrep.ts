// Searches this machine's disk with the ripgrep that is embedded in bmo.
import {
  closeSync,
  existsSync,
  mkdirSync,
  openSync,
  readSync,
  realpathSync,
  renameSync,
  rmSync,
  statSync,
  writeFileSync,
} from "node:fs";
import { basename, dirname, join, parse, resolve, sep } from "node:path";
import { getRipgrepPath } from "../config/dirs.ts";
import { Problem, tryOrUndefined } from "../core/errors.ts";
import { listFoldersDown } from "../core/paths.ts";
import { type FileHit, SEARCH_TIME_LIMIT_MS, type SearchQuery, type SearchResult } from "./files.ts";
import { decodeFileText, UNKNOWN_ENCODING } from "./text.ts";

const MAX_HITS = 10_000;
const MAX_HITS_PER_FILE = 1000;
const MAX_LINE_BYTES = 2000;
/** This many paths fit on a command line, even on Windows. */
const MAX_TARGETS = 120;
const NEWLINE = 10;
const RETURN = 13;

const COMMON_FLAGS = ["--no-config", "--hidden", "--no-messages", "--null"];
/** A submodule's own name may hold `objects`, so there only the folders of packs and of loose objects are left out. */
const NOT_GIT_OBJECTS = ["--glob=!**/.git/objects", "--glob=!**/.git/modules/**/objects/{pack,[0-9a-f][0-9a-f]}"];
const CONTENT_FLAGS = [
  "--with-filename",
  "--line-number",
  "--no-heading",
  "--crlf",
  `--max-columns=${MAX_LINE_BYTES}`,
  "--max-columns-preview",
];
const COUNT_FLAGS = ["--with-filename", "--count", "--crlf"];

interface Launch {
  program: string;
  cwd: string;
  targets: string[];
  /** The targets are a folder or files that were found in it, and not what the caller named. */
  isFolder: boolean;
  deadline: number;
}

export async function runRipgrep(query: SearchQuery, cacheFolder: string, signal: AbortSignal): Promise<SearchResult> {
  const program = await unpackRipgrep(cacheFolder);
  const deadline = Date.now() + (query.timeLimitMs ?? SEARCH_TIME_LIMIT_MS);
  const searchIn = (cwd: string, targets: string[], isFolder: boolean): Promise<SearchResult> =>
    searchTargets(query, { program, cwd, targets, isFolder, deadline }, signal);
  if (query.text !== undefined) return searchIn(cacheFolder, ["-"], false);
  if (!statSync(query.path).isDirectory()) return searchIn(dirname(query.path), [`./${basename(query.path)}`], false);

  const result = await searchIn(query.path, ["."], true);
  if (query.ignoresNothing || !query.alsoSearches?.length) return result;
  const [found, isWanted] = [new Set(result.hits.map(({ path }) => path)), compileGlob(query)];
  const routes = query.alsoSearches.filter((route) => isWanted(route) && !found.has(resolve(query.path, route)));
  for (let from = 0; from < routes.length && result.complete; from += MAX_TARGETS) {
    const files = routes.slice(from, from + MAX_TARGETS).filter((route) => isPlainFile(resolve(query.path, route)));
    if (files.length === 0) continue;
    const more = await searchIn(
      query.path,
      files.map((route) => `./${route}`),
      true,
    );
    result.hits = result.hits.concat(more.hits);
    result.complete = more.complete && result.hits.length < (query.limit ?? MAX_HITS);
  }
  return result;
}

/** ripgrep follows a link that it is given by name, which could lead out of the folder or to a secret. */
function isPlainFile(path: string): boolean {
  return tryOrUndefined(() => realpathSync(path) === path && statSync(path).isFile()) ?? false;
}

async function searchTargets(query: SearchQuery, launch: Launch, signal: AbortSignal): Promise<SearchResult> {
  const { program, cwd, targets, isFolder, deadline } = launch;
  const isText = query.text !== undefined;
  const listsNames = query.pattern === undefined || query.namesOnly;
  // With this flag, the ignore files above a repository would count in it, as they never do for git.
  const gitFlags = isInRepository(cwd) ? [] : ["--no-require-git"];
  const child = Bun.spawn([program, ...gitFlags, ...buildFlags(query, isFolder), "--", ...targets], {
    cwd,
    stdio: [query.text === undefined ? "ignore" : Buffer.from(query.text), "pipe", "pipe"],
    timeout: Math.max(1, deadline - Date.now()),
    maxBuffer: query.excerpt?.maxBytes,
    signal,
  });
  if (query.excerpt) {
    const [bytes] = await Promise.all([child.stdout.bytes(), child.exited]);
    signal.throwIfAborted();
    const hits = [{ path: query.path, text: Buffer.from(bytes).toString("latin1") }];
    return { hits, complete: (child.exitCode === 0 || child.exitCode === 1) && bytes.length <= query.excerpt.maxBytes };
  }

  const isWanted = isFolder ? compileGlob(query) : () => true;
  const parseRecord = query.countsOnly ? parseCount : parseMatch;
  const hits: FileHit[] = [];
  const { limit = MAX_HITS } = query;
  for await (const record of readRecords(child.stdout, listsNames ? 0 : NEWLINE)) {
    const hit = listsNames ? { path: record.toString() } : parseRecord(record);
    if (hit && isWanted(hit.path) && !startsAsBinary(resolve(cwd, hit.path), query))
      hits.push({ ...hit, path: resolve(cwd, hit.path) });
    if (hits.length < limit) continue;
    child.kill();
    break;
  }
  const [stderr, exitCode] = await Promise.all([child.stderr.text(), child.exited]);
  signal.throwIfAborted();
  if (exitCode === 2 && /regex|glob|literal/.test(stderr) && !stderr.includes("No files were searched")) {
    throw new Problem(`${stderr.trim()}\nFix the pattern or glob and search again. Escape ( [ { . to match them.`);
  }
  const hasFullFile = !isText && hits.some((hit, index) => hit.path === hits[index + MAX_HITS_PER_FILE - 1]?.path);
  return { hits, complete: hits.length < limit && !hasFullFile && child.signalCode === null };
}

function buildFlags(query: SearchQuery, isFolder: boolean): string[] {
  const { pattern, glob, ignoresNothing, maxFileBytes, excerpt } = query;
  if (excerpt) return [...COMMON_FLAGS, "--text", `--after-context=${excerpt.linesAfter}`, `--regexp=${pattern}`];
  const output = query.namesOnly ? ["--files-with-matches"] : query.countsOnly ? COUNT_FLAGS : CONTENT_FLAGS;
  const content = [...output, `--regexp=${pattern}`];
  if (query.text === undefined && !query.countsOnly) content.push(`--max-count=${MAX_HITS_PER_FILE}`);
  if (query.inverts) content.push("--invert-match");
  if (/\n|(?<!\\)\\n/.test(pattern ?? "")) content.push("--multiline");
  // Only a folder's search should pass over binary files.
  if (!isFolder || query.includesBinary) content.push("--text");
  // To match a NUL ends the search of a binary file as early as to pass over it would.
  else if (query.binaryProbeBytes) content.push("--text", String.raw`--regexp=\x00`);
  return [
    ...COMMON_FLAGS,
    ...(ignoresNothing ? ["--no-ignore"] : []),
    ...(maxFileBytes ? [`--max-filesize=${maxFileBytes}`] : []),
    ...buildGlobFlags(glob),
    ...(query.entersGit ? NOT_GIT_OBJECTS : ["--glob=!.git"]),
    ...(pattern === undefined ? ["--files"] : content),
  ];
}

/** Tells whether a file has a NUL within `binaryProbeBytes`. After a BOM of UTF-16, ripgrep takes zeros for text. */
function startsAsBinary(path: string, { binaryProbeBytes, includesBinary, pattern }: SearchQuery): boolean {
  if (!binaryProbeBytes || includesBinary || pattern === undefined) return false;
  try {
    const file = openSync(path, "r");
    using _closing = { [Symbol.dispose]: () => closeSync(file) };
    const head = Buffer.alloc(binaryProbeBytes);
    const length = readSync(file, head);
    return head.subarray(0, length).includes(0) && !/^(fffe|feff)/.test(head.toString("hex", 0, 2));
  } catch {
    return false;
  }
}

/** ripgrep's own `--glob` would override ignore files. A file type does not, but it knows only the last name. */
function buildGlobFlags(glob: string | undefined): string[] {
  if (glob?.startsWith("!")) return [`--glob=${glob}`];
  const lastName = /(?:^|\/)([^/{}:]*(?:\{[^/{}:]*\}[^/{}:]*)?)$/.exec(glob ?? "")?.[1];
  return lastName && !lastName.includes("**") ? [`--type-add=wanted:${lastName}`, "--type=wanted"] : [];
}

/** As in an ignore file, a glob without a slash matches at any depth, and one with `!` leaves out whole folders too. */
function compileGlob({ glob, globPrefixes = [] }: SearchQuery): (route: string) => boolean {
  if (!glob) return () => true;
  const excludes = glob.startsWith("!");
  const body = excludes ? glob.slice(1).replace(/\/$/, "") : glob;
  const isAnchored = body.includes("/");
  const anchored = isAnchored ? body.replace(/^\.?\//, "") : `**/${body}`;
  const matchers = [anchored, ...(excludes ? [`${anchored}/**`] : [])].map((each) => new Bun.Glob(each));
  // `!tests` is about the folders below the one that is searched, and not about those above it.
  const prefixes = ["", ...(anchored.startsWith("**") && excludes ? [] : globPrefixes)];
  return (written) => {
    const route = written.replaceAll(sep, "/").replace(/^\.\//, "");
    return excludes !== prefixes.some((prefix) => matchers.some((matcher) => matcher.match(prefix + route)));
  };
}

function isInRepository(folder: string): boolean {
  return listFoldersDown(parse(folder).root, folder).some((each) => existsSync(join(each, ".git")));
}

async function* readRecords(stream: ReadableStream<Uint8Array>, separator: number): AsyncGenerator<Buffer> {
  let rest = Buffer.alloc(0);
  for await (const chunk of stream) {
    rest = Buffer.concat([rest, chunk]);
    for (let end = rest.indexOf(separator); end >= 0; end = rest.indexOf(separator)) {
      yield rest.subarray(0, end);
      rest = rest.subarray(end + 1);
    }
  }
}

/** Parses `path NUL line : text`. Anything else is ripgrep's note about a binary file. */
function parseMatch(record: Buffer): FileHit | undefined {
  const pathEnd = record.indexOf(0);
  const numberEnd = record.indexOf(":", pathEnd);
  const line = Number(record.toString("latin1", pathEnd + 1, numberEnd));
  if (pathEnd < 0 || !line) return undefined;
  const bytes = record.subarray(numberEnd + 1, record.at(-1) === RETURN ? -1 : undefined);
  const hit = { path: record.toString("utf8", 0, pathEnd), line, holdsReturn: bytes.includes(RETURN) };
  // The start of a line that was cut could end in half a secret, which no mask would know.
  if (bytes.length > MAX_LINE_BYTES) return { ...hit, text: "[Omitted long matching line]", isOmitted: true };
  const decoded = decodeFileText(bytes);
  return { ...hit, text: decoded?.shown ?? "[binary]", isGarbled: decoded?.encoding === UNKNOWN_ENCODING };
}

/** Parses `path NUL count`. */
function parseCount(record: Buffer): FileHit | undefined {
  const [path = "", count] = record.toString().split("\0");
  return count ? { path, count: Number(count) } : undefined;
}

/** A program cannot be started from inside the executable, so it is copied out once. Returns its path. */
export async function unpackRipgrep(cacheFolder: string): Promise<string> {
  const embedded = Bun.file((await importRipgrep()).default);
  const program = getRipgrepPath(cacheFolder);
  const isUnpacked = (): boolean => statSync(program, { throwIfNoEntry: false })?.size === embedded.size;
  if (isUnpacked()) return program;
  const bytes = await embedded.bytes();
  // Another search may have unpacked it meanwhile, and be running it.
  if (isUnpacked()) return program;
  mkdirSync(dirname(program), { recursive: true, mode: 0o700 });
  const draft = `${program}.${process.pid}`;
  try {
    writeFileSync(draft, bytes, { mode: 0o755, flush: true });
    renameSync(draft, program);
  } finally {
    rmSync(draft, { force: true });
  }
  return program;
}

/**
 * The compiler knows its target's platform, so it embeds one of these files and drops the other branches. It would keep
 * whatever came after an early `return`, so every case is a branch.
 */
export async function importRipgrep(): Promise<{ default: string }> {
  if (process.platform === "win32") {
    return import("@vscode/ripgrep-win32-x64/bin/rg.exe", { with: { type: "file" } });
  } else if (process.platform === "darwin") {
    return process.arch === "arm64"
      ? import("@vscode/ripgrep-darwin-arm64/bin/rg", { with: { type: "file" } })
      : import("@vscode/ripgrep-darwin-x64/bin/rg", { with: { type: "file" } });
  } else {
    return process.arch === "arm64"
      ? import("@vscode/ripgrep-linux-arm64/bin/rg", { with: { type: "file" } })
      : import("@vscode/ripgrep-linux-x64/bin/rg", { with: { type: "file" } });
  }
}
