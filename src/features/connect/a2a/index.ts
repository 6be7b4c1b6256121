import * as v from "valibot";
import {
  type AgentRuntime,
  type Call,
  defineFeature,
  type Feature,
  findReadOnlyMode,
  type Operation,
  operation,
} from "../../../agent/index.ts";
import { A2A_OPENER } from "../../../core/a2a.ts";
import type { Effect } from "../../../core/effect.ts";
import { handoffCues } from "./handoffs.ts";
import { Order, planErrand, reaching, WAIT_SECONDS } from "./order.ts";
import { a2aServerSetting, peersSetting } from "./settings.ts";

/** Remote agents: the tool that delegates to them, and what `bmo serve` needs to be one. */
export const a2aFeature = defineFeature({
  name: "a2a",
  scope: "project",
  settings: [a2aServerSetting, peersSetting],
  events: {
    "a2a.handoff": {
      ledger: ({ task, summary }) => `remote task ${task}: ${summary}`,
      journal: ({ summary }) => [{ kind: "remote_task", lead: "Remote task", text: summary }],
    },
    "a2a.received": { ledger: ({ messageId }) => `message ${messageId} came from an A2A caller` },
  },
  create,
});

function create(agent: AgentRuntime): Feature {
  const serving = a2aServerSetting.read(agent.config).enabled ? servingOperations(agent) : [];
  return { operations: [invokeTool(agent), ...serving], cues: handoffCues };
}

function invokeTool({ config, mask, options: { env } }: AgentRuntime): Operation {
  const peers = peersSetting.read(config);
  const names = Object.keys(peers).join(", ");
  const mesh = names && `, agent_name (${names}) or a capability to find among those`;
  return operation({
    summary:
      `Hand a task to a remote A2A agent, and wait for its answer. It sees only the message. Choose it by ` +
      `agent_card_url${mesh}. task_id answers or follows up an earlier task; without a message it waits on, ` +
      `and with cancel it ends that task. timeout is in seconds (${WAIT_SECONDS}).`,
    input: Order,
    names: { tool: "invoke_a2a" },
    listing: "indexed",
    subject: ({ agent_name, agent_card_url, capability, task_id, message }) =>
      [agent_name || agent_card_url || task_id || capability, message].filter(Boolean).join(": "),
    async prepare(order, call) {
      const errand = planErrand(order, { peers, mask, session: call.session });
      return {
        effects: [...errand.targets.map((target) => reaching(target, errand)), ...(errand.message ? acting(call) : [])],
        run: async () => (await import("./delegate.ts")).delegate(errand, { call, env }),
      };
    },
    render: (report) => report.text,
    exitCode: (report) => Number(report.isError),
  });
}

/** To policy, network use changes nothing. A remote agent may, so a read-only mode is told that as well. */
function acting({ run }: Call): Effect[] {
  const isReadOnly = run && findReadOnlyMode(run) !== undefined;
  const text = "hand a task to a remote agent, which may change things";
  return isReadOnly ? [{ kind: "external", name: "invoke_a2a", text, readOnly: false }] : [];
}

function servingOperations({ config, log, workspace }: AgentRuntime): Operation[] {
  const shared = { input: v.object({}), render: (output: unknown): string => JSON.stringify(output) };
  return [
    operation({
      ...shared,
      summary: "Give the settings under which this server is an A2A peer",
      names: { http: "GET /v1/a2a" },
      id: "a2aSettings",
      run: () => a2aServerSetting.read(config),
    }),
    operation({
      ...shared,
      summary: "Create an A2A context: a session that A2A callers may use, and that is never the folder's latest",
      names: { http: "POST /v1/a2a/contexts" },
      id: "createA2aContext",
      run: () => {
        const session = log.create(workspace.cwd, A2A_OPENER);
        session.touch();
        return { id: session.id };
      },
    }),
  ];
}
