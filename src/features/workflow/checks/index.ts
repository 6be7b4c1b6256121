// Under `[[contracts]]`, changing a file obliges its checks to pass before the agent may finish.
import * as v from "valibot";
import {
  type AgentRuntime,
  defineFeature,
  type Feature,
  type Operation,
  operation,
  type Run,
  type Services,
} from "../../../agent/index.ts";
import { nonEmptyText } from "../../../config/fields.ts";
import { isTable } from "../../../config/settings.ts";
import { Problem } from "../../../core/errors.ts";
import type { Session } from "../../../core/events.ts";
import { capList, plural } from "../../../core/format.ts";
import { runTrustedScript } from "../../../shell/launch.ts";
import type { Workspace } from "../../../workspace/workspace.ts";
import {
  type Contract,
  checkState,
  contractsSetting,
  isInContract,
  isOwed,
  listObligations,
  type Obligation,
} from "./obligations.ts";

const MAX_PATHS_SHOWN = 20;
const MAX_ROUNDS = 3;

export const checksFeature = defineFeature({
  name: "checks",
  scope: "tree",
  settings: [contractsSetting],
  create,
});

function create(agent: AgentRuntime): Feature & { service: Services["checks"] } {
  const contracts = contractsSetting.read(agent.config);
  // Checks run where the model's commands do, since they run the code that it wrote.
  const { workspace, shell, env } = agent.service("sandbox");
  const { track } = agent.service("undo");
  const listOwed = (session: Session): Obligation[] =>
    listObligations(contracts, workspace.root, session).filter(isOwed);

  async function runCheck(run: Run, { check, timeout }: Obligation): Promise<string | undefined> {
    const { session, signal } = run;
    const { generation } = session.fold(checkState);
    session.append("check.started", { command: check });
    const { exitCode, fault, output } = await track(run, () =>
      runTrustedScript(shell, { script: check, cwd: workspace.root, env }, timeout, signal),
    );
    signal.throwIfAborted();
    session.append("obligation.marked", { check, generation, status: exitCode === 0 ? "passed" : "failed" });
    if (exitCode === 0) return undefined;
    await agent.service("secrets").learn(output);
    return `The required check \`${check}\` ${fault ?? `exited with ${exitCode}`}. Fix the cause.\n${output}`;
  }

  /** What a check changes calls for checks too, unless the checks write it every time: then it is their output. */
  async function runOwedChecks(run: Run): Promise<string | undefined> {
    const { session } = run;
    const outputs = new Set<string>();
    for (let round = 0; round < MAX_ROUNDS; round++) {
      const start = session.lastSeq;
      const failures: (string | undefined)[] = [];
      for (const obligation of listOwed(session)) failures.push(await runCheck(run, obligation));
      if (failures.some(Boolean)) return failures.filter(Boolean).join("\n\n");

      const { changedAt, generation } = session.fold(checkState);
      const reopened = listOwed(session);
      const written = new Set(
        reopened.flatMap(({ paths }) => paths.filter((path) => (changedAt.get(path) ?? 0) > start)),
      );
      if (written.isSubsetOf(outputs)) {
        for (const { check } of reopened) session.append("obligation.marked", { check, generation, status: "passed" });
        return undefined;
      }
      for (const path of written) outputs.add(path);
    }
    const names = capList([...outputs].map(workspace.show), MAX_PATHS_SHOWN).join(", ");
    return `The required checks pass, but each time they change further files that they must hold for: ${names}.`;
  }

  const operations = createOperations(contracts, workspace);
  const service: Services["checks"] = {
    listChecks: (session) =>
      listObligations(contracts, workspace.root, session).map(({ check, status }) => ({ check, status })),
  };
  if (contracts.length === 0) return { operations, service };
  const terms = contracts.map(({ paths, checks }) => `- ${paths.join(", ")}: ${checks.join("; ")}`);
  const heading = "When you finish, bmo runs these checks for the paths that you changed, and they must pass:";

  return {
    operations,
    service,
    promptSections: async () => [{ topic: "contracts", text: [heading, ...terms].join("\n") }],
    cues: (session) =>
      listOwed(session).map(({ check, status, paths }) => ({
        actor: "agent",
        kind: "obligation",
        text: `The required check \`${check}\` ${status === "failed" ? "fails" : "is due"}, for ${plural(paths.length, "changed file")}.`,
        next: `Run it and fix what fails. No run of ${session.id} completes until it passes, or the user waives it.`,
      })),

    /** A check also passes when the model runs the very same command from the same folder. */
    async afterCall({ session }, { input }, { details }) {
      if (details?.exitCode !== 0 || !isTable(input) || input.background || workspace.cwd !== workspace.root) return;
      const met = listOwed(session).find((obligation) => obligation.check === String(input.command).trim());
      const { generation } = session.fold(checkState);
      if (met) session.append("obligation.marked", { check: met.check, generation, status: "passed" });
    },

    beforeStop: async (run) => (run.mode === "code" ? { block: await runOwedChecks(run) } : undefined),
  };
}

function createOperations(contracts: readonly Contract[], workspace: Workspace): Operation[] {
  const render = (output: unknown): string => JSON.stringify(output);
  const listAll = (session: Session): Obligation[] => listObligations(contracts, workspace.root, session);

  const list = operation({
    summary: "List the checks that this session's changes oblige, by the project's contracts, and their states.",
    input: v.object({}),
    names: { tool: "contract_list_obligations" },
    readOnly: true,
    run: (_, { session }) => ({
      session_id: session.id,
      generation_id: session.fold(checkState).generation,
      obligations: listAll(session).map(({ id, check, status, paths }) => {
        return { id, check, status, paths: paths.slice(0, MAX_PATHS_SHOWN).map(workspace.show) };
      }),
    }),
    render,
  });

  const preflight = operation({
    summary: "Report which contract checks each path would need, running nothing. By default, the changed paths.",
    input: v.object({ paths: v.optional(v.pipe(v.array(v.string()), v.maxLength(1000))) }),
    names: { tool: "contract_preflight_report" },
    readOnly: true,
    run: async (input, { session }) => {
      const places = await Promise.all((input.paths ?? []).map((name) => workspace.locate(name)));
      const paths = input.paths ? places.map((place) => place.path) : [...session.fold(checkState).changedAt.keys()];
      const findChecks = (path: string): string[] =>
        contracts.flatMap((contract) => (isInContract(contract, workspace.root, path) ? contract.checks : []));
      return {
        paths: paths.map((path) => ({ path: workspace.show(path), checks: [...new Set(findChecks(path))] })),
        contracts: contracts.map(({ paths, checks }) => ({ paths, checks })),
      };
    },
    render,
  });

  const waive = operation({
    summary: "Ask the user to waive a contract obligation, until its files change again. id: its id or its check.",
    input: v.object({ id: nonEmptyText, reason: nonEmptyText }),
    names: { tool: "contract_waive_obligation" },
    subject: (input) => input.id,
    async prepare({ id, reason }, { session }) {
      const { check } = listAll(session).find((each) => isOwed(each) && [each.id, each.check].includes(id)) ?? {};
      if (!check) throw new Problem("No such obligation is open. See contract_list_obligations.");
      return {
        effects: [{ kind: "consent", text: `waive the check \`${check}\`, because: ${reason}`, insists: true }],
        async run() {
          const { generation } = session.fold(checkState);
          session.append("obligation.marked", { check, generation, status: "waived", reason });
          return { check, status: "waived" };
        },
      };
    },
    render,
  });

  return [list, preflight, waive];
}
