import { expect, test } from "bun:test";
import { findConfigSecrets } from "../../src/config/secrets.ts";
import { displaySetting, displayValue } from "../../src/config/trust.ts";
import { schema } from "../support/schema.ts";

const secretsOf = (config) => [...new Set(findConfigSecrets(config, schema).map(({ value }) => value))].filter(Boolean);

test("secrets are found in headers, variables, arguments and URLs, and ordinary values are left alone", () => {
  const args = ["--token", "t1", "--api-key=t2", "DB_PASSWORD=t3", "Authorization: Bearer t4", "postgres://u:t5@db/x"];
  const plain = ["--key", "./server.pem", "--root", "/srv/docs"];
  const env = { ACCOUNT_ID: "0123456789abcdef0123456789", REGION: "eu-west-1", OPAQUE: "a1b2c3d4e5f6a7b8c9d0e1" };
  const url = "https://example.com/s/z9y8x7w6v5u4t3s2r1q0/mcp";
  expect(secretsOf({ mcp: { s: { args: [...args, ...plain], env, url } } }).sort()).toEqual(
    [env.OPAQUE, "t1", "t2", "t3", "t4", "t5", "z9y8x7w6v5u4t3s2r1q0"].sort(),
  );
  expect(secretsOf({ options: { telemetry: { otel: { headers: { "x-api-key": "t6" } } } } })).toEqual(["t6"]);
});

test("config show hides every header and variable, and a trust prompt shows what would run", () => {
  const setting = (key, value) => ({ path: key.split("."), value, source: "file" });
  const preload = setting("mcp.s.env.NODE_OPTIONS", "--require ./x.js");
  expect(displayValue(preload, schema)).toBe("********");
  expect(displaySetting(preload, schema)).toContain("--require ./x.js");
  expect(displayValue(setting("options.telemetry.otel.headers.team", "blue"), schema)).toBe("********");
  expect(displayValue(setting("mcp.env.command", "node"), schema)).toBe("node");
  expect(displayValue(setting("mcp.s.args", ["postgres://u:p@db/x"]), schema)).toEqual(["postgres://********@db/x"]);
});
