// The commands that choose, connect and check model providers.
import * as v from "valibot";
import { type AgentRuntime, defineFeature, type Feature, type Operation, operation } from "../../../agent/index.ts";
import { flag } from "../../../config/fields.ts";
import { formatTable } from "../../../core/format.ts";
import { createAuthOperation, createConnectOperation } from "./connect.ts";
import { createModelOperation, createModelsOperation } from "./models.ts";
import { createProviderStatusOperation, createRecoveryOperation } from "./status.ts";

export const providersFeature = defineFeature({ name: "providers", scope: "project", create });

function create(agent: AgentRuntime): Feature {
  const { router, config, mask } = agent;
  const { sources } = router;
  sources.keys.onRead = (value) => mask.add({ name: "api_key", value });
  return {
    operations: [
      createProviderStatusOperation(sources, config),
      createRecoveryOperation(sources, config),
      createModelsOperation(sources, config),
      createModelOperation(sources, config),
      createAuthOperation(sources),
      createConnectOperation(agent),
      createDoctorOperation(agent),
    ],
    beforeRun: ({ signal }) => router.prepare(signal),
  };
}

function createDoctorOperation(agent: AgentRuntime): Operation {
  return operation({
    summary: "Check the set-up, and say how to mend what is wrong",
    input: v.object({ online: flag("Also send the model one short request, which may be billed") }),
    names: { cli: "doctor" },
    run: async ({ online = false }, { signal }) => {
      const { runDoctor } = await import("./doctor.ts");
      const checks = await runDoctor(agent, online, signal);
      return { healthy: checks.every(({ status }) => status !== "fail"), checks };
    },
    render: ({ checks }) => formatTable(checks.map(({ status, name, detail }) => [status, name, detail])),
    exitCode: ({ healthy }) => Number(!healthy),
  });
}
