import * as v from "valibot";
import type { Environment } from "../../../../config/dirs.ts";
import type { NetworkEffect } from "../../../../core/effect.ts";
import { Problem } from "../../../../core/errors.ts";
import { formatSize } from "../../../../core/format.ts";
import { guardedFetch, readResponseBody } from "../../../../network/guarded-fetch.ts";
import { DEFAULT_EMBEDDING_MODEL } from "../settings.ts";
import { layoutAmong, MAX_MODEL_BYTES, NEEDED_FILES } from "./location.ts";

const MAX_LISTING_BYTES = 8 * 1024 * 1024;

export interface Part {
  name: string;
  size: number;
  /** The SHA-256 of a large file, and git's own SHA-1 for a small one. */
  checksum: string;
}

export interface Release {
  revision: string;
  parts: Part[];
}

/** The very files that were measured, whatever a hub or mirror says. */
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

export const sizeOf = (parts: Part[]): number => parts.reduce((sum, { size }) => sum + size, 0);

/** One model on Hugging Face, or on the mirror that `HF_ENDPOINT` names. */
export class Hub {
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
    const size = model === DEFAULT_EMBEDDING_MODEL ? ` (${formatSize(sizeOf(DEFAULT_RELEASE.parts))})` : "";
    const text = `download the embedding model ${model}${size} from ${base.host}`;
    this.effect = { kind: "network", host: base.host, text };
  }

  async release(signal: AbortSignal): Promise<Release> {
    if (this.#model === DEFAULT_EMBEDDING_MODEL) return DEFAULT_RELEASE;
    const response = await this.#get(`api/models/${this.#model}/tree/main?recursive=true`, signal);
    const text = (await readResponseBody(response, MAX_LISTING_BYTES)).bytes.toString();
    const listing = v.safeParse(v.pipe(v.string(), v.parseJson(), Listing), text);
    if (!listing.success) throw new Problem(`${this.#base.host} did not answer as a model hub. Check HF_ENDPOINT.`);

    const files = new Map(listing.output.map((file) => [file.path, file]));
    const layout = layoutAmong((name) => files.has(name));
    if (!layout) throw new Problem(`${this.#model} lacks ${NEEDED_FILES}. Choose another model.`);
    const parts = [layout.tokenizer, layout.weights].map((name) => {
      const { size, oid, lfs } = files.get(name) ?? {};
      const checksum = lfs?.oid ?? oid;
      if (!size || !checksum) throw new Problem(`${this.#base.host} has no checksum for ${name}. Check HF_ENDPOINT.`);
      return { name, size, checksum };
    });
    if (sizeOf(parts) <= MAX_MODEL_BYTES) return { revision: "main", parts };
    throw new Problem(`${this.#model} is larger than ${formatSize(MAX_MODEL_BYTES)}. Choose a smaller model.`);
  }

  fetch({ revision }: Release, { name }: Part, signal: AbortSignal): Promise<Response> {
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
