// These tests talk to a real model, so they run only when BMO_LIVE_MODEL names one. See docs/live-test.md.
import { describe, expect, setDefaultTimeout, test } from "bun:test";
import { binary } from "../../scripts/binary.ts";
import { outcomeOf } from "../support/bmo.ts";
import { scratch } from "../support/scratch.ts";

const { BMO_LIVE_MODEL: model = "", BMO_LIVE_URL: url } = process.env;
const [provider, ...id] = model.split("/");
const isLocal = ["llamacpp", "ollama", "lmstudio"].includes(provider);

// A small model on one core reads slowly.
setDefaultTimeout(600_000);

/** The agent has a short prompt and one tool, so that a tiny model can follow. */
const config = `model = ${JSON.stringify(model)}
[providers.${provider}]
${url ? `base_url = ${JSON.stringify(url)}` : ""}
models.${JSON.stringify(id.join("/"))}.max_output_tokens = ${isLocal ? 100 : 4000}
[agents.coder]
prompt = "You use tools."
tools.allowed = ["view"]`;

/** The task runs with the caller's own credentials, but with config and data of its own. */
async function run(task, files = {}) {
  const env = { ...process.env, BMO_GLOBAL_CONFIG: scratch({ "bmo.toml": config }), BMO_GLOBAL_DATA: scratch() };
  const command = [binary, "run", task, "--format", "stream-json", "--max-turns", "3"];
  const child = Bun.spawn(command, { cwd: scratch(files), env, stdin: "ignore", stdout: "pipe", stderr: "pipe" });
  const events = Bun.JSONL.parse((await outcomeOf(child)).stdout);
  const dataOf = (type) => events.filter((event) => event.type === type).map((event) => event.data);
  return { result: events.at(-1), dataOf };
}

describe.skipIf(!model)(`a real model ${model}`, () => {
  test("streams an answer, and counts its tokens", async () => {
    const { result, dataOf } = await run("What is the capital of France? Answer in a sentence, without tools.");
    expect(result).toMatchObject({ status: "completed", text: expect.stringContaining("Paris") });
    expect(
      dataOf("delta.text")
        .map(({ text }) => text)
        .join(""),
    ).toContain(result.text);
    expect(result.usage.output_tokens).toBeGreaterThan(0);
  });

  test("calls a tool, and takes its result back", async () => {
    const { dataOf } = await run('Call the view tool with file_path "note.txt".', {
      "note.txt": "The word is pelican.\n",
    });
    expect(dataOf("call.finished")[0].content[0].text).toContain("pelican");
    expect(dataOf("model.replied").length).toBeGreaterThan(1);
    expect(dataOf("model.retried")).toEqual([]);
  });

  // A hosted model's window takes too much money to fill.
  test.skipIf(provider !== "llamacpp")("goes on after the server reports an overflow", async () => {
    // Each digit is a token, so this looks as if it fits into 4,096 and does not.
    const files = { "note.txt": `${"1234567890".repeat(10)}\n`.repeat(42) };
    const { result, dataOf } = await run('Call the view tool with file_path "note.txt".', files);
    expect(dataOf("context.compacted")).toContainEqual(expect.objectContaining({ cause: "overflow" }));
    expect(dataOf("model.replied").length).toBeGreaterThan(1);
    expect(result.status).not.toBe("failed");
  });
});
