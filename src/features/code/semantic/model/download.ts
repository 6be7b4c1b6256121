import * as fs from "node:fs";
import { dirname, join } from "node:path";
import { getErrorMessage, Problem } from "../../../../core/errors.ts";
import { formatSize } from "../../../../core/format.ts";
import { sweep } from "../sweep.ts";
import { type Hub, type Part, sizeOf } from "./hub.ts";
import { filesIn, type Location } from "./location.ts";

const SILENCE_MS = 30_000;
const TIME_LIMIT_MS = 30 * 60_000;
const REPORT_EVERY_MS = 100;

export interface Watcher {
  signal: AbortSignal;
  progress(text: string): void;
}

/** The model's folder appears whole and verified, or not at all. False if it was so already. */
export async function downloadModel({ name, folder }: Location, hub: Hub, watcher: Watcher): Promise<boolean> {
  const drafts = join(dirname(folder), "drafts");
  const silence = new AbortController();
  const watchdog = setTimeout(() => silence.abort(new Error("the hub stopped answering")), SILENCE_MS);
  const signal = AbortSignal.any([watcher.signal, silence.signal, AbortSignal.timeout(TIME_LIMIT_MS)]);
  let draft: string | undefined;
  try {
    const release = await hub.release(signal);
    const isInPlace = (): boolean => release.parts.every((part) => isIntact(join(folder, part.name), part));
    if (isInPlace()) return false;
    fs.mkdirSync(drafts, { recursive: true, mode: 0o700 });
    sweep(drafts, 2 * TIME_LIMIT_MS);
    draft = fs.mkdtempSync(join(drafts, "model-"));
    const fresh = join(draft, "new");

    let [received, reportedAt] = [0, 0];
    for (const part of release.parts) {
      await save(await hub.fetch(release, part, signal), part, join(fresh, part.name), (bytes) => {
        watchdog.refresh();
        received += bytes;
        if (Date.now() - reportedAt < REPORT_EVERY_MS) return;
        reportedAt = Date.now();
        watcher.progress(`Downloading ${name}: ${formatSize(received)} of ${formatSize(sizeOf(release.parts))}`);
      });
    }
    // Another bmo may have got there meanwhile.
    if (!isInPlace()) install(fresh, folder, join(draft, "old"));
    return true;
  } catch (error) {
    watcher.signal.throwIfAborted();
    if (error instanceof Problem) throw error;
    const cause = getErrorMessage(signal.aborted ? signal.reason : error).replace(/\.( For more information.*)?$/s, "");
    throw new Problem(`The download of ${name} failed: ${cause}. Nothing was kept, so try again.`);
  } finally {
    clearTimeout(watchdog);
    if (draft) fs.rmSync(draft, { recursive: true, force: true });
  }
}

async function save(response: Response, part: Part, path: string, onBytes: (count: number) => void): Promise<void> {
  fs.mkdirSync(dirname(path), { recursive: true });
  const descriptor = fs.openSync(path, "wx");
  const hasher = hasherFor(part);
  let size = 0;
  try {
    for await (const piece of response.body ?? []) {
      size += piece.length;
      if (size > part.size) throw new Error(`${part.name} is longer than it should be`);
      hasher.update(piece);
      fs.writeFileSync(descriptor, piece);
      onBytes(piece.length);
    }
    fs.fsyncSync(descriptor);
  } finally {
    fs.closeSync(descriptor);
  }
  if (size < part.size) throw new Error(`${part.name} was cut short`);
  if (hasher.digest("hex") !== part.checksum) throw new Error(`${part.name} does not match its checksum`);
}

function install(fresh: string, folder: string, aside: string): void {
  try {
    if (fs.existsSync(folder)) fs.renameSync(folder, aside);
    fs.renameSync(fresh, folder);
  } catch (error) {
    if (!filesIn(folder)) throw error;
  }
}

function hasherFor({ checksum, size }: Part): Bun.CryptoHasher {
  return checksum.length === 64
    ? new Bun.CryptoHasher("sha256")
    : new Bun.CryptoHasher("sha1").update(`blob ${size}\0`);
}

function isIntact(path: string, part: Part): boolean {
  return fs.existsSync(path) && hasherFor(part).update(fs.readFileSync(path)).digest("hex") === part.checksum;
}
