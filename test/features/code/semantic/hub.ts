import { sha256 } from "../../../../src/core/hash.ts";

/** The words of one row mean the same to the tiny model. */
const MEANINGS = [
  ["car", "automobile", "vehicle"],
  ["delete", "remove", "erase"],
  ["money", "payment", "invoice"],
  ["picture", "image", "photo"],
];
const TOKENS = ["[UNK]", ...MEANINGS.flat()];
const WIDTH = MEANINGS.length;
const ROWS = TOKENS.flatMap((token) => MEANINGS.map((words) => (words.includes(token) ? 100 : -1)));

const tokenizer = JSON.stringify({
  version: "1.0",
  added_tokens: [],
  normalizer: { type: "BertNormalizer", clean_text: true, handle_chinese_chars: true, lowercase: true },
  pre_tokenizer: { type: "BertPreTokenizer" },
  post_processor: null,
  decoder: null,
  model: {
    type: "WordPiece",
    unk_token: "[UNK]",
    continuing_subword_prefix: "##",
    vocab: Object.fromEntries(TOKENS.map((token, id) => [token, id])),
  },
});

export function safetensorsModel(dtype = "F32", name = "embeddings") {
  const data = Buffer.from({ F32: Float32Array, F16: Float16Array, I8: Int8Array }[dtype].from(ROWS).buffer);
  const header = JSON.stringify({ [name]: { dtype, shape: [TOKENS.length, WIDTH], data_offsets: [0, data.length] } });
  const length = Buffer.from(BigUint64Array.of(BigInt(header.length)).buffer);
  return { "tokenizer.json": tokenizer, "model.safetensors": Buffer.concat([length, Buffer.from(header), data]) };
}

export async function onnxModel() {
  const { Writer } = await import("protobufjs");
  const number = (field, value) =>
    Writer.create()
      .uint32(field << 3)
      .uint32(value)
      .finish();
  const bytes = (field, ...pieces) =>
    Writer.create()
      .uint32((field << 3) | 2)
      .bytes(Buffer.concat(pieces.map((piece) => Buffer.from(piece))))
      .finish();
  const tensor = (name, ...rest) =>
    bytes(5, number(2, 2), bytes(8, `embeddings.word_embeddings.weight_${name}`), ...rest);
  const table = tensor(
    "quantized",
    number(1, TOKENS.length),
    number(1, WIDTH),
    bytes(
      9,
      ROWS.map((each) => each + 120),
    ),
  );
  const graph = bytes(7, tensor("zero_point", bytes(5, [120])), table);
  return { "tokenizer.json": tokenizer, "onnx/model_quantized.onnx": Buffer.concat([number(1, 7), graph]) };
}

/** Hugging Face with one model, `tiny/model`. Set `serve` to change how its weights arrive. */
export function startHub() {
  const { "model.safetensors": weights } = safetensorsModel();
  const oid = Bun.CryptoHasher.hash("sha1", `blob ${tokenizer.length}\0${tokenizer}`, "hex");
  const listing = [
    { path: "tokenizer.json", size: tokenizer.length, oid },
    { path: "model.safetensors", size: weights.length, oid: "0", lfs: { oid: sha256(weights) } },
  ];
  const routes = {
    "/api/models/tiny/model/tree/main": () => Response.json(listing),
    "/tiny/model/resolve/main/tokenizer.json": () => new Response(tokenizer),
    "/tiny/model/resolve/main/model.safetensors": () => Response.redirect("/storage/weights"),
    "/storage/weights": () => hub.serve(weights),
  };
  const server = Bun.serve({
    hostname: "127.0.0.1",
    port: 0,
    fetch(request) {
      const { pathname } = new URL(request.url);
      hub.requests.push(pathname);
      return routes[pathname]?.() ?? new Response("", { status: 404 });
    },
  });
  const hub = {
    env: { HF_ENDPOINT: server.url.href },
    requests: [],
    serve: (bytes) => new Response(bytes),
    [Symbol.dispose]: () => void server.stop(true),
  };
  return hub;
}
