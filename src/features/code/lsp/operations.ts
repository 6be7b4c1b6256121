import * as v from "valibot";
import { type Call, type Operation, operation, status } from "../../../agent/index.ts";
import { count, nonEmptyText } from "../../../config/fields.ts";
import type { Errand, Service } from "./errand.ts";
import type { LspStatus, ServerStatus } from "./status.ts";

export type OpenService = () => Promise<Service>;

const word = v.pipe(
  nonEmptyText,
  v.maxLength(500),
  v.check((text) => !/[\n\r\0]/.test(text), "must be on one line"),
);
const filePath = v.pipe(v.string(), v.nonEmpty("must not be empty"));

const mention = {
  file_path: v.pipe(filePath, v.description("A file that declares or uses the symbol")),
  symbol: v.pipe(word, v.description("Its name, as written there")),
  line: v.optional(v.pipe(count, v.description("A line that it is on, as view numbers it"))),
  occurrence: v.optional(v.pipe(count, v.description("Which mention on that line, if they differ"))),
};

const mentioned = ({ symbol, file_path }: { symbol: string; file_path: string }): string => `${symbol} in ${file_path}`;
const render = (text: string): string => text;

export function lspTools(open: OpenService): Operation[] {
  async function errandOf(call: Call, tool: string): Promise<Errand> {
    return new (await import("./errand.ts")).Errand(await open(), call, tool);
  }

  /** It declares no effects: its file and its server go to the gate as it comes to them. */
  function inquiry<Input>(
    tool: string,
    declaration: Pick<Operation<Input, string>, "summary" | "input" | "subject" | "readOnly">,
    load: () => Promise<(errand: Errand, input: Input) => Promise<string>>,
  ): Operation {
    return operation<Input, string>({
      readOnly: true,
      ...declaration,
      names: { tool },
      kind: "search",
      listing: "indexed",
      run: async (input, call) => (await load())(await errandOf(call, tool), input),
      render,
    });
  }

  return [
    inquiry(
      "lsp_diagnostics",
      {
        summary: "Get a language server's errors and warnings for a file, or else for changed files and then others.",
        input: v.object({ file_path: v.optional(v.string()) }),
        subject: ({ file_path }) => file_path ?? "",
      },
      async () => (await import("./diagnostics.ts")).diagnostics,
    ),
    inquiry(
      "lsp_definition",
      {
        summary: "Find where a symbol is defined, by a language server.",
        input: v.object(mention),
        subject: mentioned,
      },
      async () => (await import("./navigation.ts")).definition,
    ),
    inquiry(
      "lsp_references",
      {
        summary: "Find all references to a symbol, by a language server.",
        input: v.object(mention),
        subject: mentioned,
      },
      async () => (await import("./navigation.ts")).references,
    ),
    inquiry(
      "lsp_symbols",
      {
        summary: "Outline the symbols of file_path, or search the project's for query, by a language server.",
        input: v.object({ file_path: v.optional(v.string()), query: v.optional(word) }),
        subject: ({ file_path, query }) => [query, file_path].filter(Boolean).join(" in "),
      },
      async () => (await import("./symbols.ts")).symbols,
    ),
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
        (await import("./rename.ts")).planRename(await errandOf(call, "lsp_rename"), input),
      render,
    }),
    inquiry(
      "lsp_restart",
      {
        summary: "Restart a language server, or all of them, when its answers seem out of date.",
        input: v.object({ server: v.optional(v.string()) }),
        subject: ({ server }) => server ?? "",
        readOnly: false,
      },
      async () => (await import("./restart.ts")).restart,
    ),
  ];
}

export function lspStatus(open: OpenService, disabled: string | undefined): Operation {
  return status({
    summary: "Show the language servers for this folder, and why any does not work",
    input: v.object({}),
    names: { cli: "config show-lsp", slash: "lsp", tool: "get_lsp_status", http: "GET /v1/lsp-status" },
    run: async () => (await import("./status.ts")).statusOf((await open()).hub, disabled),
    render: describeStatus,
  });
}

function describeStatus({ source, disabled, servers }: LspStatus): string {
  if (disabled) return disabled;
  if (servers.length === 0) return "No language server for this folder. Add one to the config as [lsp.<name>].";
  const lead = source === "live" ? "Live, from this process." : "From the config alone. A server starts on first need.";
  return [lead, ...servers.flatMap(describeServer)].join("\n");
}

function describeServer(server: ServerStatus): string[] {
  const { name, origin, state, command, root, filetypes, needs_approval, problem } = server;
  const approval = needs_approval && state === "stopped" ? ", needs approval like a command" : "";
  const details = [state !== "unavailable" && `${command}, in ${root}, for ${filetypes.join(" ")}`, problem];
  const indented = details.flatMap((detail) => (detail ? [detail.replace(/^/gm, "  ")] : []));
  return [`${name}: ${state} (${origin}${approval})`, ...indented];
}
