import { expect, test } from "bun:test";
import { call, DONE, setUp } from "../support/bmo.ts";
import { logged } from "../support/events.ts";

const files = { big: "filler text that takes up some of the window\n".repeat(200) };
const isSummary = (request) => request.tools.length === 0;
const views = (count, limit) => ({
  calls: Array.from({ length: count }, (_, index) => ({
    name: "view",
    args: { file_path: "big", offset: index + 1, limit },
  })),
});

test("a server that counts the output limit against its window gets a lower one, and the whole history", async () => {
  using user = setUp([call("view", { file_path: "big", limit: 1 }), DONE], {
    files,
    wire: "chat",
    config: "[providers.fake.models.model]\nmax_output_tokens = 16384",
    server: { dialect: "vllm", contextWindow: 16_384 },
  });
  expect(await user.run()).toMatchObject({ code: 0, text: "Done." });
  expect(user.results()).toEqual([expect.stringContaining("1|filler")]);
  expect(logged(user, "context.compacted")).toEqual([]);
});

test.each([
  ["is made", { text: "SUMMARY" }],
  ["is rejected as too long", { status: 400, message: "prompt is too long" }],
])("when a summary %s, no call is parted from its result, and the log loses nothing", async (_, summary) => {
  // Batches of changing size move the cut through every place in an exchange. The server refuses a split pair.
  const steps = Array.from({ length: 40 }, (_, step) => views(1 + (step % 4), 5 + ((step * 17) % 41)));
  const callCount = steps.flatMap(({ calls }) => calls).length;
  using user = setUp((request) => (isSummary(request) ? summary : (steps.shift() ?? DONE)), {
    files,
    config: "[providers.fake.models.model]\ncontext_window = 8000\n[options.pruning]\nenabled = false",
    server: { contextWindow: 8000 },
  });
  expect(await user.run()).toMatchObject({ code: 0, text: "Done." });
  expect(user.server.rejections).toEqual([]);
  expect(logged(user, "context.compacted").length).toBeGreaterThan(3);
  const results = logged(user, "call.finished").map(({ content }) => content[0].text);
  expect(results).toEqual(Array(callCount).fill(expect.stringContaining("5|filler")));
});
