import { type Artifact, type Message, Role, type StreamResponse, type Task, TaskState } from "@a2a-js/sdk";
import { Problem } from "../../../core/errors.ts";
import type { Stage } from "./handoffs.ts";

const STAGES: Partial<Record<TaskState, Stage>> = {
  [TaskState.TASK_STATE_INPUT_REQUIRED]: "input_required",
  [TaskState.TASK_STATE_AUTH_REQUIRED]: "auth_required",
  [TaskState.TASK_STATE_COMPLETED]: "completed",
  [TaskState.TASK_STATE_FAILED]: "failed",
  [TaskState.TASK_STATE_CANCELED]: "canceled",
  [TaskState.TASK_STATE_REJECTED]: "rejected",
};

/** What is known of a remote task. */
export class RemoteTask {
  /** Empty until the agent has named it. An answer that comes without a task goes by the id of its message. */
  id = "";
  context = "";
  stage: Stage = "working";
  /** The agent's latest words. */
  message: Message | undefined;
  readonly artifacts = new Map<string, Artifact>();

  take({ payload }: StreamResponse): void {
    if (!payload) throw new Problem("It sent something that is neither a task nor a message.");
    if (payload.$case === "task" || payload.$case === "message") this.takeWhole(payload.value);
    else if (payload.$case === "statusUpdate") {
      this.#name(payload.value.taskId, payload.value.contextId);
      this.#setStatus(payload.value.status);
    } else {
      const { taskId, contextId, artifact, append } = payload.value;
      this.#name(taskId, contextId);
      if (artifact) this.#add(artifact, append);
    }
  }

  takeWhole(whole: Task | Message): void {
    if ("messageId" in whole) {
      this.#name(whole.taskId || whole.messageId || crypto.randomUUID(), whole.contextId);
      this.stage = "completed";
      this.message = whole;
      return;
    }
    this.#name(whole.id, whole.contextId);
    this.#setStatus(whole.status);
    const last = whole.history.at(-1);
    if (last?.role === Role.ROLE_AGENT) this.message ??= last;
    this.artifacts.clear();
    for (const artifact of whole.artifacts) this.#add(artifact, false);
  }

  /** The ids go into the log and to the model as they are, so they must be no more than ids. */
  #name(id: string, context: string): void {
    if (!/^[^\s\p{C}]{1,200}$/u.test(id) || context.length > 1000) throw new Problem("It gave the task no usable id.");
    this.id ||= id;
    this.context = context || this.context;
  }

  #setStatus(status: Task["status"]): void {
    this.stage = (status && STAGES[status.state]) ?? "working";
    this.message = status?.message;
  }

  #add(artifact: Artifact, appends: boolean): void {
    const key = artifact.artifactId || `unnamed ${this.artifacts.size}`;
    const begun = appends ? this.artifacts.get(key) : undefined;
    if (begun) for (const part of artifact.parts) begun.parts.push(part);
    else this.artifacts.set(key, artifact);
  }
}
