// Loads a model's table of token embeddings from a safetensors or ONNX file, and turns text into vectors with it.
import { dirname } from "node:path";
import { Tokenizer } from "@huggingface/tokenizers";
import * as v from "valibot";
import { dot, type Embedder } from "../../../../core/embedder.ts";
import { getErrorMessage, Problem } from "../../../../core/errors.ts";
import { formatSize } from "../../../../core/format.ts";
import { extractKeywords } from "../words.ts";
import { MAX_MODEL_BYTES, type ModelFiles } from "./location.ts";

/** This number is part of a model's id. Raise it when the same text would get another vector. */
const EMBEDDING_VERSION = 1;
const MAX_REMEMBERED_WORDS = 200_000;

/** The table has these names in model2vec, in sentence-transformers' static models and in BERT-like ones. */
const TABLE_NAME = /^(embeddings|embedding\.weight)$|word_embeddings\.weight$/;
const ARRAYS = { F32: Float32Array, F16: Float16Array, I8: Int8Array };

const Tensor = v.object({
  dtype: v.picklist(["F32", "F16", "I8"], "its numbers are not F32, F16 or I8"),
  shape: v.strictTuple([v.number(), v.number()]),
  data_offsets: v.tuple([v.number(), v.number()]),
});

/** These field numbers and data types come from onnx.proto. */
const MODEL_GRAPH = 7;
const GRAPH_INITIALIZER = 5;
const TENSOR = { dims: 1, dataType: 2, int32Data: 5, name: 8, rawData: 9 };
const UINT8 = 2;

/** The table has a vector for each token, row after row. A number's worth is its distance from `zero`. */
interface EmbeddingTable {
  rows: number;
  width: number;
  values: Uint8Array | Int8Array | Float16Array | Float32Array;
  zero: number;
}

/** Maps each token to how much it counts. */
export type TokenWeights = Map<number, number>;

type Fields = Map<number, (number | Buffer)[]>;

/** A text's vector is the weighted sum of its tokens' vectors, so no network is run. */
export class EmbeddingModel {
  readonly id: string;
  readonly width: number;
  readonly #table: EmbeddingTable;
  readonly #tokenizer: Tokenizer;
  readonly #unknown: number | undefined;
  readonly #tokens = new Map<string, number[]>();

  constructor(table: EmbeddingTable, tokenizerJson: string) {
    const description = JSON.parse(tokenizerJson.replace(/^\ufeff/, ""));
    this.#table = table;
    this.#tokenizer = new Tokenizer(description, {});
    this.#unknown = description.model.unk_id ?? this.#tokenizer.token_to_id(description.model.unk_token ?? "");
    this.width = table.width;
    this.id = `${EMBEDDING_VERSION}-${Bun.hash(table.values, Bun.hash(tokenizerJson)).toString(16)}`;
    if (table.width < 1 || table.values.length !== table.rows * table.width) throw new Error("its table is cut short");
    if (this.#tokenizer.get_vocab(false).size > table.rows) throw new Error("its table lacks rows for some tokens");
  }

  tokenize(word: string): number[] {
    let tokens = this.#tokens.get(word);
    if (tokens) return tokens;
    const { ids } = this.#tokenizer.encode(word, { add_special_tokens: false });
    tokens = ids.filter((token) => token !== this.#unknown && token < this.#table.rows);
    if (this.#tokens.size >= MAX_REMEMBERED_WORDS) this.#tokens.clear();
    this.#tokens.set(word, tokens);
    return tokens;
  }

  /** A token counts by the root of how often it occurs, so that repetition does not drown the rest. */
  weighTokens(words: string[]): TokenWeights {
    const bag: TokenWeights = new Map();
    for (const word of words) for (const token of this.tokenize(word)) bag.set(token, (bag.get(token) ?? 0) + 1);
    for (const [token, count] of bag) bag.set(token, Math.sqrt(count));
    return bag;
  }

  /** Returns a vector of length 1, or all zeros if there are no tokens. */
  toVector(bag: TokenWeights): Float32Array {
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

export async function loadModel({ weights, tokenizer }: ModelFiles): Promise<EmbeddingModel> {
  try {
    const file = Bun.file(weights);
    if (file.size > MAX_MODEL_BYTES) throw new Error(`it is larger than ${formatSize(MAX_MODEL_BYTES)}`);
    const table = await (weights.endsWith(".onnx") ? readOnnx : readSafetensors)(file);
    return new EmbeddingModel(table, await Bun.file(tokenizer).text());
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
      return texts.map((text) => model.toVector(model.weighTokens(extractKeywords(text))));
    },
  };
}

/** The file is the length of a JSON header, that header, and the tensors. Only the table is read. */
async function readSafetensors(file: Bun.BunFile): Promise<EmbeddingTable> {
  const dataStart = 8 + Number(new DataView(await file.slice(0, 8).arrayBuffer()).getBigUint64(0, true));
  if (dataStart > file.size) throw new Error("it is not a safetensors file");
  const header: Record<string, unknown> = await file.slice(8, dataStart).json();
  const name = Object.keys(header).find((each) => TABLE_NAME.test(each));
  if (!name) throw new Error("it has no table of token embeddings");
  const { dtype, shape, data_offsets: offsets } = v.parse(Tensor, header[name]);
  const bytes = await file.slice(dataStart + offsets[0], dataStart + offsets[1]).arrayBuffer();
  return { rows: shape[0], width: shape[1], values: new ARRAYS[dtype](bytes), zero: 0 };
}

/** Takes the token table out of a quantized model. */
async function readOnnx(file: Bun.BunFile): Promise<EmbeddingTable> {
  const [graph] = getBytes(parseFields(Buffer.from(await file.arrayBuffer())), MODEL_GRAPH);
  const tensors = graph ? getBytes(parseFields(graph), GRAPH_INITIALIZER).map(parseFields) : [];
  const named = (ending: string): Fields | undefined =>
    tensors.find((tensor) => String(getBytes(tensor, TENSOR.name)[0]).endsWith(`word_embeddings.weight_${ending}`));
  const [table, zeroPoint] = [named("quantized"), named("zero_point")];
  const [values] = table ? getBytes(table, TENSOR.rawData) : [];
  if (!table || !zeroPoint || !values || getNumbers(table, TENSOR.dataType)[0] !== UINT8) {
    throw new Error("it has no table of 8-bit token embeddings");
  }
  const [rows = 0, width = 0] = getNumbers(table, TENSOR.dims);
  const zero = getBytes(zeroPoint, TENSOR.rawData)[0]?.[0] ?? getNumbers(zeroPoint, TENSOR.int32Data)[0] ?? 0;
  // The values are copied, so that the rest of the file can be freed.
  return { rows, width, zero, values: new Uint8Array(values) };
}

class Cursor {
  readonly #bytes: Buffer;
  #at = 0;

  constructor(bytes: Buffer) {
    this.#bytes = bytes;
  }

  get isDone(): boolean {
    return this.#at >= this.#bytes.length;
  }

  take(length: number): Buffer {
    if (!(this.#at + length <= this.#bytes.length)) throw new Error("it is cut short, or is not an ONNX file");
    this.#at += length;
    return this.#bytes.subarray(this.#at - length, this.#at);
  }

  varint(): number {
    for (let value = 0, scale = 1; ; scale *= 128) {
      const byte = this.take(1).readUint8();
      value += (byte & 127) * scale;
      if (byte < 128) return value;
    }
  }
}

/** Parses one level of a protobuf message. */
function parseFields(bytes: Buffer): Fields {
  const fields: Fields = new Map();
  for (const cursor = new Cursor(bytes); !cursor.isDone; ) {
    const tag = cursor.varint();
    const [number, type] = [tag >>> 3, tag & 7];
    if (number === 0 || ![0, 1, 2, 5].includes(type)) throw new Error("it is not an ONNX file");
    const value = type === 0 ? cursor.varint() : cursor.take(type === 2 ? cursor.varint() : type === 1 ? 8 : 4);
    fields.getOrInsert(number, []).push(value);
  }
  return fields;
}

function getBytes(fields: Fields, number: number): Buffer[] {
  return (fields.get(number) ?? []).filter((value) => typeof value !== "number");
}

/** A repeated number may be packed or not. */
function getNumbers(fields: Fields, number: number): number[] {
  return (fields.get(number) ?? []).flatMap((value) => {
    if (typeof value === "number") return [value];
    const numbers: number[] = [];
    for (const cursor = new Cursor(value); !cursor.isDone; ) numbers.push(cursor.varint());
    return numbers;
  });
}
