import * as v from "valibot";
import type { Table } from "./table.ts";

/** As model2vec, sentence-transformers' static models and BERT-like ones name it. */
const TABLE_NAME = /^(embeddings|embedding\.weight)$|word_embeddings\.weight$/;
const ARRAYS = { F32: Float32Array, F16: Float16Array, I8: Int8Array };

const Tensor = v.object({
  dtype: v.picklist(["F32", "F16", "I8"], "its numbers are not F32, F16 or I8"),
  shape: v.strictTuple([v.number(), v.number()]),
  data_offsets: v.tuple([v.number(), v.number()]),
});

/** The file is the length of a JSON header, that header, and the tensors. Only the table is read. */
export async function readSafetensors(file: Bun.BunFile): Promise<Table> {
  const dataStart = 8 + Number(new DataView(await file.slice(0, 8).arrayBuffer()).getBigUint64(0, true));
  if (dataStart > file.size) throw new Error("it is not a safetensors file");
  const header: Record<string, unknown> = await file.slice(8, dataStart).json();
  const name = Object.keys(header).find((each) => TABLE_NAME.test(each));
  if (!name) throw new Error("it has no table of token embeddings");
  const { dtype, shape, data_offsets: offsets } = v.parse(Tensor, header[name]);
  const bytes = await file.slice(dataStart + offsets[0], dataStart + offsets[1]).arrayBuffer();
  return { rows: shape[0], width: shape[1], values: new ARRAYS[dtype](bytes), zero: 0 };
}
