// Remote agents (A2A): the tool that delegates to them, and the settings and routes that `bmo serve` needs to be one.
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
import { count, nonEmptyText, seconds, textList, url } from "../../../config/fields.ts";
import { defineSetting } from "../../../config/schema.ts";
import { A2A_OPENER, type A2aServerSettings } from "../../../core/a2a.ts";
import type { Effect } from "../../../core/effect.ts";
import { A2A_WAIT_SECONDS, InvokeInput, listTaskCues, PeerSettings, planDelegation, toNetworkEffect } from "./plan.ts";

const ServerSettings = v.object({
  enabled: v.optional(v.boolean(), false),
  description: v.optional(nonEmptyText),
  capabilities: textList,
  public_url: v.optional(url),
  approval_timeout: v.optional(seconds),
  input_timeout: v.optional(seconds, 3600),
  max_tasks: v.optional(count, 16),
});

const a2aServerSetting = defineSetting<A2aServerSettings>({
  key: "options.a2a",
  schema: v.optional(ServerSettings, {}),
});

const peersSetting = defineSetting({
  key: "options.mesh.peers",
  schema: v.optional(v.record(v.string(), PeerSettings), {}),
  traits: { "options.mesh.peers.*.headers": ["mayBeUnset"] },
});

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
  const serving = a2aServerSetting.read(agent.config).enabled ? createServerOperations(agent) : [];
  return { operations: [createInvokeTool(agent), ...serving], cues: listTaskCues };
}

function createInvokeTool({ config, mask, options: { env } }: AgentRuntime): Operation {
  const peers = peersSetting.read(config);
  const names = Object.keys(peers).join(", ");
  const mesh = names && `, agent_name (${names}) or a capability to find among those`;
  return operation({
    summary:
      `Hand a task to a remote A2A agent, and wait for its answer. It sees only the message. Choose it by ` +
      `agent_card_url${mesh}. task_id answers or follows up an earlier task; without a message it waits on, ` +
      `and with cancel it ends that task. timeout is in seconds (${A2A_WAIT_SECONDS}).`,
    input: InvokeInput,
    names: { tool: "invoke_a2a" },
    listing: "indexed",
    subject: ({ agent_name, agent_card_url, capability, task_id, message }) =>
      [agent_name || agent_card_url || task_id || capability, message].filter(Boolean).join(": "),
    async prepare(input, call) {
      const delegation = planDelegation(input, { peers, mask, session: call.session });
      return {
        effects: [
          ...delegation.targets.map((target) => toNetworkEffect(target, delegation)),
          ...(delegation.message ? listActionEffects(call) : []),
        ],
        run: async () => (await import("./delegate.ts")).delegate(delegation, call, env),
      };
    },
    render: (report) => report.text,
    exitCode: (report) => Number(report.isError),
  });
}

/** To policy, network use changes nothing. A remote agent may, so a read-only mode is told that as well. */
function listActionEffects({ run }: Call): Effect[] {
  const isReadOnly = run && findReadOnlyMode(run) !== undefined;
  const text = "hand a task to a remote agent, which may change things";
  return isReadOnly ? [{ kind: "external", name: "invoke_a2a", text, readOnly: false }] : [];
}

function createServerOperations({ config, log, workspace }: AgentRuntime): Operation[] {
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
