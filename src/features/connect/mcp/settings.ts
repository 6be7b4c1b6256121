// The MCP servers' settings. A fault in one server's settings costs only that server.
import * as v from "valibot";
import { count, nonEmptyText, oneOf, seconds, textList, textTable, url } from "../../../config/fields.ts";
import { defineSetting } from "../../../config/schema.ts";
import { formatKey, isUnder, nest, type Setting } from "../../../config/settings.ts";
import { findMisspelt } from "../../../core/format.ts";

const OAuthSettings = v.object({
  grant: v.optional(oneOf(["authorization_code", "client_credentials"])),
  client_id: v.optional(v.string()),
  client_secret: v.optional(v.string()),
  private_key: v.optional(v.string()),
  signing_algorithm: v.optional(nonEmptyText),
  client_metadata_url: v.optional(url),
  scope: v.optional(nonEmptyText),
  callback_port: v.optional(v.pipe(count, v.maxValue(65_535, "must be at most 65535"))),
});

export const McpSettings = v.object({
  type: v.optional(oneOf(["stdio", "http", "sse"])),
  command: v.optional(nonEmptyText),
  args: v.optional(v.array(v.string()), []),
  env: textTable,
  url: v.optional(url),
  headers: textTable,
  timeout: v.optional(seconds, 120),
  startup_timeout: v.optional(seconds, 30),
  oauth: v.optional(OAuthSettings, {}),
  disabled: v.optional(v.boolean(), false),
  disabled_tools: textList,
});
export type McpSettings = v.InferOutput<typeof McpSettings>;

export const mcpSetting = defineSetting({
  key: "mcp",
  schema: v.optional(v.record(v.string(), McpSettings), {}),
  traits: {
    "mcp.*": ["replacedWhole"],
    "mcp.*.type": ["mayBeUnset"],
    "mcp.*.command": ["mayBeUnset"],
    "mcp.*.args": ["mayBeUnset", "arguments"],
    "mcp.*.env": ["mayBeUnset"],
    "mcp.*.url": ["mayBeUnset", "keyInPath"],
    "mcp.*.headers": ["mayBeUnset"],
    "mcp.*.oauth": ["mayBeUnset"],
    "mcp.*.oauth.client_secret": ["secret"],
    "mcp.*.oauth.private_key": ["secret"],
    "mcp.*.disabled": ["safety"],
    "mcp.*.disabled_tools": ["harmless", "safety", "additive"],
  },
  tightens: ({ path, value }) => (isUnder(path, "mcp.*.disabled") && value === true) || undefined,
  // Of a setting with a fault, only the name of its server is kept.
  sanitize: (setting) =>
    findServerFault(setting) ? { ...setting, path: setting.path.slice(0, 2), value: {} } : setting,
});

/** Says why a server's setting cannot be used although it is of the right type. */
export function findServerFault(setting: Setting): string | undefined {
  // Passing over a restriction would weaken safety.
  if (!isUnder(setting.path, "mcp.*.*") || isUnder(setting.path, "mcp.*.disabled_tools")) return undefined;
  const path = setting.path.slice(2);
  const [issue] = v.safeParse(McpSettings, nest([{ ...setting, path }])).issues ?? [];
  if (!issue || (issue.kind === "schema" && issue.type !== "picklist")) return undefined;
  return `Its ${formatKey(path)} ${issue.message}. Fix that in ${setting.source === "flag" ? "the editor" : setting.source}.`;
}

/** Checks a tool's name against the servers, before their tools are known. An unknown server may be another project's. */
export function adviseOnToolName(name: string, servers: string[]): string | undefined {
  if (/[^\w-]/.test(name) || servers.includes(name)) return "Name each tool whole, or set `disabled` on the server.";
  if (servers.some((server) => name.startsWith(`${server}_`))) return undefined;
  const starts = [...name.matchAll(/_/g)].map(({ index }) => name.slice(0, index));
  // Short names differ by little, and are no slips for each other.
  const meant = starts.map((start) => start.length > "mcp_abc".length && findMisspelt(start, servers)).find(Boolean);
  return meant ? `Did you mean a tool that begins with ${meant}_?` : undefined;
}
