import { expect, test } from "bun:test";
import { findModelFiles } from "../../../../src/features/code/semantic/model/location.ts";
import { Sidecar } from "../../../../src/features/code/semantic/sidecar/client.ts";
import { isRunning, until } from "../../../support/bmo.ts";
import { scratch } from "../../../support/scratch.ts";
import { onnxModel } from "./hub.ts";

const { signal } = new AbortController();
const onnx = await onnxModel();
const QUERY = { words: new Map([["car", 1]]), candidates: [], limit: 5, waitMs: 0 };

const launch = (more) => new Sidecar({ folder: scratch(), files: findModelFiles(scratch(onnx)), env: {}, ...more });

test("an idle sidecar goes", async () => {
  const { pid } = launch({ idleMs: 50 });
  expect(pid).toBeNumber();
  await until(() => !isRunning(pid));
});

test("a sidecar that hangs is ended, and the query fails with the reason", async () => {
  const sidecar = launch({ answerMs: 50 });
  const { pid } = sidecar;
  process.kill(pid, "SIGSTOP");
  await expect(sidecar.ask(QUERY, signal)).rejects.toThrow("did not answer");
  await until(() => !isRunning(pid));
});
