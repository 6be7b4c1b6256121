import { existsSync, mkdirSync, renameSync, statSync, writeFileSync } from "node:fs";
import { basename, dirname, join, resolve } from "node:path";
import { Problem } from "../core/errors.ts";
import type { Hit, SearchQuery, SearchResult } from "./files.ts";
import { embeddedRipgrep } from "./ripgrep-binary.ts";
import { decodeText } from "./text.ts";

const MAX_HITS = 10_000;
const TIME_LIMIT_MS = 60_000;
const NEWLINE = 10;

const ALWAYS = ["--no-config", "--hidden", "--no-require-git", "--no-messages", "--null"];
const FOR_CONTENT = ["--with-filename", "--line-number", "--no-heading", "--crlf", "--max-columns=2000"];
const PER_FILE = `--max-count=${MAX_HITS / 10}`;

export async function ripgrep(query: SearchQuery, cacheFolder: string, signal: AbortSignal): Promise<SearchResult> {
  // Started inside the searched folder, because ripgrep matches globs from where it starts.
  const isFolder = statSync(query.path).isDirectory();
  const cwd = isFolder ? query.path : dirname(query.path);
  const target = isFolder ? "." : `./${basename(query.path)}`;
  const child = Bun.spawn([await unpack(cacheFolder), ...flagsFor(query), "--", target], {
    cwd,
    stdio: ["ignore", "pipe", "pipe"],
    timeout: TIME_LIMIT_MS,
    signal,
  });

  const hits: Hit[] = [];
  for await (const record of records(child.stdout, query.pattern === undefined ? 0 : NEWLINE)) {
    const hit = query.pattern === undefined ? { path: record.toString() } : parseMatch(record);
    if (hit) hits.push({ ...hit, path: resolve(cwd, hit.path) });
    if (hits.length < MAX_HITS) continue;
    child.kill();
    break;
  }
  const [complaint, exitCode] = await Promise.all([child.stderr.text(), child.exited]);
  signal.throwIfAborted();
  if (exitCode === 2 && /regex|glob|literal/.test(complaint) && !complaint.includes("No files were searched")) {
    throw new Problem(`${complaint.trim()}\nFix the pattern or glob and search again. Escape ( [ { . to match them.`);
  }
  return { hits, complete: hits.length < MAX_HITS && child.signalCode === null };
}

function flagsFor({ pattern, glob }: SearchQuery): string[] {
  // A glob overrides ignore files, so one that matches everything would search node_modules too.
  const filter = glob && !/^[*/]+$/.test(glob) ? [`--glob=${glob.replace(/^\.\//, "")}`] : [];
  const task = pattern === undefined ? ["--files"] : [...FOR_CONTENT, PER_FILE, `--regexp=${pattern}`];
  return [...ALWAYS, ...filter, "--glob=!.git", ...task];
}

async function* records(stream: ReadableStream<Uint8Array>, separator: number): AsyncGenerator<Buffer> {
  let rest = Buffer.alloc(0);
  for await (const chunk of stream) {
    rest = Buffer.concat([rest, chunk]);
    for (let end = rest.indexOf(separator); end >= 0; end = rest.indexOf(separator)) {
      yield rest.subarray(0, end);
      rest = rest.subarray(end + 1);
    }
  }
}

/** `path NUL line : text`. Anything else is ripgrep's remark about a binary file. */
function parseMatch(record: Buffer): Hit | undefined {
  const pathEnd = record.indexOf(0);
  const numberEnd = record.indexOf(":", pathEnd);
  const line = Number(record.toString("latin1", pathEnd + 1, numberEnd));
  if (pathEnd < 0 || !line) return undefined;
  const text = decodeText(record.subarray(numberEnd + 1))?.shown ?? "[binary]";
  return { path: record.toString("utf8", 0, pathEnd), line, text: text.replace(/\r$/, "") };
}

/** A program cannot be started from inside the executable, so it is copied out once. */
async function unpack(cacheFolder: string): Promise<string> {
  const embedded = Bun.file((await embeddedRipgrep()).default);
  const program = join(cacheFolder, `rg-${embedded.size}${process.platform === "win32" ? ".exe" : ""}`);
  if (existsSync(program)) return program;
  mkdirSync(cacheFolder, { recursive: true });
  const draft = `${program}.${process.pid}`;
  writeFileSync(draft, await embedded.bytes(), { mode: 0o755, flush: true });
  renameSync(draft, program);
  return program;
}
