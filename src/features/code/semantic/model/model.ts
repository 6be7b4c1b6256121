import { dirname } from "node:path";
import { Tokenizer } from "@huggingface/tokenizers";
import { dot, type Embedder } from "../../../../core/embedder.ts";
import { getErrorMessage, Problem } from "../../../../core/errors.ts";
import { formatSize } from "../../../../core/format.ts";
import { keywordsOf } from "../words.ts";
import { MAX_MODEL_BYTES, type ModelFiles } from "./location.ts";
import { readOnnx } from "./onnx.ts";
import { readSafetensors } from "./safetensors.ts";
import type { Table } from "./table.ts";

/** Part of a model's id. Raise it when the same text would get another vector. */
const RECIPE = 1;
const MAX_REMEMBERED_WORDS = 200_000;

/** How much each token counts. */
export type Bag = Map<number, number>;

/** A text's vector is the weighted sum of its tokens' vectors, so no network is run. */
export class Model {
  readonly id: string;
  readonly width: number;
  readonly #table: Table;
  readonly #tokenizer: Tokenizer;
  readonly #unknown: number | undefined;
  readonly #tokens = new Map<string, number[]>();

  constructor(table: Table, tokenizerJson: string) {
    const description = JSON.parse(tokenizerJson.replace(/^\ufeff/, ""));
    this.#table = table;
    this.#tokenizer = new Tokenizer(description, {});
    this.#unknown = description.model.unk_id ?? this.#tokenizer.token_to_id(description.model.unk_token ?? "");
    this.width = table.width;
    this.id = `${RECIPE}-${Bun.hash(table.values, Bun.hash(tokenizerJson)).toString(16)}`;
    if (table.width < 1 || table.values.length !== table.rows * table.width) throw new Error("its table is cut short");
    if (this.#tokenizer.get_vocab(false).size > table.rows) throw new Error("its table lacks rows for some tokens");
  }

  tokensOf(word: string): number[] {
    let tokens = this.#tokens.get(word);
    if (tokens) return tokens;
    const { ids } = this.#tokenizer.encode(word, { add_special_tokens: false });
    tokens = ids.filter((token) => token !== this.#unknown && token < this.#table.rows);
    if (this.#tokens.size >= MAX_REMEMBERED_WORDS) this.#tokens.clear();
    this.#tokens.set(word, tokens);
    return tokens;
  }

  /** A token counts by the root of how often it occurs, so that repetition does not drown the rest. */
  bagOf(words: string[]): Bag {
    const bag: Bag = new Map();
    for (const word of words) for (const token of this.tokensOf(word)) bag.set(token, (bag.get(token) ?? 0) + 1);
    for (const [token, count] of bag) bag.set(token, Math.sqrt(count));
    return bag;
  }

  /** Of length 1, or all zero if the bag is empty. */
  vectorOf(bag: Bag): Float32Array {
    const { values, width, zero } = this.#table;
    const vector = new Float32Array(width);
    for (const [token, weight] of bag) {
      const row = token * width;
      for (let at = 0; at < width; at++) {
        vector[at] = (vector[at] as number) + weight * ((values[row + at] as number) - zero);
      }
    }
    const length = Math.sqrt(dot(vector, vector)) || 1;
    for (let at = 0; at < width; at++) vector[at] = (vector[at] as number) / length;
    return vector;
  }
}

export async function loadModel({ weights, tokenizer }: ModelFiles): Promise<Model> {
  try {
    const file = Bun.file(weights);
    if (file.size > MAX_MODEL_BYTES) throw new Error(`it is larger than ${formatSize(MAX_MODEL_BYTES)}`);
    const table = await (weights.endsWith(".onnx") ? readOnnx : readSafetensors)(file);
    return new Model(table, await Bun.file(tokenizer).text());
  } catch (error) {
    const advice = "Choose another model, or mend a downloaded one with `bmo embedding download`.";
    throw new Problem(`The model in ${dirname(tokenizer)} cannot be used: ${getErrorMessage(error)}. ${advice}`);
  }
}

export async function loadEmbedder(files: ModelFiles): Promise<Embedder> {
  const model = await loadModel(files);
  return {
    id: model.id,
    async embed(texts, signal) {
      signal.throwIfAborted();
      return texts.map((text) => model.vectorOf(model.bagOf(keywordsOf(text))));
    },
  };
}
