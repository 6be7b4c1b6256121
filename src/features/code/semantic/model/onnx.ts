import type { Table } from "./table.ts";

/** Field numbers and data types, from onnx.proto. */
const MODEL_GRAPH = 7;
const GRAPH_INITIALIZER = 5;
const TENSOR = { dims: 1, dataType: 2, int32Data: 5, name: 8, rawData: 9 };
const UINT8 = 2;

type Fields = Map<number, (number | Buffer)[]>;

/** Takes the token table out of a quantized model. */
export async function readOnnx(file: Bun.BunFile): Promise<Table> {
  const [graph] = bytesIn(fieldsOf(Buffer.from(await file.arrayBuffer())), MODEL_GRAPH);
  const tensors = graph ? bytesIn(fieldsOf(graph), GRAPH_INITIALIZER).map(fieldsOf) : [];
  const named = (ending: string): Fields | undefined =>
    tensors.find((tensor) => String(bytesIn(tensor, TENSOR.name)[0]).endsWith(`word_embeddings.weight_${ending}`));
  const [table, zeroPoint] = [named("quantized"), named("zero_point")];
  const [values] = table ? bytesIn(table, TENSOR.rawData) : [];
  if (!table || !zeroPoint || !values || numbersIn(table, TENSOR.dataType)[0] !== UINT8) {
    throw new Error("it has no table of 8-bit token embeddings");
  }
  const [rows = 0, width = 0] = numbersIn(table, TENSOR.dims);
  const zero = bytesIn(zeroPoint, TENSOR.rawData)[0]?.[0] ?? numbersIn(zeroPoint, TENSOR.int32Data)[0] ?? 0;
  // A copy, so that the rest of the file can be freed.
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

/** One level of a protobuf message. */
function fieldsOf(bytes: Buffer): Fields {
  const fields: Fields = new Map();
  for (const cursor = new Cursor(bytes); !cursor.isDone; ) {
    const tag = cursor.varint();
    const [number, type] = [tag >>> 3, tag & 7];
    if (number === 0 || ![0, 1, 2, 5].includes(type)) throw new Error("it is not an ONNX file");
    const value = type === 0 ? cursor.varint() : cursor.take(type === 2 ? cursor.varint() : type === 1 ? 8 : 4);
    if (!fields.has(number)) fields.set(number, []);
    fields.get(number)?.push(value);
  }
  return fields;
}

function bytesIn(fields: Fields, number: number): Buffer[] {
  return (fields.get(number) ?? []).filter((value) => typeof value !== "number");
}

/** A repeated number may be packed or not. */
function numbersIn(fields: Fields, number: number): number[] {
  return (fields.get(number) ?? []).flatMap((value) => {
    if (typeof value === "number") return [value];
    const numbers: number[] = [];
    for (const cursor = new Cursor(value); !cursor.isDone; ) numbers.push(cursor.varint());
    return numbers;
  });
}
