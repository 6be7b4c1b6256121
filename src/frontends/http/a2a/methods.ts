import {
  type AgentCard,
  type CancelTaskRequest,
  type GetTaskRequest,
  type ListTasksRequest,
  type ListTasksResponse,
  type SendMessageRequest,
  type StreamResponse,
  type SubscribeToTaskRequest,
  type Task,
  TaskState,
} from "@a2a-js/sdk";
import {
  PushNotificationNotSupportedError,
  RequestMalformedError,
  TaskNotCancelableError,
  UnsupportedOperationError,
} from "@a2a-js/sdk/errors";
import type { A2ARequestHandler } from "@a2a-js/sdk/server";
import type { Project } from "../../../api/index.ts";
import type { Intake } from "./intake.ts";
import { listTasks } from "./listing.ts";
import type { ServedTask, Tasks } from "./tasks.ts";

/** A process that is killed logs nothing, so a task is looked at this often in any case. */
const LOOK_MS = 1000;
/** How long a cancel waits for the run to end, before it answers with the task as it is. */
const CANCEL_MS = 10_000;

const { TASK_STATE_WORKING: WORKING, TASK_STATE_AUTH_REQUIRED: AUTH_REQUIRED } = TaskState;

export interface MethodParts {
  project: Project;
  tasks: Tasks;
  intake: Intake;
  card: AgentCard;
  /** The caller has gone. Its task goes on. */
  signal: AbortSignal;
}

/** The protocol's methods, for one request. */
export function methodsOf({ project, tasks, intake, card, signal }: MethodParts): A2ARequestHandler {
  function take({ message, configuration }: SendMessageRequest): Promise<ServedTask> {
    if (configuration?.taskPushNotificationConfig) throw new PushNotificationNotSupportedError();
    checkHistory(configuration?.historyLength);
    return intake.take(message);
  }

  return {
    getAgentCard: async () => card,
    getAuthenticatedExtendedAgentCard: async () => card,

    async sendMessage(request) {
      const served = await take(request);
      const { returnImmediately, historyLength } = request.configuration ?? {};
      if (!returnImmediately)
        for await (const task of statesOf(served, signal)) if (task.status?.state !== WORKING) break;
      return served.describe(historyLength);
    },

    async *sendMessageStream(request) {
      yield* updatesOf(await take(request), signal, request.configuration?.historyLength);
    },

    async *resubscribe({ id }: SubscribeToTaskRequest) {
      const served = await tasks.find(id);
      if (!served.isLive) throw new UnsupportedOperationError("The task is over. GetTask gives its result.");
      yield* updatesOf(served, signal);
    },

    async getTask({ id, historyLength }: GetTaskRequest) {
      checkHistory(historyLength);
      return (await tasks.find(id)).describe(historyLength);
    },

    async listTasks(request: ListTasksRequest): Promise<ListTasksResponse> {
      checkHistory(request.historyLength);
      return listTasks(tasks, request);
    },

    async cancelTask({ id }: CancelTaskRequest) {
      const served = await tasks.find(id);
      if (!served.isLive && !served.entry.wasCancelled) throw new TaskNotCancelableError("The task is over already.");
      if (served.isLive) project.cancel(served.session.id);
      const patience = AbortSignal.any([signal, AbortSignal.timeout(CANCEL_MS)]);
      for await (const _ of statesOf(served, patience)) if (!served.isLive) break;
      return served.describe();
    },

    createTaskPushNotificationConfig: noPush,
    getTaskPushNotificationConfig: noPush,
    listTaskPushNotificationConfigs: noPush,
    deleteTaskPushNotificationConfig: noPush,
  };
}

async function noPush(): Promise<never> {
  throw new PushNotificationNotSupportedError();
}

function checkHistory(length: number = 0): void {
  if (!(length >= 0)) throw new RequestMalformedError("historyLength must be 0 or more.");
}

/** The task, and then its changes, until it is over or needs the caller. The operator's answer needs no new message. */
async function* updatesOf(
  served: ServedTask,
  signal: AbortSignal,
  historyLength?: number,
): AsyncGenerator<StreamResponse> {
  const ids = { taskId: served.id, contextId: served.session.id, metadata: undefined };
  let isFirst = true;
  for await (const task of statesOf(served, signal, historyLength)) {
    const { status, artifacts } = task;
    if (isFirst) yield { payload: { $case: "task", value: task } };
    else {
      for (const artifact of artifacts) {
        yield { payload: { $case: "artifactUpdate", value: { ...ids, artifact, append: false, lastChunk: true } } };
      }
      yield { payload: { $case: "statusUpdate", value: { ...ids, status } } };
    }
    isFirst = false;
    if (status?.state !== WORKING && status?.state !== AUTH_REQUIRED) return;
  }
}

/** The task as it is now, and again whenever it has changed. A slow reader skips states, and nothing piles up. */
async function* statesOf(served: ServedTask, signal: AbortSignal, historyLength?: number): AsyncGenerator<Task> {
  let wake = (): void => {};
  const stopFollowing = served.session.follow("now", (update) => "seq" in update && wake());
  try {
    let shown = "";
    while (!signal.aborted) {
      const changed = new Promise<void>((resolve) => {
        wake = resolve;
      });
      const task = await served.describe(historyLength);
      const now = JSON.stringify([task.status?.state, task.status?.message?.parts]);
      if (now !== shown) yield task;
      shown = now;
      const timer = setTimeout(wake, LOOK_MS);
      await changed;
      clearTimeout(timer);
    }
  } finally {
    stopFollowing();
  }
}
