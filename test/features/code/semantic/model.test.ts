import { expect, test } from "bun:test";
import { defaultConfig } from "../../../../src/config/load.ts";
import { dot } from "../../../../src/core/embedder.ts";
import { semanticFeature } from "../../../../src/features/code/semantic/index.ts";
import { findModelFiles } from "../../../../src/features/code/semantic/model/location.ts";
import { loadEmbedder } from "../../../../src/features/code/semantic/model/model.ts";
import { schema } from "../../../support/schema.ts";
import { scratch, writeTree } from "../../../support/scratch.ts";
import { onnxModel, safetensorsModel } from "./hub.ts";

const { signal } = new AbortController();
const onnx = await onnxModel();

test.each([
  ["model2vec", safetensorsModel()],
  ["a half-precision static model", safetensorsModel("F16", "embedding.weight")],
  ["an 8-bit BERT", safetensorsModel("I8", "embeddings.word_embeddings.weight")],
  ["quantized ONNX", onnx],
])("%s gives vectors of length 1 that are close for like meanings", async (_, files) => {
  const embedder = await loadEmbedder(findModelFiles(scratch(files)));
  const [car, vehicle, photo, unknown] = await embedder.embed(["the Car", "newVehicle", "photo", "zzz"], signal);
  expect(dot(car, vehicle)).toBeCloseTo(1);
  expect(dot(car, photo)).toBeCloseTo(0, 1);
  expect([...unknown]).toEqual([0, 0, 0, 0]);
});

test.each([
  ["model.safetensors", "version https://git-lfs.github.com/spec/v1", "not a safetensors file"],
  ["model.safetensors", safetensorsModel()["model.safetensors"].subarray(0, -8), "cut short"],
  ["model.safetensors", safetensorsModel("F32", "other")["model.safetensors"], "no table of token embeddings"],
  ["onnx/model_quantized.onnx", onnx["onnx/model_quantized.onnx"].subarray(0, -8), "cut short"],
])("a broken %s is refused with its cause", async (name, content, cause) => {
  const files = findModelFiles(scratch({ ...safetensorsModel(), [name]: content }));
  await expect(loadEmbedder(files)).rejects.toThrow(cause);
});

test("other features get an embedder once a model is on disk, and never when embedding is off", async () => {
  const home = scratch();
  const finder = (enabled) => {
    const { config } = defaultConfig(schema);
    const options = { ...config.options, embedding: { enabled, model: "~/" } };
    return semanticFeature.create({
      config: { options },
      rules: { dirs: { home } },
      options: {},
      service: () => ({ isLocal: true }),
    }).service.findEmbedder;
  };
  const find = finder(true);
  expect(await find()).toBeUndefined();
  writeTree(home, safetensorsModel());
  expect(await (await find()).embed(["car"], signal)).toHaveLength(1);
  expect(await finder(false)()).toBeUndefined();
});
