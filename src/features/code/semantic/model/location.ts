import { existsSync } from "node:fs";
import { join, resolve } from "node:path";
import type { AgentRuntime } from "../../../../agent/index.ts";
import { expandHome } from "../../../../workspace/paths.ts";
import { embeddingSetting, isHubName } from "../settings.ts";

export interface ModelFiles {
  tokenizer: string;
  weights: string;
}

/** Where the publishers of models put the files. The smallest form comes first. */
const LAYOUTS: ModelFiles[] = [
  { tokenizer: "tokenizer.json", weights: "onnx/model_quantized.onnx" },
  { tokenizer: "tokenizer.json", weights: "model.safetensors" },
  { tokenizer: "0_StaticEmbedding/tokenizer.json", weights: "0_StaticEmbedding/model.safetensors" },
];

export const NEEDED_FILES = "tokenizer.json, and model.safetensors or onnx/model_quantized.onnx";

export const MAX_MODEL_BYTES = 512 * 1024 * 1024;

export interface Location {
  name: string;
  isOnHub: boolean;
  /** Where it is, or will be once it is downloaded. */
  folder: string;
}

export function locateModel({ config, rules }: Pick<AgentRuntime, "config" | "rules">): Location {
  const name = embeddingSetting.read(config).model;
  const { cache, home } = rules.dirs;
  if (isHubName(name)) return { name, isOnHub: true, folder: join(cache, "models", name.replace("/", "--")) };
  const folder = resolve(rules.root, expandHome(name, home));
  return { name, isOnHub: false, folder };
}

export function layoutAmong(has: (name: string) => boolean): ModelFiles | undefined {
  return LAYOUTS.find(({ tokenizer, weights }) => has(tokenizer) && has(weights));
}

export function filesIn(folder: string): ModelFiles | undefined {
  const layout = layoutAmong((name) => existsSync(join(folder, name)));
  return layout && { tokenizer: join(folder, layout.tokenizer), weights: join(folder, layout.weights) };
}
