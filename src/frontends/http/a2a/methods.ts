// Implements A2A's methods, which send, stream, get, list and cancel tasks.
import {
  type AgentCard,
  type ListTasksRequest,
  type ListTasksResponse,
  type SendMessageRequest,
  type StreamResponse,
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
import type { MessageIntake } from "./intake.ts";
import type { ServedTask, TaskFinder } from "./tasks.ts";

/** A process that is killed logs nothing, so a task is looked at this often in any case. */
const POLL_MS = 1000;
/** A cancel waits this long for the run to end, before it answers with the task as it is. */
const CANCEL_MS = 10_000;
const MAX_PAGE = 100;

const { TASK_STATE_WORKING: WORKING, TASK_STATE_AUTH_REQUIRED: AUTH_REQUIRED } = TaskState;

/** Builds the protocol's methods for one request. `signal` fires when the caller has gone, and its task goes on. */
export function createMethods(
  project: Project,
  tasks: TaskFinder,
  intake: MessageIntake,
  card: AgentCard,
  signal: AbortSignal,
): A2ARequestHandler {
  function receive({ message, configuration }: SendMessageRequest): Promise<ServedTask> {
    if (configuration?.taskPushNotificationConfig) throw new PushNotificationNotSupportedError();
    checkHistory(configuration?.historyLength);
    return intake.receive(message);
  }

  return {
    getAgentCard: async () => card,
    getAuthenticatedExtendedAgentCard: async () => card,

    async sendMessage(request) {
      const served = await receive(request);
      const { returnImmediately, historyLength } = request.configuration ?? {};
      if (!returnImmediately) {
        for await (const task of watchTask(served, signal)) if (task.status?.state !== WORKING) break;
      }
      return served.describe(historyLength);
    },

    async *sendMessageStream(request) {
      yield* streamUpdates(await receive(request), signal, request.configuration?.historyLength);
    },

    async *resubscribe({ id }) {
      const served = tasks.find(id);
      if (!served.isLive) throw new UnsupportedOperationError("The task is over. GetTask gives its result.");
      yield* streamUpdates(served, signal);
    },

    async getTask({ id, historyLength }) {
      checkHistory(historyLength);
      return tasks.find(id).describe(historyLength);
    },

    listTasks: (request) => listTasks(tasks, request),

    async cancelTask({ id }) {
      const served = tasks.find(id);
      if (!served.isLive && !served.entry.wasCancelled) throw new TaskNotCancelableError("The task is over already.");
      if (served.isLive) project.cancel(served.session.id);
      const deadline = AbortSignal.any([signal, AbortSignal.timeout(CANCEL_MS)]);
      for await (const _ of watchTask(served, deadline)) if (!served.isLive) break;
      return served.describe();
    },

    createTaskPushNotificationConfig: refusePush,
    getTaskPushNotificationConfig: refusePush,
    listTaskPushNotificationConfigs: refusePush,
    deleteTaskPushNotificationConfig: refusePush,
  };
}

async function refusePush(): Promise<never> {
  throw new PushNotificationNotSupportedError();
}

function checkHistory(length: number = 0): void {
  if (!(length >= 0)) throw new RequestMalformedError("historyLength must be 0 or more.");
}

/** Yields the task and its changes, until it is over or needs the caller. An operator's answer needs no message. */
async function* streamUpdates(
  served: ServedTask,
  signal: AbortSignal,
  historyLength?: number,
): AsyncGenerator<StreamResponse> {
  const ids = { taskId: served.id, contextId: served.session.id, metadata: undefined };
  let isFirst = true;
  for await (const task of watchTask(served, signal, historyLength)) {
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

/** Yields the task now, and whenever it has changed. A slow reader skips states, so nothing piles up. */
async function* watchTask(served: ServedTask, signal: AbortSignal, historyLength?: number): AsyncGenerator<Task> {
  let wake = (): void => {};
  const stopFollowing = served.session.follow("now", (update) => "seq" in update && wake());
  try {
    let shown = "";
    while (!signal.aborted) {
      const changed = Promise.withResolvers<void>();
      wake = changed.resolve;
      const task = await served.describe(historyLength);
      const now = JSON.stringify([task.status?.state, task.status?.message?.parts]);
      if (now !== shown) yield task;
      shown = now;
      const timer = setTimeout(wake, POLL_MS);
      await changed.promise;
      clearTimeout(timer);
    }
  } finally {
    stopFollowing();
  }
}

/** Lists tasks, the latest first. A page's token is the place of its last task in that order. */
async function listTasks(tasks: TaskFinder, request: ListTasksRequest): Promise<ListTasksResponse> {
  const { contextId, status, pageSize = 50, pageToken, statusTimestampAfter, historyLength = 0 } = request;
  checkHistory(historyLength);
  const since = statusTimestampAfter ? Date.parse(statusTimestampAfter) : 0;
  if (!(pageSize >= 1 && pageSize <= MAX_PAGE)) throw new RequestMalformedError(`pageSize must be 1 to ${MAX_PAGE}.`);
  if (Number.isNaN(since)) throw new RequestMalformedError("statusTimestampAfter must be an ISO 8601 time.");
  if (status === TaskState.UNRECOGNIZED) throw new RequestMalformedError("status must be a task's state.");
  if (pageToken && !/^\d{16}:/.test(pageToken)) throw new RequestMalformedError("pageToken is not this server's.");

  const found: { served: ServedTask; place: string }[] = [];
  for (const session of contextId ? [tasks.findContext(contextId)] : tasks.listContexts()) {
    for (const served of session ? tasks.list(session) : []) {
      const { updatedAt } = served.entry;
      const fits = updatedAt >= since && (!status || (await served.describe(0)).status?.state === status);
      if (fits) found.push({ served, place: `${String(updatedAt).padStart(16, "0")}:${served.id}` });
    }
  }
  const rest = found
    .filter(({ place }) => !pageToken || place < pageToken)
    .sort((a, b) => (a.place < b.place ? 1 : -1));
  const page = await Promise.all(rest.slice(0, pageSize).map(({ served }) => served.describe(historyLength)));
  return {
    tasks: request.includeArtifacts ? page : page.map((task) => ({ ...task, artifacts: [] })),
    nextPageToken: (rest.length > pageSize && rest[pageSize - 1]?.place) || "",
    pageSize,
    totalSize: found.length,
  };
}
