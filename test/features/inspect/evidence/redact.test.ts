import { expect, test } from "bun:test";
import { createRedactor, outlineSetting, outlineValue } from "../../../../src/features/inspect/evidence/redact.ts";

const redact = createRedactor(String, [["/home/ann", "~"]]);

test.each([
  ["postgres://ann:p@ss@db.test/x", "postgres://[redacted]@db.test/x"],
  ["redis://ann:a/b@db.test", "redis://[redacted]@db.test"],
  ["https://x.test/a?sig=abc&b=c", "https://x.test/[redacted]?[redacted]"],
  ["at https://x.test/s/Zx81kQpLm2Vn/mcp: down", "at https://x.test/[redacted]/[redacted]/mcp: down"],
  ["https://me:pw@x.test/v1#abc", "https://[redacted]@x.test/v1#[redacted]"],
  ["db.test/a?sig=abc&b=c", "db.test/a?sig=[redacted]&b=[redacted]"],
  ["Authorization: Token abc", "Authorization: [redacted]"],
  ['DB_PASSWORD="two words" make', "DB_PASSWORD=[redacted] make"],
  ['{"api_key": "abc"}', '{"api_key": [redacted]}'],
  ["login --api-token abc now", "login --api-token [redacted] now"],
  ["with sk-ant-abcdefghijklmnop", "with [redacted]"],
  [`with ${"a1".repeat(16)}`, "with [redacted]"],
  [`with ${"Ab3dEf9hi/".repeat(4)}`, "with [redacted]"],
  ["-----BEGIN EC PRIVATE KEY-----\nabc\n-----END EC PRIVATE KEY-----.", "[redacted]."],
  ["by ann@x.test", "by [redacted]"],
  ["/home/ann/a and /home/anna", "~/a and /home/anna"],
])("%j is redacted", (given, shown) => {
  expect(redact.text(given)).toBe(shown);
});

test("what a report needs is left alone", () => {
  const needed =
    "anthropic/claude-sonnet-5-6 gave 429 at https://api.test/v1/messages in ses_3b468bf3218f, max_tokens: 5";
  expect(redact.text(needed)).toBe(needed);
});

test("a secret that straddles the cut of a long text leaves no part behind", () => {
  expect(redact.text(`${"a ".repeat(995)}${"a1".repeat(16)}`)).not.toContain("a1");
});

test("an outline keeps labels and numbers, and no text under a key that it does not know", () => {
  expect(outlineValue({ tool: "bash", count: 2, novel: "word", name: "two words", input: { id: "mine" } })).toEqual({
    tool: "bash",
    count: 2,
    novel: "[4 characters]",
    name: "[9 characters]",
    input: "[13 characters]",
  });
});

test.each([
  { name: "acme" },
  { agent: "https://acme.test/card" },
  { id: "acme", message_id: "acme-1" },
  { source: "clients/acme" },
  { "clients/acme": 1 },
])("an outline of %j keeps no name that the user or a peer chose", (value) => {
  expect(JSON.stringify(outlineValue(value))).not.toContain("acme");
});

test("a setting that is not known to be harmless gives way to its length", () => {
  expect(outlineSetting(["acme", 3], "options.novel")).toEqual(["[4 characters]", 3]);
  expect(outlineSetting("fake/strong", "options.phase_model.planning_model")).toBe("fake/strong");
});
