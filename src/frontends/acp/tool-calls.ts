// Shows tool calls as the editor's cards, with their output, diffs and locations.
import { resolve } from "node:path";
import type { SessionUpdate, ToolCallContent, ToolCallLocation, ToolKind } from "@agentclientprotocol/sdk";
import { decodeFileText, interpretCall, listNamedFiles, type Table, withLineFeeds } from "../../api/index.ts";
import type { Events, Session } from "../../core/events.ts";
import { type FileChange, type FileState, isAboutContent } from "../../core/file-state.ts";
import { shorten } from "../../core/format.ts";
import { type AssistantMessage, type Content, getToolCalls, type ToolCall } from "../../core/message.ts";
import { toVisibleLine } from "../terminal/output.ts";
import { fenceMarkdown } from "./editor.ts";
import type { AcpSession } from "./session.ts";

const MAX_TITLE = 200;
const MAX_LOCATIONS = 200;
const MAX_DIFFED_BYTES = 1024 * 1024;

type Card = { toolCallId: string; name: string; title: string; kind: ToolKind };

interface RunningCall {
  diffs: ToolCallContent[];
  locations: ToolCallLocation[];
}

/** Follows a session's tool calls, and gives the updates for their cards. */
export class ToolCallCards {
  readonly #session: AcpSession;
  readonly #log: Session;
  #requested = new Map<string, ToolCall>();
  readonly #running = new Map<string, RunningCall>();

  constructor(session: AcpSession, log: Session) {
    this.#session = session;
    this.#log = log;
  }

  expect(message: AssistantMessage): void {
    this.#requested = new Map(getToolCalls(message).map((call) => [call.id, call]));
  }

  start(call: Events["call.started"]): SessionUpdate {
    const requested = this.#requested.get(call.callId);
    const input = requested ? interpretCall(requested, this.#session.project.operations, call.tool).args : {};
    this.#running.set(call.callId, { diffs: [], locations: [] });
    const locations = this.#locateInput(input);
    return { sessionUpdate: "tool_call", ...toCard(call), status: "in_progress", rawInput: input, locations };
  }

  showOutput({ callId, text }: { callId: string; text: string }): SessionUpdate[] {
    if (!this.#running.has(callId) || !text) return [];
    return [{ sessionUpdate: "tool_call_update", toolCallId: callId, content: [toFencedContent(text)] }];
  }

  /** A call that changes files runs alone. A command's changes, which can be many or secret, are only located. */
  recordChanges({ changes, diff }: Events["files.changed"]): void {
    const [call] = this.#running.values();
    for (const change of changes.filter(isAboutContent).slice(0, MAX_LOCATIONS)) {
      const path = this.#session.toEditorPath(change.path);
      const texts = diff === undefined ? undefined : this.#readTexts(change);
      call?.locations.push({ path, line: texts && findFirstChangedLine(texts.oldText ?? "", texts.newText) });
      if (texts) call?.diffs.push({ type: "diff", path, ...texts });
    }
  }

  finish({ callId, content, isError }: Events["call.finished"]): SessionUpdate[] {
    const call = this.#running.get(callId);
    if (!call) return [];
    this.#running.delete(callId);
    return [
      {
        sessionUpdate: "tool_call_update",
        toolCallId: callId,
        status: isError ? "failed" : "completed",
        content: [...call.diffs, ...content.map(toResultContent)],
        locations: call.locations.length > 0 ? call.locations : undefined,
      },
    ];
  }

  /** Closes the calls that a crash left running. */
  failRunning(): SessionUpdate[] {
    return [...this.#running.keys()].flatMap((callId) => this.finish({ callId, content: [], isError: true }));
  }

  #locateInput(input: Table): ToolCallLocation[] {
    const line = Number.isInteger(input.offset) && Number(input.offset) > 0 ? Number(input.offset) : undefined;
    const files = listNamedFiles(input).filter((file) => !file.startsWith("~"));
    return files
      .slice(0, MAX_LOCATIONS)
      .map((file) => ({ path: this.#session.toEditorPath(resolve(this.#session.project.cwd, file)), line }));
  }

  #readTexts({ before, after }: FileChange): { oldText: string | null; newText: string } | undefined {
    const [oldText, newText] = [this.#readText(before), this.#readText(after)];
    return oldText === undefined || newText === undefined ? undefined : { oldText, newText: newText ?? "" };
  }

  /** Returns null for no file, and undefined for one that is not text, is huge or has expired. */
  #readText(state: FileState): string | null | undefined {
    if (state === null) return null;
    const bytes = state.kind === "file" ? this.#log.getBlob(state.hash) : undefined;
    const text = bytes && bytes.length <= MAX_DIFFED_BYTES ? decodeFileText(bytes) : undefined;
    return text && this.#session.project.mask(withLineFeeds(text.shown));
  }
}

export function toCard({ callId, tool, kind, subject }: Events["call.started"]): Card {
  const title = kind === "execute" && subject ? subject : `${tool} ${subject}`.trim();
  const shownKind = kind === "kill" ? "execute" : kind === "ask" || !kind ? "other" : kind;
  return { toolCallId: callId, name: tool, title: toVisibleLine(shorten(title, MAX_TITLE)), kind: shownKind };
}

export function toFencedContent(text: string): ToolCallContent {
  return { type: "content", content: { type: "text", text: fenceMarkdown(text) } };
}

function toResultContent(part: Content): ToolCallContent {
  if (part.type === "text") return toFencedContent(part.text);
  return { type: "content", content: { type: "image", mimeType: part.mediaType, data: part.base64 } };
}

function findFirstChangedLine(before: string, after: string): number {
  const old = before.split("\n");
  const lines = after.split("\n");
  return lines.findIndex((line, index) => line !== old[index]) + 1 || lines.length;
}
