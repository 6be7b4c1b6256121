import * as v from "valibot";
import {
  type AgentRuntime,
  createToolbox,
  findProfile,
  findSession,
  type Operation,
  operation,
  RunSettings,
  resolveModel,
  runState,
} from "../../../agent/index.ts";
import { nonEmptyText } from "../../../config/fields.ts";
import { describeLateCost, lateCosts } from "./late-tools.ts";

export function toolsOperation(parts: AgentRuntime): Operation {
  return operation({
    summary: "List the tools that the model has",
    input: v.object({ agent: v.optional(nonEmptyText), model: v.optional(nonEmptyText) }),
    names: { slash: "tools" },
    run: async ({ agent, model }, call) => {
      const session = findSession(parts, call.session.id);
      const settings = v.parse(RunSettings, { model, agent: agent ?? session.fold(runState).run?.agent });
      const toolbox = createToolbox(
        parts,
        findProfile(parts.config, settings.agent),
        resolveModel(parts, session, settings),
      );
      const notes = await toolbox.gather([], call.signal);
      const { specs, index: indexed, unlisted, withheld: disabled } = toolbox;
      const late_tools = lateCosts(parts.features, session);
      return { resident: specs.map((spec) => spec.name), indexed, unlisted, disabled, late_tools, notes };
    },
    render({ resident, indexed, unlisted, disabled, late_tools, notes }) {
      const byRule = [...Map.groupBy(disabled, (tool) => tool.rule)];
      const groups: [string, string[]][] = [
        ["In every request", resident],
        ["Named in the index", indexed],
        ["Found through tool_help", unlisted],
        ...byRule.map(([rule, tools]): [string, string[]] => [`Disabled (${rule})`, tools.map((tool) => tool.name)]),
      ];
      const filled = groups.filter(([, names]) => names.length > 0);
      const lists = filled.map(([heading, names]) => `${heading}:\n  ${names.join(", ")}`);
      return [...lists, ...late_tools.map(describeLateCost), ...notes].join("\n");
    },
  });
}
