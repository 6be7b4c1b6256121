import { expect, test } from "bun:test";
import { defaultConfig } from "../../../../src/config/load.ts";
import { dot } from "../../../../src/core/embedder.ts";
import { semanticFeature } from "../../../../src/features/code/semantic/index.ts";
import { filesIn } from "../../../../src/features/code/semantic/model/location.ts";
import { loadEmbedder } from "../../../../src/features/code/semantic/model/model.ts";
import { Sidecar } from "../../../../src/features/code/semantic/sidecar/sidecar.ts";
import { isRunning, until } from "../../../support/bmo.ts";
import { schema } from "../../../support/schema.ts";
import { scratch, writeTree } from "../../../support/scratch.ts";
import { onnxModel, safetensorsModel } from "./hub.ts";

const { signal } = new AbortController();
const onnx = await onnxModel();
const QUESTION = { words: new Map([["car", 1]]), candidates: [], limit: 5, patienceMs: 0 };

test.each([
  ["model2vec", safetensorsModel()],
  ["a half-precision static model", safetensorsModel("F16", "embedding.weight")],
  ["an 8-bit BERT", safetensorsModel("I8", "embeddings.word_embeddings.weight")],
  ["quantized ONNX", onnx],
])("%s gives vectors of length 1 that are close for like meanings", async (_, files) => {
  const embedder = await loadEmbedder(filesIn(scratch(files)));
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
  const files = filesIn(scratch({ ...safetensorsModel(), [name]: content }));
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

const launch = (more) => new Sidecar({ folder: scratch(), files: filesIn(scratch(onnx)), env: {}, ...more });

test("an idle sidecar goes", async () => {
  const { pid } = launch({ idleMs: 50 });
  expect(pid).toBeNumber();
  await until(() => !isRunning(pid));
});

test("a sidecar that hangs is ended, and the question fails with the reason", async () => {
  const sidecar = launch({ answerMs: 50 });
  const { pid } = sidecar;
  process.kill(pid, "SIGSTOP");
  await expect(sidecar.ask(QUESTION, signal)).rejects.toThrow("did not answer");
  await until(() => !isRunning(pid));
});
