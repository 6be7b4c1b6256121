// Finds the embedding model's files on the disk, and has them downloaded when a search first needs them.
import { existsSync, readdirSync, rmSync, statSync } from "node:fs";
import { join, resolve } from "node:path";
import type { AgentRuntime, Call } from "../../../../agent/index.ts";
import type { Environment } from "../../../../config/dirs.ts";
import { Problem } from "../../../../core/errors.ts";
import { unlessAborted } from "../../../../core/waiting.ts";
import { expandHome } from "../../../../workspace/paths.ts";
import { embeddingSetting, isHubName } from "../settings.ts";

/** The publishers of models put the files in these places. The smallest form comes first. */
const LAYOUTS: ModelFiles[] = [
  { tokenizer: "tokenizer.json", weights: "onnx/model_quantized.onnx" },
  { tokenizer: "tokenizer.json", weights: "model.safetensors" },
  { tokenizer: "0_StaticEmbedding/tokenizer.json", weights: "0_StaticEmbedding/model.safetensors" },
];

export const NEEDED_FILES = "tokenizer.json, and model.safetensors or onnx/model_quantized.onnx";
export const MAX_MODEL_BYTES = 512 * 1024 * 1024;
const ADVICE = "The user can get it with `bmo embedding download`.";

export interface ModelFiles {
  tokenizer: string;
  weights: string;
}

export interface ModelLocation {
  name: string;
  isOnHub: boolean;
  /** The model is in this folder, or will be once it is downloaded. */
  folder: string;
}

export type SearchCall = Pick<Call, "signal" | "authorize"> & { progress(text: string): void };

export function locateModel({ config, rules }: Pick<AgentRuntime, "config" | "rules">): ModelLocation {
  const name = embeddingSetting.read(config).model;
  const { cache, home } = rules.dirs;
  if (isHubName(name)) return { name, isOnHub: true, folder: join(cache, "models", name.replace("/", "--")) };
  const folder = resolve(rules.root, expandHome(name, home));
  return { name, isOnHub: false, folder };
}

export function findLayout(has: (name: string) => boolean): ModelFiles | undefined {
  return LAYOUTS.find(({ tokenizer, weights }) => has(tokenizer) && has(weights));
}

export function findModelFiles(folder: string): ModelFiles | undefined {
  const layout = findLayout((name) => existsSync(join(folder, name)));
  return layout && { tokenizer: join(folder, layout.tokenizer), weights: join(folder, layout.weights) };
}

/** Gets the model for a search. A download is tried once: after a refusal or a failure, only the disk is looked at. */
export class ModelFetcher {
  readonly #location: ModelLocation;
  readonly #env: Environment;
  #attempt: Promise<void> | undefined;

  constructor(location: ModelLocation, env: Environment) {
    this.#location = location;
    this.#env = env;
  }

  /** Throws a `Problem` that says why, if there is no model. */
  async obtainFiles(call: SearchCall): Promise<ModelFiles> {
    const { folder, isOnHub } = this.#location;
    if (isOnHub && !findModelFiles(folder)) {
      this.#attempt ??= this.#download(call);
      await unlessAborted(this.#attempt, call.signal);
    }
    const files = findModelFiles(folder);
    if (files) return files;
    if (isOnHub) throw new Problem(`The embedding model is not on disk. ${ADVICE}`);
    throw new Problem(`${folder} holds no model. Point options.embedding.model at a folder with ${NEEDED_FILES}.`);
  }

  async #download(call: SearchCall): Promise<void> {
    const { ModelHub, downloadModel } = await import("./download.ts");
    try {
      const hub = new ModelHub(this.#location.name, this.#env, (effects) => call.authorize(effects));
      // Approval comes first, so that the time that the user takes to answer is not held against the hub.
      await call.authorize([hub.effect]);
      await downloadModel(this.#location, hub, call);
    } catch (error) {
      if (call.signal.aborted) this.#attempt = undefined;
      else throw error instanceof Problem ? new Problem(`${error.message} ${ADVICE}`) : error;
    }
  }
}

/** Removes whatever in the folder has not been touched for that long. */
export function removeOlderThan(folder: string, ageMs: number): void {
  for (const path of readdirSync(folder).map((name) => join(folder, name))) {
    const touchedAt = statSync(path, { throwIfNoEntry: false })?.mtimeMs ?? Date.now();
    if (Date.now() - touchedAt > ageMs) rmSync(path, { recursive: true, force: true });
  }
}
