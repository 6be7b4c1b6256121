import { Database } from "bun:sqlite";
import { expect, test } from "bun:test";
import { rmSync } from "node:fs";
import { join } from "node:path";
import { openProject } from "../../src/app.ts";
import { WIRES } from "../providers/support.ts";
import { call, DONE, setUp } from "../support/bmo.ts";
import { logged } from "../support/events.ts";
import { startFakeModel } from "../support/fake-model/index.ts";

const PIXEL = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg==";
const files = {
  "a.png": Buffer.from(PIXEL, "base64"),
  big: "filler text that takes up some of the window\n".repeat(900),
};
const view = (file_path, more = {}) => ({ thinking: "Look first.", ...call("view", { file_path, ...more }) });
const SMALL_WINDOW = "[providers.fake.models.model]\ncontext_window = 6000\nmax_output_tokens = 1024\n";
const NO_PRUNING = "[options.pruning]\nenabled = false\n";

/** This rebuilds every attempt of every step of every run, with no config and no key. */
async function rebuilt(user, session = undefined) {
  rmSync(join(user.home, ".config"), { recursive: true, force: true });
  const project = openProject({ folder: user.cwd, env: { HOME: user.home } });
  const use = (name, input) =>
    project.invoke(
      project.operations.find(({ names }) => names.cli === name),
      input,
      { session },
    );
  const bodies = [];
  for (const { run_id: run } of (await use("debugger [run]", {})).runs) {
    for (let step = 1; step <= (await use("debugger [run]", { run })).run.steps; step++) {
      for (let attempt = 1, attempts = 1; attempt <= attempts; attempt++) {
        const request = await use("debugger --request <step>", { run, step: `${step}.${attempt}` });
        expect(request.is_exact).toBe(true);
        bodies.push(request.body);
        attempts = request.attempts;
      }
    }
  }
  await project.close();
  return bodies;
}

const received = (...servers) =>
  servers
    .flatMap((server) => server.requests)
    .sort((a, b) => a.receivedAt - b.receivedAt)
    .map((request) => request.body);

test.each(WIRES)(
  "on %s, rebuilt requests equal those received, across compaction and a provider switch",
  async (wire) => {
    let step = 0;
    const script = (request) => {
      if (request.tools.length === 0) return { text: "SUMMARY" };
      if (step++ === 0) return view("a.png");
      return step < 10 ? view("big", { offset: step, limit: 70 }) : DONE;
    };
    using other = startFakeModel([view("a.png"), DONE]);
    const otherToml = other.providerToml(WIRES[(WIRES.indexOf(wire) + 1) % 4]).replace(".fake]", ".other]");
    using user = setUp(script, { wire, files, config: SMALL_WINDOW + NO_PRUNING + otherToml });
    expect(await user.run("--effort", "high")).toMatchObject({ code: 0 });
    user.write({ "AGENTS.md": "A new rule." });
    expect(await user.run("-c", "--model", "other/model", "--attach", "a.png")).toMatchObject({ code: 0 });
    expect(await user.run("-c", "--model", "fake/model", "--effort", "low")).toMatchObject({ code: 0 });

    expect(logged(user, "context.summarised").length).toBeGreaterThan(0);
    expect(other.requests.at(-1).images.length).toBeGreaterThan(0);
    expect(await rebuilt(user)).toEqual(received(user.server, other));
    expect(Math.max(...logged(user, "model.asked").map((asked) => JSON.stringify(asked).length))).toBeLessThan(400);
  },
);

test.each(WIRES)(
  "on %s, each attempt is rebuilt: adjusted, capped, without an image and on a fallback",
  async (wire) => {
    using other = startFakeModel([DONE]);
    const config =
      "max_retries = 1\n[providers.fake.models.claude-sonnet-5-6]\nmax_output_tokens = 32000\n" +
      `[options.tpm_recovery]\nprovider_model_fallback = ["other/model"]\n` +
      other.providerToml("chat").replace(".fake]", ".other]");
    const steps = [
      { status: 400, message: "Unsupported parameter: effort" },
      { status: 429, message: "Rate limit reached for output tokens per minute", retryAfter: 0 },
      view("a.png"),
      { status: 400, message: "Could not process image" },
      view("big", { limit: 2 }),
      { status: 503, retryAfter: 0 },
      { status: 503, retryAfter: 0 },
    ];
    using user = setUp(steps, { wire, files, config });
    expect(await user.run("--model", "fake/claude-sonnet-5-6", "--effort", "high")).toMatchObject({ code: 0 });
    const recoveries = logged(user, "model.retried").map(({ step }) => step);
    expect(recoveries).toEqual(["adjust_request", "lower_output_cap", "adjust_request", "retry", "other_provider"]);
    expect(await rebuilt(user)).toEqual(received(user.server, other));
  },
);

test.each(["vertex", "vertex/claude-sonnet-5-6", "bedrock", "bedrock/openai.gpt-6.2-sol", "azure"])(
  "requests to %s are rebuilt without its credentials",
  async (model) => {
    using user = setUp([view("a.png"), DONE], { files });
    const { url, key } = user.server;
    Object.assign(user.env, {
      ...{ GOOGLE_VERTEX_BASE_URL: url, GOOGLE_CLOUD_PROJECT: "p-1", GOOGLE_OAUTH_ACCESS_TOKEN: key },
      ...{ AWS_BEDROCK_BASE_URL: url, AWS_REGION: "eu-west-1", AWS_BEARER_TOKEN_BEDROCK: key },
      ...{ AZURE_OPENAI_ENDPOINT: url, AZURE_OPENAI_API_KEY: key, AWS_EC2_METADATA_DISABLED: "true" },
    });
    expect(await user.run("--model", model, "--effort", "high")).toMatchObject({ code: 0 });
    expect(await rebuilt(user)).toEqual(received(user.server));
  },
);

test("a summary is rebuilt when earlier prompts had been set aside, and after /compact", async () => {
  const script = (request) => ({ text: request.tools.length === 0 ? "SUMMARY" : "An answer at length. ".repeat(250) });
  using user = setUp(script, { config: SMALL_WINDOW });
  for (let run = 0; run < 5; run++) await user.bmo("run", `${run} a long prompt `.repeat(260), ...(run ? ["-c"] : []));
  const project = openProject({ folder: user.cwd, env: user.env });
  await project.invoke(
    project.operations.find(({ names }) => names.slash?.startsWith("compact")),
    {},
  );
  await project.close();
  expect(logged(user, "model.asked").map(({ summary }) => summary?.messages)).toContainEqual(expect.any(Array));
  expect(await rebuilt(user)).toEqual(received(user.server));
});

test("the command prints the body of a failed step too, and says when it is not what was sent", async () => {
  using user = setUp([view("a.png"), { status: 401 }], { files });
  const { run_id } = await user.run();
  const exact = await user.bmo("debugger", run_id, "--request", "2");
  expect(exact).toMatchObject({ code: 0 });
  expect(JSON.parse(exact.stdout)).toEqual(user.server.requests[1].body);
  expect(user.server.requests).toHaveLength(2);

  for (const step of ["0", "3", "1.2", "last"]) {
    expect(await user.bmo("debugger", "--request", step), step).toMatchObject({ code: 2 });
  }
  expect((await user.bmo("debugger", "--request", "1", "--html", "x")).stderr).toContain("not both");

  using stored = new Database(join(user.data, "bmo.db"));
  stored.run("UPDATE events SET data = replace(data, 'the task', 'another task')");
  expect(await user.bmo("debugger", "--request", "2")).toMatchObject({
    code: 1,
    stdout: expect.stringMatching(/^This is not exactly what was sent/),
  });
});
