// Downloads an embedding model from a hub, and verifies it before it is put in place.
import * as fs from "node:fs";
import { dirname, join } from "node:path";
import * as v from "valibot";
import type { AgentRuntime, Call } from "../../../../agent/index.ts";
import type { Environment } from "../../../../config/dirs.ts";
import type { NetworkEffect } from "../../../../core/effect.ts";
import { getErrorMessage, Problem } from "../../../../core/errors.ts";
import { formatSize } from "../../../../core/format.ts";
import { guardedFetch, readResponseBody } from "../../../../network/guarded-fetch.ts";
import { DEFAULT_EMBEDDING_MODEL } from "../settings.ts";
import {
  findLayout,
  findModelFiles,
  locateModel,
  MAX_MODEL_BYTES,
  type ModelLocation,
  NEEDED_FILES,
  removeOlderThan,
  type SearchCall,
} from "./location.ts";

const STALL_MS = 30_000;
const TIME_LIMIT_MS = 30 * 60_000;
const REPORT_EVERY_MS = 100;
const MAX_LISTING_BYTES = 8 * 1024 * 1024;

/** The default model is pinned to the very files that were measured, whatever a hub or mirror says. */
const DEFAULT_RELEASE: Release = {
  revision: "751bff37182d3f1213fa05d7196b954e230abad9",
  parts: [
    {
      name: "tokenizer.json",
      size: 711_661,
      checksum: "da0e79933b9ed51798a3ae27893d3c5fa4a201126cef75586296df9b4d2c62a0",
    },
    {
      name: "onnx/model_quantized.onnx",
      size: 22_972_370,
      checksum: "afdb6f1a0e45b715d0bb9b11772f032c399babd23bfc31fed1c170afc848bdb1",
    },
  ],
};

const Listing = v.array(
  v.object({
    path: v.string(),
    size: v.optional(v.number()),
    oid: v.optional(v.string()),
    lfs: v.nullish(v.object({ oid: v.string() })),
  }),
);

interface DownloadOutcome {
  model: string;
  folder: string;
  /** This is false if the model was there and intact. */
  downloaded: boolean;
}

interface HubFile {
  name: string;
  size: number;
  /** This is the SHA-256 of a large file, and git's own SHA-1 for a small one. */
  checksum: string;
}

interface Release {
  revision: string;
  parts: HubFile[];
}

/** Runs `bmo embedding download`, which also repairs a damaged copy, and shows that the model loads. */
export async function downloadForUser(agent: AgentRuntime, call: Call): Promise<DownloadOutcome> {
  const location = locateModel(agent);
  const { name, folder, isOnHub } = location;
  const progress = (text: string): void => void (process.stderr.isTTY && process.stderr.write(`\r\x1b[K${text}`));
  try {
    const hub = (): ModelHub => new ModelHub(name, agent.options.env, (effects) => call.authorize(effects));
    const downloaded = isOnHub && (await downloadModel(location, hub(), { signal: call.signal, progress }));
    const files = findModelFiles(folder);
    if (!files) throw new Problem(`${folder} holds no model. Put ${NEEDED_FILES} there, or name a model on the hub.`);
    await (await import("./model.ts")).loadModel(files);
    return { model: name, folder, downloaded };
  } finally {
    progress("");
  }
}

/** The model's folder appears whole and verified, or not at all. Returns false if it was so already. */
export async function downloadModel(
  { name, folder }: ModelLocation,
  hub: ModelHub,
  call: Pick<SearchCall, "signal" | "progress">,
): Promise<boolean> {
  const drafts = join(dirname(folder), "drafts");
  const timeout = new AbortController();
  const watchdog = setTimeout(() => timeout.abort(new Error("the hub stopped answering")), STALL_MS);
  const signal = AbortSignal.any([call.signal, timeout.signal, AbortSignal.timeout(TIME_LIMIT_MS)]);
  let draft: string | undefined;
  try {
    const release = await hub.findRelease(signal);
    const isInPlace = (): boolean => release.parts.every((part) => isIntact(join(folder, part.name), part));
    if (isInPlace()) return false;
    fs.mkdirSync(drafts, { recursive: true, mode: 0o700 });
    removeOlderThan(drafts, 2 * TIME_LIMIT_MS);
    draft = fs.mkdtempSync(join(drafts, "model-"));
    const fresh = join(draft, "new");

    let [received, reportedAt] = [0, 0];
    for (const part of release.parts) {
      await save(await hub.fetch(release, part, signal), part, join(fresh, part.name), (bytes) => {
        watchdog.refresh();
        received += bytes;
        if (Date.now() - reportedAt < REPORT_EVERY_MS) return;
        reportedAt = Date.now();
        call.progress(`Downloading ${name}: ${formatSize(received)} of ${formatSize(sumSizes(release.parts))}`);
      });
    }
    // Another bmo may have got there meanwhile.
    if (!isInPlace()) install(fresh, folder, join(draft, "old"));
    return true;
  } catch (error) {
    call.signal.throwIfAborted();
    if (error instanceof Problem) throw error;
    const cause = getErrorMessage(signal.aborted ? signal.reason : error).replace(/\.( For more information.*)?$/s, "");
    throw new Problem(`The download of ${name} failed: ${cause}. Nothing was kept, so try again.`);
  } finally {
    clearTimeout(watchdog);
    if (draft) fs.rmSync(draft, { recursive: true, force: true });
  }
}

async function save(response: Response, part: HubFile, path: string, onBytes: (count: number) => void): Promise<void> {
  fs.mkdirSync(dirname(path), { recursive: true });
  const descriptor = fs.openSync(path, "wx");
  const hasher = createHasher(part);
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
    if (!findModelFiles(folder)) throw error;
  }
}

function createHasher({ checksum, size }: HubFile): Bun.CryptoHasher {
  return checksum.length === 64
    ? new Bun.CryptoHasher("sha256")
    : new Bun.CryptoHasher("sha1").update(`blob ${size}\0`);
}

function isIntact(path: string, part: HubFile): boolean {
  return fs.existsSync(path) && createHasher(part).update(fs.readFileSync(path)).digest("hex") === part.checksum;
}

const sumSizes = (parts: HubFile[]): number => parts.reduce((sum, { size }) => sum + size, 0);

/** Fetches one model from Hugging Face, or from the mirror that `HF_ENDPOINT` names. */
export class ModelHub {
  readonly #model: string;
  readonly #base: URL;
  readonly #env: Environment;
  readonly #authorize: (effects: NetworkEffect[]) => Promise<void>;
  readonly effect: NetworkEffect;

  constructor(model: string, env: Environment, authorize: (effects: NetworkEffect[]) => Promise<void>) {
    const base = URL.parse(`${(env.HF_ENDPOINT?.trim() || "https://huggingface.co").replace(/\/+$/, "")}/`);
    if (!base?.host) throw new Problem("HF_ENDPOINT is not a URL. Set it to one such as https://huggingface.co.");
    this.#model = model;
    this.#base = base;
    this.#env = env;
    this.#authorize = authorize;
    const size = model === DEFAULT_EMBEDDING_MODEL ? ` (${formatSize(sumSizes(DEFAULT_RELEASE.parts))})` : "";
    const text = `download the embedding model ${model}${size} from ${base.host}`;
    this.effect = { kind: "network", host: base.host, text };
  }

  async findRelease(signal: AbortSignal): Promise<Release> {
    if (this.#model === DEFAULT_EMBEDDING_MODEL) return DEFAULT_RELEASE;
    const response = await this.#get(`api/models/${this.#model}/tree/main?recursive=true`, signal);
    const text = (await readResponseBody(response, MAX_LISTING_BYTES)).bytes.toString();
    const listing = v.safeParse(v.pipe(v.string(), v.parseJson(), Listing), text);
    if (!listing.success) throw new Problem(`${this.#base.host} did not answer as a model hub. Check HF_ENDPOINT.`);

    const files = new Map(listing.output.map((file) => [file.path, file]));
    const layout = findLayout((name) => files.has(name));
    if (!layout) throw new Problem(`${this.#model} lacks ${NEEDED_FILES}. Choose another model.`);
    const parts = [layout.tokenizer, layout.weights].map((name) => {
      const { size, oid, lfs } = files.get(name) ?? {};
      const checksum = lfs?.oid ?? oid;
      if (!size || !checksum) throw new Problem(`${this.#base.host} has no checksum for ${name}. Check HF_ENDPOINT.`);
      return { name, size, checksum };
    });
    if (sumSizes(parts) <= MAX_MODEL_BYTES) return { revision: "main", parts };
    throw new Problem(`${this.#model} is larger than ${formatSize(MAX_MODEL_BYTES)}. Choose a smaller model.`);
  }

  fetch({ revision }: Release, { name }: HubFile, signal: AbortSignal): Promise<Response> {
    return this.#get(`${this.#model}/resolve/${revision}/${name}`, signal);
  }

  async #get(route: string, signal: AbortSignal): Promise<Response> {
    const { response } = await guardedFetch(
      new URL(route, this.#base),
      { signal },
      {
        env: this.#env,
        describe: () => this.effect.text,
        // A hub hands large files over to storage hosts of its own choosing. Its approval covers the public ones.
        authorize: (effects) => this.#authorize(effects.map((effect) => (effect.isPrivate ? effect : this.effect))),
      },
    );
    if (response.ok) return response;
    await response.body?.cancel();
    const isMissing = [401, 403, 404].includes(response.status);
    const advice = isMissing
      ? "Check options.embedding.model: a public model, or ./ and a folder."
      : "Try again later.";
    throw new Problem(`${this.#base.host} answered ${response.status} for ${this.#model}. ${advice}`);
  }
}
