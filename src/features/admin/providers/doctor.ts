import * as v from "valibot";
import { type Operation, operation } from "../../../agent/index.ts";
import { flag } from "../../../config/fields.ts";
import { formatTable } from "../../../core/format.ts";
import type { ProviderParts } from "./index.ts";

export function doctorOperation(parts: ProviderParts): Operation {
  return operation({
    summary: "Check the set-up, and say how to mend what is wrong",
    input: v.object({
      online: flag("Also send the model one short request, which may be billed"),
    }),
    names: { cli: "doctor" },
    run: async ({ online = false }, { signal }) => {
      const { runChecks } = await import("./checks.ts");
      const checks = await runChecks(parts, online, signal);
      return { healthy: checks.every(({ status }) => status !== "fail"), checks };
    },
    render: ({ checks }) => formatTable(checks.map(({ status, name, detail }) => [status, name, detail])),
    exitCode: ({ healthy }) => Number(!healthy),
  });
}
