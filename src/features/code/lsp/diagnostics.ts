import { getErrorMessage, Problem } from "../../../core/errors.ts";
import { plural } from "../../../core/format.ts";
import { caveats, type Errand, Silence } from "./errand.ts";
import { describeFindings, type Findings, SEVERITY, severityOf } from "./findings.ts";
import { keyOf, MAX_RUNNING } from "./hub.ts";
import type { Launch } from "./roster.ts";

const WAIT_SECONDS = 15;
const MOST_FILES = 50;
const MOST_SHOWN = 100;

interface Group {
  launch: Launch;
  paths: string[];
}

interface Report {
  findings: Findings[];
  notes: string[];
}

export async function diagnostics(errand: Errand, { file_path }: { file_path?: string }): Promise<string> {
  if (file_path && !(await isWorkspace(errand, file_path))) {
    const { source, launch } = await errand.named(file_path);
    const report = await examine(errand, { launch, paths: [source.path] });
    return describe(errand, [report], errand.sight.workspace.show(source.path));
  }
  const groups = await worthExamining(errand);
  if (groups.length === 0) throw new Problem("No file here has a language server. Use the project's own checks.");
  const outcomes = await Promise.allSettled(
    groups.map(({ launch, paths }) => examine(errand, { launch, paths: paths.slice(0, MOST_FILES) })),
  );
  if (outcomes.every(({ status }) => status === "rejected")) throw (outcomes[0] as PromiseRejectedResult).reason;
  const reports = outcomes.map((outcome) =>
    outcome.status === "fulfilled" ? outcome.value : { findings: [], notes: [`[${getErrorMessage(outcome.reason)}]`] },
  );
  const examined = reports.flatMap(({ findings }) => findings).length;
  const total = groups.flatMap(({ paths }) => paths).length;
  const scope = `[Checked ${examined} of ${total} files, changed ones first. Name a file_path for another.]`;
  return describe(
    errand,
    [...reports, { findings: [], notes: examined < total ? [scope] : [] }],
    plural(examined, "file"),
  );
}

async function isWorkspace({ sight: { workspace } }: Errand, name: string): Promise<boolean> {
  return [workspace.root, workspace.cwd].includes((await workspace.locate(name)).path);
}

/** The languages that the session has worked in, or else all. The latest changes come first. */
async function worthExamining({ hub, sight, call }: Errand): Promise<Group[]> {
  const changed: string[] = [];
  for (const path of [...sight.changed, ...sight.staged].reverse()) {
    if (sight.isOpenToRead({ path }) && (await sight.workspace.files.inspect(path))?.kind === "file")
      changed.push(path);
  }
  const inUse = hub.byServer(changed).map(({ launch }) => keyOf(launch));
  const groups = hub.byServer([...new Set([...changed, ...(await hub.sourceFiles(sight, call.signal))])]);
  return groups.filter(({ launch }) => inUse.length === 0 || inUse.includes(keyOf(launch))).slice(0, MAX_RUNNING);
}

async function examine(errand: Errand, { launch, paths }: Group): Promise<Report> {
  const server = await errand.hub.serverFor(launch, errand.need);
  const findings: Findings[] = [];
  const notes = await errand
    .use(server, WAIT_SECONDS, async (turn) => {
      const { documents, signal } = turn;
      for (const path of paths) await turn.open(path);
      await turn.settle();
      await documents.refresh(paths, signal);
      for (const path of paths) {
        const text = documents.textOf(path);
        if (!text) continue;
        const all = await documents.diagnose(path, signal);
        findings.push({ path, text, diagnostics: all.filter((each) => severityOf(each) <= SEVERITY.note) });
      }
      return caveats(turn);
    })
    .catch((error) => {
      if (!(error instanceof Silence)) throw error;
      return [`[Diagnostics of ${plural(paths.length - findings.length, "file")} are pending. ${error.message}]`];
    });
  const examined = findings.map(({ path }) => path);
  errand.checks.forget(errand.need.run, server, examined);
  return { findings, notes };
}

async function describe({ hub, need }: Errand, reports: Report[], scope: string): Promise<string> {
  const findings = reports.flatMap((report) => report.findings);
  const lines = await describeFindings(findings, hub, need.run, MOST_SHOWN);
  if (lines.length === 0 && findings.length > 0) lines.push(`No diagnostics in ${scope}.`);
  return [...lines, ...reports.flatMap((report) => report.notes)].join("\n");
}
