// Declares `bmo uninstall`, which removes bmo and its files from the machine.
import * as v from "valibot";
import { type AgentRuntime, defineFeature, type Feature, operation, yesFlag } from "../../../agent/index.ts";
import { renderUninstallReport } from "./report.ts";

const offByDefault = (description: string) => v.optional(v.pipe(v.boolean(), v.description(description)), false);

export const uninstallFeature = defineFeature({ name: "uninstall", scope: "project", create });

function create(agent: AgentRuntime): Feature {
  const uninstall = operation({
    summary: "Remove bmo from this machine, with its config, sessions and downloads",
    input: v.object({
      dry_run: offByDefault("Print every path that would be deleted, and delete nothing"),
      yes: yesFlag,
      keep_data: offByDefault("Keep the config, sessions, memories and keys"),
    }),
    names: { cli: "uninstall" },
    needsNoConfig: true,
    run: async (input, call) => (await import("./uninstall.ts")).uninstall(input, call, agent),
    render: renderUninstallReport,
  });
  return { operations: [uninstall] };
}
