// What recall by keywords costs the first request: its delay from the start of `bmo run`, and its tokens.
import { join } from "node:path";
import { countTokens } from "gpt-tokenizer";
import { MAX_FACTS_IN_SCOPE, SCOPES } from "../../src/features/knowledge/memory/fact.ts";
import { FactStore } from "../../src/features/knowledge/memory/store.ts";
import { DONE, setUp } from "../../test/support/bmo.ts";
import { median } from "./rig/trial.ts";

const RUNS = 21;
const PROMPT = "Why does the build of service7 fail when the queue is full?";

const cases = [0, 50, SCOPES.length * MAX_FACTS_IN_SCOPE].map((facts) => {
  const user = setUp(() => DONE);
  const store = new FactStore(join(user.data, "memory.db"), user.cwd);
  for (let index = 0; index < facts; index++) {
    const text = `The build of service${index % 400} needs the queue on port ${index}, and fails without it`;
    store.save({ text, scope: index % 2 ? "user" : "project", author: "user" });
  }
  store.close();
  return { facts, user, delays: [] as number[] };
});

for (let run = 0; run < RUNS; run++) {
  for (const { user, delays } of cases) {
    const startedAt = performance.now();
    await user.bmo("run", PROMPT);
    delays.push((user.server.requests.at(-1)?.receivedAt ?? Number.NaN) - startedAt);
  }
}

for (const { facts, user, delays } of cases) {
  const tokens = countTokens(user.server.requests.at(-1)?.userTexts.slice(0, -1).join("") ?? "");
  const delay = median(delays).toFixed(1);
  console.log(`${facts} facts: first request after ${delay} ms (median), with ${tokens} tokens of recall`);
  user.server.stop();
}
