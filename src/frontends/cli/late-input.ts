import type { Project } from "../../api/index.ts";
import { getErrorMessage } from "../../core/errors.ts";
import { warn } from "../terminal/text.ts";
import { type LateInput, quoteStdin } from "./stdin.ts";

/** Has what stdin brings after the start join the session's run. Call the result once that run is over. */
export function joinLateInput(project: Project, session: string, late: LateInput): () => void {
  const started = Promise.withResolvers<void>();
  let unread = 0;
  let isOver = false;
  const stopFollowing = project.session(session).follow("now", (event) => {
    if (event.type === "run.started") started.resolve();
    if (event.type === "user.prompted" && event.data.queued) unread = Math.max(0, unread - 1);
  });

  async function pass(): Promise<void> {
    while (await late.arrival()) {
      unread++;
      const text = await late.take();
      await started.promise;
      if (isOver) return;
      if (!text.trim()) unread--;
      else await project.steer(session, { text: quoteStdin(text) });
    }
  }

  pass().catch((error) => isOver || warn(getErrorMessage(error)));
  return () => {
    isOver = true;
    stopFollowing();
    if (unread > 0) warn("the run ended without reading some of stdin. Give - as the task to wait for all of it.");
  };
}
