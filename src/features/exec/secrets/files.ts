// Looks into files for secrets before anything shows them, and has what it finds masked from then on.
import { relative, sep } from "node:path";
import { Problem } from "../../../core/errors.ts";
import type { Mask } from "../../../core/mask.ts";
import { isWithin } from "../../../core/paths.ts";
import { NEVER_ABORTED } from "../../../core/waiting.ts";
import { buildLikelyLinePattern, findSecrets, getSettingsKind, LIKELY_SETTINGS } from "../../../policy/secret-scan.ts";
import type { SearchQuery } from "../../../workspace/files.ts";
import type { Git } from "../../../workspace/git.ts";
import type { Workspace } from "../../../workspace/workspace.ts";

/** A file up to this size is looked into however long that takes. In a folder, larger ones share a time limit. */
const MAX_SMALL_BYTES = 1024 * 1024;
/** Of a larger file, only the lines that ripgrep finds likely are read, and always within that limit. */
const MAX_WHOLE_BYTES = 8 * 1024 * 1024;
const MAX_EXCERPT_BYTES = 32 * 1024 * 1024;
const MAX_SCANNED_BYTES = 1024 * 1024 * 1024;
const TIME_LIMIT_MS = 5000;
const MAX_KEY_LINES = 300;
const MAX_LIKELY_FILES = 200_000;
/** ripgrep decodes UTF-16 only after a BOM. Without one no other pattern matches it, so all such text counts as likely. */
const UTF16_RUN = String.raw`(?-u:[ -~]\x00){8}`;

/** Where projects keep keys that were made to be published. */
const SAMPLE =
  /(^|\/)([\w-]*(?<!la|at|con|pro)tests?|__tests__|e2e|(dummy|fake)\w*|test[-_]?data|(test[-_]?|__)?fixtures?(__)?|specs?|examples?|samples?|(__)?mocks?(__)?)\/|(^|\/)test_[^/]+$|[._-](test|spec)\.\w+$|[._-](example|sample|template)\b[^/]*$/i;
/** Other people's packages, whose keys are public. */
const PUBLISHED = /(^|\/)(node_modules|site-packages|vendor)\//;
const LOCK_FILE = /(\.lockb?|[-.]lock\.(json|yaml)|\bgo\.sum)$/;
/** A key in source code is masked, so that the code around it can be worked on. */
const SOURCE_CODE = /\.([cm]?[jt]sx?|py|rb|go|rs|java|kt|cs|php|[ch](pp)?|cc|swift|sh|md|rst)$/i;

/**
 * What a file turns out to be: a `key` is secret as a whole, a `sample` holds a key that is none, and one that is
 * `unscanned` was too large to look through, so it may hold anything.
 */
export type Verdict = "clean" | "sample" | "holder" | "key" | "unscanned";

export interface SecretFilesParts {
  workspace: Workspace;
  mask: Mask;
  git: Git;
}

export class SecretFiles {
  readonly #parts: SecretFilesParts;
  /** The values that were found in files other than samples. */
  readonly #real = new Set<string>();
  /** The values that only samples hold, which are never masked. */
  #samples = new Set<string>();
  /** The files that were met in a folder that is read whole. */
  #swept = new Set<string>();

  constructor(parts: SecretFilesParts) {
    this.#parts = parts;
  }

  /** The files that are looked into for one purpose give the same `began`, and so share the time limit. */
  async inspect(path: string, began: number = performance.now()): Promise<Verdict> {
    const { workspace, mask } = this.#parts;
    const route = this.#routeTo(path);
    const status = await workspace.files.status(path).catch(() => undefined);
    if (status?.kind !== "file" || LOCK_FILE.test(route)) return "clean";
    const text = await this.#textOf(path, status.size, began + TIME_LIMIT_MS);
    if (text === undefined) return (await this.isSample(path)) ? "sample" : "unscanned";
    // A secret is ASCII in any encoding, once UTF-16's zeros are gone.
    const found = findSecrets(text.replaceAll("\0", ""), getSettingsKind(route));
    if (found.length === 0) return "clean";

    if (await this.isSample(path)) {
      for (const { value } of found) if (!this.#real.has(value)) this.#samples.add(value);
      mask.unlearn(this.#samples);
      return "sample";
    }
    for (const { value } of found) this.#real.add(value);
    this.#samples = this.#samples.difference(this.#real);
    mask.learn(found);
    // A command prints UTF-16 as its bytes are, and ripgrep does not say that it has decoded any.
    if (text.includes("\0") || status.size > MAX_WHOLE_BYTES)
      mask.learn(found.map(({ name, value }) => ({ name, value: [...value].join("\0") })));
    return found.some(({ isPrivateKey }) => isPrivateKey) && !SOURCE_CODE.test(path) ? "key" : "holder";
  }

  /** As much of a file as could hold a secret, in Latin-1. Undefined if that is too much, or comes too late. */
  async #textOf(path: string, size: number, deadline: number): Promise<string | undefined> {
    const { files } = this.#parts.workspace;
    const isTimed = size > (this.#swept.has(path) ? MAX_SMALL_BYTES : MAX_WHOLE_BYTES);
    if (size > MAX_SCANNED_BYTES || (isTimed && performance.now() > deadline)) return undefined;
    if (size <= MAX_WHOLE_BYTES) return Buffer.from(await files.read(path).catch(() => [])).toString("latin1");

    async function linesAt(pattern: string, linesAfter: number): Promise<string | undefined> {
      const timeLimitMs = Math.max(1, Math.ceil(deadline - performance.now()));
      const excerpt = { linesAfter, maxBytes: MAX_EXCERPT_BYTES };
      const found = await files.search({ path, pattern, timeLimitMs, excerpt }, NEVER_ABORTED).catch(() => undefined);
      return found?.complete ? found.hits[0]?.text : undefined;
    }
    const likely = [buildLikelyLinePattern(), ...(getSettingsKind(path) ? [LIKELY_SETTINGS.pattern] : [])].join("|");
    // A value may stand on the line after its name, and a private key runs over many.
    const [keys, lines, wide] = await Promise.all([
      linesAt("PRIVATE KEY|Private-Lines", MAX_KEY_LINES),
      linesAt(likely, 1),
      linesAt(UTF16_RUN, 1),
    ]);
    if (keys === undefined || lines === undefined || wide === undefined) return undefined;
    // Outside UTF-16 a zero means binary data, of which only the runs of text count.
    const keepText = (bytes: string): string => bytes.replace(/[^\t -~]+/g, "\n");
    const text = `${keys}\n${lines}`;
    return `${text.includes("\0") ? keepText(text) : text}\n${keepText(wide.replaceAll("\0", ""))}`;
  }

  /** Whether it lies where samples do. One that git ignores was not meant to be published. */
  async isSample(path: string): Promise<boolean> {
    const { workspace, git } = this.#parts;
    const route = this.#routeTo(path);
    if (PUBLISHED.test(route)) return true;
    if (!isWithin(workspace.root, path) || !SAMPLE.test(route)) return false;
    return !git.isPresent || !(await git.isIgnored(route));
  }

  /** The files below a folder that hold a secret, or may. */
  async holdersIn(folder: string, signal: AbortSignal, includesBinary: boolean): Promise<Set<string>> {
    const { files, show } = this.#parts.workspace;
    const scope = {
      path: folder,
      includesBinary,
      ignoresNothing: true,
      namesOnly: true,
      glob: "!{node_modules,site-packages}",
    };
    /** Undefined if any of the searches gives up. */
    async function pathsOf(...queries: Partial<SearchQuery>[]): Promise<Set<string> | undefined> {
      const searches = await Promise.all(queries.map((query) => files.search({ ...scope, ...query }, signal)));
      const paths = searches.flatMap(({ hits }) => hits.map((hit) => hit.path));
      return searches.every(({ complete }) => complete) ? new Set(paths) : undefined;
    }
    const likely = (bounds: Partial<SearchQuery>): Promise<Set<string> | undefined> =>
      pathsOf(
        { pattern: buildLikelyLinePattern(), limit: MAX_LIKELY_FILES, ...bounds },
        { ...LIKELY_SETTINGS, limit: MAX_LIKELY_FILES, ...bounds },
        ...(includesBinary ? [{ pattern: UTF16_RUN, limit: MAX_LIKELY_FILES, ...bounds }] : []),
      );

    const quickly = await likely({ timeLimitMs: TIME_LIMIT_MS });
    if (quickly) return this.#holdersAmong(quickly, signal);

    // Each file that no search has cleared counts, and is looked into if the command turns out to read it.
    const [small, limit] = [{ maxFileBytes: MAX_SMALL_BYTES }, Number.MAX_SAFE_INTEGER];
    const [all, searched, hits] = await Promise.all([pathsOf({ limit }), pathsOf({ limit, ...small }), likely(small)]);
    if (!all) throw new Problem(`${show(folder)} holds too many files to check for secrets. Name a smaller folder.`);
    this.#swept = this.#swept.union(all);
    return searched && hits ? all.difference(searched).union(await this.#holdersAmong(hits, signal)) : all;
  }

  async #holdersAmong(paths: Set<string>, signal: AbortSignal): Promise<Set<string>> {
    const began = performance.now();
    const holders = new Set<string>();
    for (const path of paths) {
      signal.throwIfAborted();
      this.#swept.add(path);
      const verdict = PUBLISHED.test(this.#routeTo(path)) ? "sample" : await this.inspect(path, began);
      if (verdict !== "clean" && verdict !== "sample") holders.add(path);
    }
    return holders;
  }

  /** Has the secrets in an output masked, and says whether there were any. A patch names each file that it shows. */
  learn(output: string, shownFile: string = ""): boolean {
    const found = output.split(/^(?=diff --git )/m).flatMap((part) => {
      const route = /^diff --git .* b\/(.+)/.exec(part)?.[1] ?? shownFile;
      const isExempt = [SAMPLE, PUBLISHED, LOCK_FILE].some((kind) => kind.test(route));
      return isExempt ? [] : findSecrets(part, getSettingsKind(route)).filter(({ value }) => !this.#samples.has(value));
    });
    this.#parts.mask.learn(found);
    return found.length > 0;
  }

  /** The names of the folders above the workspace say nothing about a file in it. */
  #routeTo(path: string): string {
    const { root } = this.#parts.workspace;
    return (isWithin(root, path) ? relative(root, path) : path).replaceAll(sep, "/");
  }
}
