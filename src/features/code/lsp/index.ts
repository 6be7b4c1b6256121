// Declares the language server tools and their status, and has a run's edits checked. The rest is loaded on first need.
import * as v from "valibot";
import {
  type AgentRuntime,
  type Call,
  type CallState,
  defineFeature,
  type Feature,
  type Operation,
  operation,
  type Run,
  status,
} from "../../../agent/index.ts";
import { count, nonEmptyText } from "../../../config/fields.ts";
import type { Effect } from "../../../core/effect.ts";
import type { PendingEdit } from "./edit-checker.ts";
import type { LspServerStatus, LspStatus } from "./pool.ts";
import { ServerRegistry } from "./registry.ts";
import type { LspRequest, LspService } from "./request.ts";
import { autoLspSetting, injectTypesSetting, serversSetting } from "./settings.ts";

type OpenService = () => Promise<LspService>;

const word = v.pipe(
  nonEmptyText,
  v.maxLength(500),
  v.check((text) => !/[\n\r\0]/.test(text), "must be on one line"),
);

const mention = {
  file_path: v.pipe(
    v.string(),
    v.nonEmpty("must not be empty"),
    v.description("A file that declares or uses the symbol"),
  ),
  symbol: v.pipe(word, v.description("Its name, as written there")),
  line: v.optional(v.pipe(count, v.description("A line that it is on, as view numbers it"))),
  occurrence: v.optional(v.pipe(count, v.description("Which mention on that line, if they differ"))),
};

export const lspFeature = defineFeature({
  name: "lsp",
  scope: "tree",
  settings: [serversSetting, autoLspSetting, injectTypesSetting],
  conditionalTools: ["lsp_diagnostics", "lsp_definition", "lsp_references", "lsp_symbols", "lsp_rename", "lsp_restart"],
  create,
});

function create(agent: AgentRuntime): Feature {
  let opening: Promise<LspService> | undefined;
  let opened: LspService | undefined;

  function open(): Promise<LspService> {
    opening ??= import("./request.ts").then(({ openLspService }) => {
      opened = openLspService(agent);
      return opened;
    });
    return opening;
  }

  const disabled = explainDisabled(agent);
  const status = createStatusOperation(open, disabled);
  if (disabled) return { operations: [status] };

  const injectsTypes = injectTypesSetting.read(agent.config);
  const watched = new WeakMap<CallState, { edit?: PendingEdit }>();

  function whyUnavailable(): string | undefined {
    const hasServer = opened?.pool.servers.length || new ServerRegistry(agent).servesProject(agent.workspace.cwd);
    return hasServer ? undefined : "No language server was found for this project.";
  }

  return {
    operations: [...createTools(open).map((tool) => ({ ...tool, whyUnavailable })), status],

    async beforeEffects(run, call, effects) {
      if (effects !== call.effects) return;
      const isView = call.kind === "read" && effects.length > 0;
      if (isView && injectsTypes && canUse(run, "lsp_definition")) watched.set(call, {});
      if (call.kind !== "edit" || !canUse(run, "lsp_diagnostics")) return;
      // No trouble with finding a server may stop the edit.
      const { checker } = await open();
      const edit = await checker.beforeEdit(run, call.callId, listPaths(effects)).catch(() => undefined);
      watched.set(call, { edit });
      run.signal.throwIfAborted();
    },

    async afterCall(run, call, outcome) {
      const watch = watched.get(call);
      if (!watch && !opening) return undefined;
      const { pool, checker } = await open();
      const lines: string[] = [];
      if (watch?.edit) lines.push(...(await checker.afterEdit(run, watch.edit)));
      else if (watch && call.kind === "read") {
        const { listSignatures } = await import("./signatures.ts");
        lines.push(...(await listSignatures(pool, run, call.callId, listPaths(call.effects)[0] ?? "", outcome.text)));
      }
      return { note: [...lines, ...(await checker.reportLate(run))].join("\n") };
    },

    beforeStop: async (run) => ({ block: (await (await opening)?.checker.reportBeforeStop(run))?.join("\n") }),
    afterRun: async (run) => (await opening)?.checker.end(run),
    close: async () => (await opening)?.pool.close(),
  };
}

function explainDisabled({ config, service }: AgentRuntime): string | undefined {
  const { backend } = service("sandbox");
  if (backend !== "local") {
    return `Language servers are off under the ${backend} sandbox, since they would run the project's code outside it.`;
  }
  const isWanted =
    autoLspSetting.read(config) || Object.values(serversSetting.read(config)).some((server) => !server.disabled);
  return isWanted ? undefined : "Language servers are off: options.auto_lsp is false, and none is configured.";
}

/** An agent that has been kept from a tool does not get a server by way of another. */
function canUse(run: Run, tool: string): boolean {
  return !run.toolbox.withheld.some(({ name }) => name === tool);
}

function listPaths(effects: Effect[]): string[] {
  return effects.flatMap((effect) => ("path" in effect ? [effect.path] : []));
}

const formatMention = ({ symbol, file_path }: { symbol: string; file_path: string }): string =>
  `${symbol} in ${file_path}`;
const render = (text: string): string => text;

function createTools(open: OpenService): Operation[] {
  async function createRequest(call: Call, tool: string): Promise<LspRequest> {
    return new (await import("./request.ts")).LspRequest(await open(), call, tool);
  }

  /** Defines a tool of tools.ts. It declares no effects: its file and its server go to the gate as it comes to them. */
  function defineTool<Input>(
    tool: string,
    pick: (tools: typeof import("./tools.ts")) => (request: LspRequest, input: Input) => Promise<string>,
    declaration: Pick<Operation<Input, string>, "summary" | "input" | "subject" | "readOnly">,
  ): Operation {
    return operation<Input, string>({
      readOnly: true,
      ...declaration,
      names: { tool },
      kind: "search",
      listing: "indexed",
      run: async (input, call) => pick(await import("./tools.ts"))(await createRequest(call, tool), input),
      render,
    });
  }

  return [
    defineTool("lsp_diagnostics", (tools) => tools.reportDiagnostics, {
      summary: "Get a language server's errors and warnings for a file, or else for changed files and then others.",
      input: v.object({ file_path: v.optional(v.string()) }),
      subject: ({ file_path }) => file_path ?? "",
    }),
    defineTool("lsp_definition", (tools) => tools.reportDefinition, {
      summary: "Find where a symbol is defined, by a language server.",
      input: v.object(mention),
      subject: formatMention,
    }),
    defineTool("lsp_references", (tools) => tools.reportReferences, {
      summary: "Find all references to a symbol, by a language server.",
      input: v.object(mention),
      subject: formatMention,
    }),
    defineTool("lsp_symbols", (tools) => tools.reportSymbols, {
      summary: "Outline the symbols of file_path, or search the project's for query, by a language server.",
      input: v.object({ file_path: v.optional(v.string()), query: v.optional(word) }),
      subject: ({ file_path, query }) => [query, file_path].filter(Boolean).join(" in "),
    }),
    operation({
      summary: "Rename a symbol wherever it is used, as one change, by a language server.",
      input: v.object({
        ...mention,
        new_name: v.pipe(
          word,
          v.check((text) => !/\s/.test(text) && text.isWellFormed(), "must be one name"),
        ),
      }),
      names: { tool: "lsp_rename" },
      kind: "edit",
      listing: "indexed",
      subject: ({ symbol, new_name }) => `${symbol} to ${new_name}`,
      prepare: async (input, call) =>
        (await import("./rename.ts")).prepareRename(await createRequest(call, "lsp_rename"), input),
      render,
    }),
    defineTool("lsp_restart", (tools) => tools.restartServers, {
      summary: "Restart a language server, or all of them, when its answers seem out of date.",
      input: v.object({ server: v.optional(v.string()) }),
      subject: ({ server }) => server ?? "",
      readOnly: false,
    }),
  ];
}

function createStatusOperation(open: OpenService, disabled: string | undefined): Operation {
  return status({
    summary: "Show the language servers for this folder, and why any does not work",
    input: v.object({}),
    names: { cli: "config show-lsp", slash: "lsp", tool: "get_lsp_status", http: "GET /v1/lsp-status" },
    run: async () => (await import("./pool.ts")).readLspStatus((await open()).pool, disabled),
    render: describeStatus,
  });
}

function describeStatus({ source, disabled, servers }: LspStatus): string {
  if (disabled) return disabled;
  if (servers.length === 0) return "No language server for this folder. Add one to the config as [lsp.<name>].";
  const lead = source === "live" ? "Live, from this process." : "From the config alone. A server starts on first need.";
  return [lead, ...servers.flatMap(describeServer)].join("\n");
}

function describeServer(server: LspServerStatus): string[] {
  const { name, origin, state, command, root, filetypes, needs_approval, problem } = server;
  const approval = needs_approval && state === "stopped" ? ", needs approval like a command" : "";
  const details = [state !== "unavailable" && `${command}, in ${root}, for ${filetypes.join(" ")}`, problem];
  const indented = details.flatMap((detail) => (detail ? [detail.replace(/^/gm, "  ")] : []));
  return [`${name}: ${state} (${origin}${approval})`, ...indented];
}
