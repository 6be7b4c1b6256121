// Translates a session's events into `session/update` notifications, both live and in a replay.
import type { ContentBlock, PlanEntry, SessionUpdate } from "@agentclientprotocol/sdk";
import { describeCompaction, describeShift, readOpenPlan, readUsageStatus } from "../../api/index.ts";
import type { Delta, Event, Session } from "../../core/events.ts";
import { shorten } from "../../core/format.ts";
import { type Content, getText } from "../../core/message.ts";
import { type EditorConnection, escapeMarkdown } from "./editor.ts";
import type { AcpSession } from "./session.ts";
import { ToolCallCards } from "./tool-calls.ts";

const MAX_PLAN_ENTRIES = 100;

type ChunkKind = "user_message_chunk" | "agent_message_chunk" | "agent_thought_chunk";

/** Turns one session's events into what an editor shows. The model's reasoning is never among it. */
export class UpdateTranslator {
  readonly #editor: EditorConnection;
  readonly #log: Session;
  readonly #isReplay: boolean;
  readonly #calls: ToolCallCards;
  #contextWindow: number | undefined;
  /** The editor's list shows this plan, until todos take its place. */
  #plan: string | undefined;
  /** This says whether the model's text was shown last, so that another reply can begin a new paragraph. */
  #prose: "none" | "streaming" | "ended" = "none";

  constructor(session: AcpSession, log: Session, time: "live" | "replay") {
    this.#editor = session.editor;
    this.#log = log;
    this.#isReplay = time === "replay";
    this.#calls = new ToolCallCards(session, log);
    this.#plan = this.#isReplay ? undefined : readOpenPlan(log)?.plan;
  }

  translate(event: Event | Delta): SessionUpdate[] {
    switch (event.type) {
      case "user.prompted":
        this.#prose = "none";
        return this.#isReplay ? event.data.content.map(toUserChunk) : [];
      case "delta.text":
        return this.#showText(event.data.text);
      case "model.interrupted":
        return this.#isReplay ? this.#showText(event.data.text) : [];
      case "model.replied": {
        this.#calls.expect(event.data.message);
        const updates = this.#isReplay ? this.#showText(getText(event.data.message)) : this.#showUsage();
        this.#endProse();
        return updates;
      }
      case "model.retried":
        this.#endProse();
        return this.#showProgress(`${event.data.reason.replace(/\.?$/, ".")} Trying again.`);
      case "context.checked":
        this.#contextWindow = event.data.window;
        return [];
      case "context.compacted":
        return this.#isReplay ? [] : [...this.#showProgress(describeCompaction(event.data)), ...this.#showUsage()];
      case "check.started":
        return this.#showProgress(`Checking: ${event.data.command}`);
      case "delta.child":
        return this.#showProgress(`${event.data.child}: ${event.data.tool} ${shorten(event.data.subject, 200)}`);
      case "child.ended":
        return this.#showProgress(`Sub-agent ${event.data.child} ${event.data.status}.`);
      case "a2a.handoff":
        return [toTextChunk("agent_message_chunk", `[A2A handoff] ${escapeMarkdown(event.data.summary)}\n\n`)];
      case "warning.raised":
        return this.#isReplay ? [] : [toWarning(this.#editor, event.data.text)];
      case "run.shifted":
        return this.#showProgress(describeShift(event.data));
      case "plan.proposed":
        this.#plan = event.data.plan;
        return [toTextChunk("agent_message_chunk", `${this.#plan}\n\n`), toPlanUpdate(this.#plan, "pending")];
      case "plan.closed":
        if (event.data.status === "rejected") return [{ sessionUpdate: "plan", entries: [] }];
        return this.#plan ? [toPlanUpdate(this.#plan, "completed")] : [];
      case "todos.set":
        this.#plan = undefined;
        return [{ sessionUpdate: "plan", entries: event.data.todos.map((todo) => ({ ...todo, priority: "medium" })) }];
      case "call.started":
        this.#prose = "none";
        return [this.#calls.start(event.data)];
      case "delta.output":
        return this.#calls.showOutput(event.data);
      case "files.changed":
        this.#calls.recordChanges(event.data);
        return [];
      case "call.finished":
        return this.#calls.finish(event.data);
      default:
        return [];
    }
  }

  /** Gives the updates that follow the last event of a replay. */
  finishReplay(): SessionUpdate[] {
    return [...this.#calls.failRunning(), ...this.#showUsage()];
  }

  #showText(text: string): SessionUpdate[] {
    if (!text) return [];
    const gap = this.#prose === "ended" ? "\n\n" : "";
    this.#prose = "streaming";
    return [toTextChunk("agent_message_chunk", gap + text)];
  }

  #endProse(): void {
    if (this.#prose === "streaming") this.#prose = "ended";
  }

  #showProgress(text: string): SessionUpdate[] {
    return this.#isReplay ? [] : [toTextChunk("agent_thought_chunk", `${escapeMarkdown(text)}\n\n`)];
  }

  #showUsage(): SessionUpdate[] {
    const { contextShare, costUsd } = readUsageStatus(this.#log);
    const size = this.#contextWindow;
    if (!size || contextShare === null) return [];
    const cost = costUsd === null ? undefined : { amount: costUsd, currency: "USD" };
    return [{ sessionUpdate: "usage_update", used: Math.round(contextShare * size), size, cost }];
  }
}

export function toTextChunk(speaker: ChunkKind, text: string): SessionUpdate {
  return { sessionUpdate: speaker, content: { type: "text", text } };
}

/** If the editor has no notices, a warning goes among the answers, since editors fold thoughts away. */
export function toWarning({ capabilities }: EditorConnection, text: string): SessionUpdate {
  if (capabilities.session?.notices) return { sessionUpdate: "notice", severity: "warning", title: text };
  return toTextChunk("agent_message_chunk", `\n\n**Warning:** ${escapeMarkdown(text)}\n\n`);
}

function toUserChunk(part: Content, index: number): SessionUpdate {
  const content: ContentBlock =
    part.type === "text"
      ? { type: "text", text: index > 0 ? `\n\n${part.text}` : part.text }
      : { type: "image", mimeType: part.mediaType, data: part.base64 };
  return { sessionUpdate: "user_message_chunk", content };
}

/** Lists a plan's numbered steps, or else its bullets, or else its first line. */
function toPlanUpdate(plan: string, status: PlanEntry["status"]): SessionUpdate {
  const prose = plan.replace(/^```[\s\S]*?^```/gm, "");
  const found = [/^(?:#+ )?\d+[.)] +(.+)/gm, /^[-*] +(.+)/gm, /^#* *(\S.*)/gm].map((item) => [...prose.matchAll(item)]);
  const [steps = [], bullets = [], lines = []] = found;
  const items = [steps, bullets].find((each) => each.length > 0) ?? lines.slice(0, 1);
  const entries = items
    .slice(0, MAX_PLAN_ENTRIES)
    .map(([, content = ""]): PlanEntry => ({ content: shorten(content.trim(), 300), priority: "medium", status }));
  return { sessionUpdate: "plan", entries };
}
