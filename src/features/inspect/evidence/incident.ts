// Writes a redacted bundle of the config, the statuses and the latest events, for a bug report.
import { mkdirSync, writeFileSync } from "node:fs";
import { release } from "node:os";
import { dirname, join } from "node:path";
import { version } from "../../../../package.json";
import type { AgentRuntime, Call, Operation } from "../../../agent/index.ts";
import { getErrorCode, getErrorMessage, Problem } from "../../../core/errors.ts";
import type { Event, Session } from "../../../core/events.ts";
import { newId } from "../../../core/hash.ts";
import type { Json } from "../../../core/message.ts";
import { createRedactor, outlineSetting, outlineValue } from "./redact.ts";
import { listAllOperations, runWithDefaults } from "./statuses.ts";

const MAX_BYTES = 1_000_000;
const MAX_PART_BYTES = 60_000;
const MAX_EVENTS = 500;

export interface Incident {
  path: string;
  bytes: number;
  events: number;
  has_content: boolean;
}

export async function writeIncident(
  agent: AgentRuntime,
  call: Call,
  { file, content = false }: { file?: string; content?: boolean },
): Promise<Incident> {
  const { log, mask, workspace, ownFiles, dirs } = agent;
  const session: Session | undefined = call.sessionName ? call.session : log.latest(workspace.cwd);
  const folders: [string, string][] = [
    [workspace.root, "<project>"],
    [session?.folder ?? "", "<session folder>"],
    [dirs.data, "<data>"],
    [dirs.config, "<config>"],
    [dirs.home, "~"],
  ];
  const redact = createRedactor(
    mask.text,
    folders.sort(([a], [b]) => b.length - a.length),
  );
  let room = MAX_BYTES / 2;
  function addPart(value: unknown): Json {
    const redacted = redact.value(value);
    const bytes = Buffer.byteLength(JSON.stringify(redacted));
    if (bytes > Math.min(room, MAX_PART_BYTES)) return `[left out: ${bytes} bytes]`;
    room -= bytes;
    return redacted;
  }

  const head = {
    created_at: new Date().toISOString(),
    has_content: content,
    versions: { bmo: version, bun: Bun.version, platform: process.platform, arch: process.arch, kernel: release() },
    session_id: session?.id ?? null,
    config: addPart(await readSettings(agent, call, content)),
    config_warnings: addPart(agent.loaded.warnings),
    statuses: {} as Record<string, Json>,
  };
  const sessionCall = session ? { ...call, sessionName: session.id } : call;
  for (const status of listAllOperations(agent).filter((each) => each.isStatus && (session || !each.onSession))) {
    const name = status.names.tool ?? status.names.cli ?? status.summary;
    head.statuses[name] = addPart(await readStatus(status, sessionCall, content));
  }
  const recent = session ? [...session.read(undefined, Math.max(0, session.lastSeq - MAX_EVENTS))] : [];
  const events = recent.map((event) => JSON.stringify(redact.value(content ? event : outlineEvent(event))));
  const { text, kept } = formatBundle(head, events);

  const path = file ? (await ownFiles.locate(file)).path : join(dirs.data, "incidents", `${newId("inc")}.json`);
  saveBundle(path, text);
  return { path, bytes: Buffer.byteLength(text), events: kept, has_content: content };
}

/** Reads what `bmo config show` says, without the sources. */
async function readSettings(agent: AgentRuntime, call: Call, content: boolean): Promise<Record<string, unknown>> {
  const show = listAllOperations(agent).find((each) => each.id === "showConfig");
  const { settings } = (await runWithDefaults(show as Operation, call)) as {
    settings: { key: string; value: unknown }[];
  };
  const shown = [...Map.groupBy(settings, (row) => row.key)].map(([key, rows]) => {
    // A list that grows with each file has a row for each.
    const value = rows.length > 1 ? rows.flatMap((row) => row.value) : rows[0]?.value;
    return [key, content ? value : outlineSetting(value, key)];
  });
  return Object.fromEntries(shown);
}

async function readStatus(status: Operation, call: Call, content: boolean): Promise<unknown> {
  try {
    const answer = await runWithDefaults(status, call);
    return content ? answer : outlineValue(answer);
  } catch (error) {
    return { unavailable: getErrorMessage(error) };
  }
}

/** A report needs to know what went wrong. Past its first line, an error may quote a program's output. */
function outlineEvent(event: Event): unknown {
  const firstLine = (text?: string): string | undefined => text?.split("\n", 1)[0];
  const data = outlineValue(event.data) as object;
  // Why a run was stopped is told in the words of a hook, or by the command that was refused.
  if (event.type === "run.ended" && event.data.status !== "stopped")
    return { ...event, data: { ...data, error: firstLine(event.data.error) } };
  if (event.type === "model.retried") return { ...event, data: { ...data, reason: firstLine(event.data.reason) } };
  return { ...event, data };
}

/** Lays out JSON for a person to read, with a line for each part, and one for each of the latest events that fit. */
function formatBundle({ statuses, ...head }: { statuses: object }, events: string[]): { text: string; kept: number } {
  const fields = (value: object): string[] =>
    Object.entries(value).map(([key, inner]) => `${JSON.stringify(key)}: ${JSON.stringify(inner)}`);
  const opening = `{\n${fields(head).join(",\n")},\n"statuses": {\n${fields(statuses).join(",\n")}\n},\n"events": [\n`;
  const closing = "\n]\n}\n";
  let room = MAX_BYTES - Buffer.byteLength(opening + closing);
  const tooOld = events.findLastIndex((event) => {
    room -= Buffer.byteLength(event) + 2;
    return room < 0;
  });
  const kept = events.slice(tooOld + 1);
  return { text: opening + kept.join(",\n") + closing, kept: kept.length };
}

function saveBundle(path: string, text: string): void {
  try {
    mkdirSync(dirname(path), { recursive: true, mode: 0o700 });
    writeFileSync(path, text, { mode: 0o600, flag: "wx" });
  } catch (error) {
    const why = getErrorCode(error) === "EEXIST" ? "something is already there" : getErrorMessage(error);
    throw new Problem(`Cannot write ${path}: ${why}. Name another file, as in \`bmo incident report.json\`.`);
  }
}
