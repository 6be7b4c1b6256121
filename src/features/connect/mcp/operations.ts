import * as v from "valibot";
import { type Operation, operation, status } from "../../../agent/index.ts";
import { flag, nonEmptyText } from "../../../config/fields.ts";
import { type Choice, plural } from "../../../core/format.ts";
import type { Answer } from "./content.ts";
import type { Hub } from "./hub.ts";
import { LIST_RESOURCES, READ_RESOURCE } from "./names.ts";
import type { McpStatus, ServerStatus } from "./status.ts";

type OpenHub = () => Promise<Hub>;

/** What the user can do about the servers. */
export function serverCommands(open: OpenHub, ids: string[]): Operation[] {
  const statusOf = async (hub: Hub): Promise<McpStatus> => (await import("./status.ts")).statusOf(hub);
  const choices = async (): Promise<Choice[]> => ids.map((value) => ({ value }));

  const show = status({
    summary: "Show the MCP servers, their tools, and why any does not work",
    input: v.object({ probe: flag("Start the servers and ask them") }),
    names: { cli: "config show-mcp", slash: "mcp", tool: "get_mcp_status", http: "GET /v1/mcp-status" },
    async run({ probe }, { signal }) {
      const hub = await open();
      await Promise.all(hub.servers.map((server) => (probe ? server.probe(signal) : server.catchUp(signal))));
      return statusOf(hub);
    },
    render: describeStatus,
  });

  const reconnect = operation({
    summary: "Restart an MCP server, or all of them",
    input: v.object({ server: v.optional(nonEmptyText) }),
    names: { slash: "mcp reconnect [server]" },
    run: async ({ server }, { signal }) => {
      const hub = await open();
      await Promise.all((server ? [hub.named(server)] : hub.servers).map((each) => each.restart(signal)));
      return statusOf(hub);
    },
    render: describeStatus,
  });

  const login = operation({
    summary: "Sign in to an MCP server, in the browser",
    input: v.object({ server: nonEmptyText }),
    names: { cli: "mcp login <server>" },
    run: async ({ server }, { signal }) => {
      const [hub, { logIn }] = await Promise.all([open(), import("./oauth/login.ts")]);
      await logIn(hub.named(server), hub.env, signal);
      return { server };
    },
    render: ({ server }) => `Signed in to ${server}.`,
  });

  const logout = operation({
    summary: "Forget the tokens for an MCP server",
    input: v.object({ server: nonEmptyText }),
    names: { cli: "mcp logout <server>", slash: "mcp logout <server>" },
    run: async ({ server }, { signal }) => ({
      server,
      had_tokens: await (await open()).named(server).vault.erase(signal),
    }),
    render: ({ server, had_tokens }) =>
      had_tokens ? `Signed out of ${server}.` : `You were not signed in to ${server}.`,
    choices,
  });

  return [show, reconnect, login, logout];
}

export function resourceTools(open: OpenHub): Operation[] {
  const list = operation({
    summary: "List an MCP server's resources (documents and data) and URI templates.",
    input: v.object({ server: nonEmptyText, cursor: v.optional(v.string()) }),
    names: { tool: LIST_RESOURCES },
    subject: ({ server }) => server,
    prepare: async ({ server, cursor }, call) =>
      (await import("./resources.ts")).planListing((await open()).named(server), cursor, call),
    render: (listing: string) => listing,
  });

  const read = operation({
    summary: "Read a resource of an MCP server.",
    input: v.object({ server: nonEmptyText, uri: nonEmptyText }),
    names: { tool: READ_RESOURCE },
    subject: ({ server, uri }) => `${server} ${uri}`,
    prepare: async ({ server, uri }, call) =>
      (await import("./resources.ts")).planReading((await open()).named(server), uri, call),
    render: ({ text }: Answer) => text,
    images: ({ images }) => images,
  });

  return [list, read];
}

function describeStatus({ source, servers }: McpStatus): string {
  if (servers.length === 0) return "No MCP servers. Add one to the config as [mcp.<id>], with a command or a url.";
  const lead =
    source === "live" ? "Live, from this process." : "From the config alone. Add --probe to start the servers.";
  return [lead, ...servers.flatMap(describeServer)].join("\n");
}

function describeServer(server: ServerStatus): string[] {
  const { id, state, type, target, protocol_version, tool_count, tools, prompts, problem, notes, stderr } = server;
  const more = tool_count > tools.length ? ", …" : "";
  const details = [
    target && `${type}: ${target}`,
    problem,
    state === "ready" && `${plural(tool_count, "tool")}${tool_count > 0 ? `: ${tools.join(", ")}${more}` : ""}`,
    prompts.length > 0 && `prompts: ${prompts.map((name) => `/${name}`).join(", ")}`,
    ...notes,
    ...(state !== "ready" && stderr ? ["Its stderr ends:", ...stderr.split("\n").map((line) => `  ${line}`)] : []),
  ];
  const heading = `${id}: ${state.replace("_", " ")}${protocol_version ? ` (protocol ${protocol_version})` : ""}`;
  return [heading, ...details.filter(Boolean).map((line) => `  ${line}`)];
}
