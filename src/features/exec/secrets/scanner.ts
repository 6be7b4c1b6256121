// Scans files, output and the environment for secrets before anything shows them, and has what it finds masked.
import { relative, sep } from "node:path";
import type { AgentRuntime } from "../../../agent/index.ts";
import { findSecretParts } from "../../../config/secrets.ts";
import { Problem } from "../../../core/errors.ts";
import type { Mask, MaskedEnv } from "../../../core/mask.ts";
import { isWithin } from "../../../core/paths.ts";
import { NEVER_ABORTED } from "../../../core/waiting.ts";
import { buildLikelyLinePattern, findSecrets, getSettingsKind, LIKELY_SETTINGS } from "../../../policy/secret-scan.ts";
import type { SearchQuery } from "../../../workspace/files.ts";

/** A file up to this size is looked into however long that takes. In a folder, larger ones share a time limit. */
const MAX_SMALL_BYTES = 1024 * 1024;
/** Of a larger file, only the lines that ripgrep finds likely are read, and always within that limit. */
const MAX_WHOLE_BYTES = 8 * 1024 * 1024;
const MAX_EXCERPT_BYTES = 32 * 1024 * 1024;
const MAX_SCANNED_BYTES = 1024 * 1024 * 1024;
const TIME_LIMIT_MS = 5000;
const MAX_KEY_LINES = 300;
const MAX_LIKELY_FILES = 200_000;
/** Each grep has its own measure of how early a NUL must come for a file to be binary, and none is shorter than git's. */
const BINARY_PROBE_BYTES = 8000;
/** In UTF-16 and in UTF-32, these zeros stand between two ASCII characters. */
const WIDE_GAPS = ["\0", "\0\0\0"];
/** ripgrep decodes only UTF-16 with a BOM. No other pattern matches the rest of wide text, so all of it counts as likely. */
const WIDE_RUN = WIDE_GAPS.map(({ length }) => String.raw`(?-u:[ -~]\x00{${length}}){8}`).join("|");

/** This matches the paths at which projects keep keys that were made to be published. */
const SAMPLE =
  /(^|\/)([\w-]*(?<!la|at|con|pro)tests?|__tests__|e2e|(dummy|fake)\w*|test[-_]?data|(test[-_]?|__)?fixtures?(__)?|specs?|examples?|samples?|(__)?mocks?(__)?)\/|(^|\/)test_[^/]+$|[._-](test|spec)\.\w+$|[._-](example|sample|template)\b[^/]*$/i;
/** This matches other people's packages, whose keys are public. */
const PUBLISHED = /(^|\/)(node_modules|site-packages|vendor)\//;
/** Nothing in a git folder is published, whatever a submodule or a branch is called. */
const IN_GIT_FOLDER = /(^|\/)\.git\//;
const NOT_PACKAGES = "!{node_modules,site-packages}";
const LOCK_FILE = /(\.lockb?|[-.]lock\.(json|yaml)|\bgo\.sum)$/;
/** A key in source code is masked, so that the code around it can be worked on. */
const SOURCE_CODE = /\.([cm]?[jt]sx?|py|rb|go|rs|java|kt|cs|php|[ch](pp)?|cc|swift|sh|md|rst)$/i;

/**
 * This is what a scan finds a file to be. A `key` is secret as a whole, a `sample` holds a key that is none, and one
 * that is `unscanned` was too large to look through, so it may hold anything.
 */
type ScanResult = "clean" | "sample" | "holder" | "key" | "unscanned";

export class SecretScanner {
  readonly #agent: AgentRuntime;
  /** These values were found in files other than samples. */
  readonly #real = new Set<string>();
  /** Only samples hold these values, which are never masked. */
  #samples = new Set<string>();
  /** These files were met in a folder that is read whole. */
  #swept = new Set<string>();

  constructor(agent: AgentRuntime) {
    this.#agent = agent;
  }

  /** Scans a file, and has its secrets masked. Files that are given the same `began` share the time limit. */
  async inspect(path: string, began: number = performance.now()): Promise<ScanResult> {
    const { workspace, mask } = this.#agent;
    const relativePath = this.#toRelativePath(path);
    const status = await workspace.files.status(path).catch(() => undefined);
    if (status?.kind !== "file" || LOCK_FILE.test(relativePath)) return "clean";
    const text = await this.#readLikelyText(path, status.size, began + TIME_LIMIT_MS);
    if (text === undefined) return (await this.isSample(path)) ? "sample" : "unscanned";
    // A secret is ASCII in any encoding, once the zeros of wide text are gone.
    const found = findSecrets(text.replaceAll("\0", ""), getSettingsKind(relativePath));
    if (found.length === 0) return "clean";

    if (await this.isSample(path)) {
      for (const { value } of found) if (!this.#real.has(value)) this.#samples.add(value);
      mask.unlearn(this.#samples);
      return "sample";
    }
    for (const { value } of found) this.#real.add(value);
    this.#samples = this.#samples.difference(this.#real);
    // A command prints wide text as its bytes are, and the excerpts of a large file do not show how wide it was.
    for (const gap of WIDE_GAPS.filter((each) => text.includes(each) || status.size > MAX_WHOLE_BYTES))
      mask.learn(found.map(({ name, value }) => ({ name, value: [...value].join(gap) })));
    mask.learn(found);
    return found.some(({ isPrivateKey }) => isPrivateKey) && !SOURCE_CODE.test(path) ? "key" : "holder";
  }

  /** Reads as much of a file as could hold a secret, in Latin-1. Returns undefined if that is too much or too slow. */
  async #readLikelyText(path: string, size: number, deadline: number): Promise<string | undefined> {
    const { files } = this.#agent.workspace;
    const isTimed = size > (this.#swept.has(path) ? MAX_SMALL_BYTES : MAX_WHOLE_BYTES);
    if (size > MAX_SCANNED_BYTES || (isTimed && performance.now() > deadline)) return undefined;
    if (size <= MAX_WHOLE_BYTES) return Buffer.from(await files.read(path).catch(() => [])).toString("latin1");

    async function searchLines(pattern: string, linesAfter: number): Promise<string | undefined> {
      const timeLimitMs = Math.max(1, Math.ceil(deadline - performance.now()));
      const excerpt = { linesAfter, maxBytes: MAX_EXCERPT_BYTES };
      const found = await files.search({ path, pattern, timeLimitMs, excerpt }, NEVER_ABORTED).catch(() => undefined);
      return found?.complete ? found.hits[0]?.text : undefined;
    }
    const likely = [buildLikelyLinePattern(), ...(getSettingsKind(path) ? [LIKELY_SETTINGS.pattern] : [])].join("|");
    // A value may stand on the line after its name, and a private key runs over many.
    const [keys, lines, wide] = await Promise.all([
      searchLines("PRIVATE KEY|Private-Lines", MAX_KEY_LINES),
      searchLines(likely, 1),
      searchLines(WIDE_RUN, 1),
    ]);
    if (keys === undefined || lines === undefined || wide === undefined) return undefined;
    // Outside wide text a zero means binary data, of which only the runs of text count.
    const keepText = (bytes: string): string => bytes.replace(/[^\t -~]+/g, "\n");
    const text = `${keys}\n${lines}`;
    return `${text.includes("\0") ? keepText(text) : text}\n${keepText(wide.replaceAll("\0", ""))}`;
  }

  /** Tells whether a file lies where samples do. One that git ignores was not meant to be published. */
  async isSample(path: string): Promise<boolean> {
    const { workspace, git } = this.#agent;
    const relativePath = this.#toRelativePath(path);
    if (IN_GIT_FOLDER.test(relativePath)) return false;
    if (PUBLISHED.test(relativePath)) return true;
    if (!isWithin(workspace.root, path) || !SAMPLE.test(relativePath)) return false;
    return !git.isPresent || !(await git.isIgnored(relativePath));
  }

  /** Finds the files below a folder that hold a secret, or may. */
  async findHolders(folder: string, signal: AbortSignal, includesBinary: boolean): Promise<Set<string>> {
    const { files, show } = this.#agent.workspace;
    const reach = { includesBinary, binaryProbeBytes: BINARY_PROBE_BYTES, ignoresNothing: true, entersGit: true };
    const scope = { path: folder, ...reach, namesOnly: true, glob: NOT_PACKAGES };
    /** Returns undefined if any of the searches gives up. */
    async function searchPaths(...queries: Partial<SearchQuery>[]): Promise<Set<string> | undefined> {
      const searches = await Promise.all(queries.map((query) => files.search({ ...scope, ...query }, signal)));
      const paths = searches.flatMap(({ hits }) => hits.map((hit) => hit.path));
      return searches.every(({ complete }) => complete) ? new Set(paths) : undefined;
    }
    const findLikely = (bounds: Partial<SearchQuery>): Promise<Set<string> | undefined> =>
      searchPaths(
        { pattern: buildLikelyLinePattern(), limit: MAX_LIKELY_FILES, ...bounds },
        { ...LIKELY_SETTINGS, limit: MAX_LIKELY_FILES, ...bounds },
        ...(includesBinary ? [{ pattern: WIDE_RUN, limit: MAX_LIKELY_FILES, ...bounds }] : []),
      );

    const quickly = await findLikely({ timeLimitMs: TIME_LIMIT_MS });
    if (quickly) return this.#filterHolders(quickly, signal);

    // Each file that no search has cleared counts, and is looked into if the command turns out to read it.
    const [small, limit] = [{ maxFileBytes: MAX_SMALL_BYTES }, Number.MAX_SAFE_INTEGER];
    const [all, searched, hits] = await Promise.all([
      searchPaths({ limit }),
      searchPaths({ limit, ...small }),
      findLikely(small),
    ]);
    if (!all) throw new Problem(`${show(folder)} holds too many files to check for secrets. Name a smaller folder.`);
    this.#swept = this.#swept.union(all);
    return searched && hits ? all.difference(searched).union(await this.#filterHolders(hits, signal)) : all;
  }

  async #filterHolders(paths: Set<string>, signal: AbortSignal): Promise<Set<string>> {
    const began = performance.now();
    const holders = new Set<string>();
    for (const path of paths) {
      signal.throwIfAborted();
      this.#swept.add(path);
      if (PUBLISHED.test(this.#toRelativePath(path)) && (await this.isSample(path))) continue;
      const result = await this.inspect(path, began);
      if (result !== "clean" && result !== "sample") holders.add(path);
    }
    return holders;
  }

  /** Has the secrets in an output masked, and says whether there were any. A patch names each file that it shows. */
  learn(output: string, shownFile: string = ""): boolean {
    const found = output.split(/^(?=diff --git )/m).flatMap((part) => {
      const path = /^diff --git .* b\/(.+)/.exec(part)?.[1] ?? shownFile;
      const isExempt = [SAMPLE, PUBLISHED, LOCK_FILE].some((kind) => kind.test(path));
      return isExempt ? [] : findSecrets(part, getSettingsKind(path)).filter(({ value }) => !this.#samples.has(value));
    });
    this.#agent.mask.learn(found);
    return found.length > 0;
  }

  /** Makes a path relative to the workspace, since the names of the folders above that say nothing about a file. */
  #toRelativePath(path: string): string {
    const { root } = this.#agent.workspace;
    return (isWithin(root, path) ? relative(root, path) : path).replaceAll(sep, "/");
  }
}

/** Replaces each secret in an environment by a stand-in. */
export function maskEnv(env: Record<string, string>, mask: Mask): MaskedEnv {
  const masked = { ...env };
  const secrets: Record<string, string> = {};
  const standIns = new Map<string, string>();
  for (const [name, value] of Object.entries(env)) {
    const byName = findSecretParts(name, value);
    const byContent = byName.length > 0 ? [] : findSecrets(`${name}=${value}`).map((found) => found.value);
    for (const part of byContent) mask.add({ name, value: part });
    for (const part of [...byName, ...byContent]) {
      // A stand-in is shown as the mask, has the secret's length, and holds nothing special to a shell or a URL.
      const standIn = `masked${standIns.size}_`.padEnd(part.length, "x");
      mask.add({ name, value: standIn });
      standIns.set(standIn, part);
      masked[name] = (masked[name] ?? "").replaceAll(part, () => standIn);
      secrets[name] = value;
    }
  }
  const unmask = (text: string): string =>
    standIns.entries().reduce((result, [standIn, part]) => result.replaceAll(standIn, () => part), text);
  return { env: masked, secrets, unmask };
}
