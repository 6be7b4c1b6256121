import { expect, test } from "bun:test";
import { openSession } from "../../../support/project.ts";

test("a fact that a compaction has summarised away is recalled again, unless it was deleted", async () => {
  const answer = { text: "A long answer. ".repeat(400) };
  await using user = await openSession(({ tools }) => (tools.length > 0 ? answer : { text: "A summary." }), {
    config: "[options.pruning]\nturn_protection_turns = 1",
  });
  for (const text of ["Deploys need the VPN", "Deploys are on Fridays"]) await user.slash("memory add", { text });
  for (const text of ["deploy", "thanks", "more"]) await user.control("prompt", { text });
  await user.slash("compact");
  await user.slash("memory delete", { id: "mem_2" });
  await user.control("prompt", { text: "deploy" });
  const sent = user.server.requests.at(-1).userTexts.join("\n");
  expect(sent.match(/A summary\.|VPN|Fridays|they said: mem_2/g)).toEqual(["A summary.", "they said: mem_2", "VPN"]);
});
