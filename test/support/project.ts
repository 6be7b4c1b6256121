// This file opens a session inside the test's own process, for tests that call operations directly.
import { recap } from "../../src/agent/views/conversation.ts";
import { readUsageStatus } from "../../src/agent/views/usage.ts";
import { openProject } from "../../src/app.ts";
import { setUp } from "./bmo.ts";

/** A user with a new session open in this process, as a front end has it. */
export async function openSession(...setting: Parameters<typeof setUp>) {
  const user = setUp(...setting);
  const open = () => openProject({ folder: user.cwd, env: user.env, autoApprove: true });
  const project = open();
  const { session_id: session } = await project.open({});
  const updates = [];
  const stopFollowing = project.session(session).follow("now", (update) => updates.push(update));
  const named = (name) => project.operations.find((each) => each.names.slash?.split(/ [<[]/)[0] === name);

  return {
    ...user,
    project,
    session,
    /** This opens the same project again, as another process would. */
    open,
    named,
    /** Drives the session as a front end does. */
    control: async (name, input = {}, signal = undefined) =>
      ({
        prompt: () => project.prompt(session, input, { signal }),
        steer: async () => ({ id: await project.steer(session, input) }),
        note: () => project.addNote(session, input.text, input.predecessor),
        cancel: () => project.cancel(session),
        leave: () => project.leave(session),
        answer: () => project.answerApproval(session, input),
        reply: () => project.answerQuestion(session, input.id, input.text),
        status: () => readUsageStatus(project.session(session)),
        recap: () => project.session(session).fold(recap),
      })[name](),
    async slash(name, input = {}, signal = undefined) {
      const output = await project.invoke(named(name), input, { session, signal });
      return { output, text: named(name).render(output), exitCode: named(name).exitCode?.(output) };
    },
    /** The data of every update of one type so far. */
    seen: (type) => updates.filter((update) => update.type === type).map((update) => update.data),
    async [Symbol.asyncDispose]() {
      stopFollowing();
      await project.close();
      user.server.stop();
    },
  };
}
