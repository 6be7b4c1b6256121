import type { AnyMessage } from "@agentclientprotocol/sdk";
import type { OpenProject } from "../../api/index.ts";
import { EXIT } from "../../core/errors.ts";
import { incomingMessages, sendMessage } from "../terminal/json-rpc.ts";
import type { ServerLaunch } from "../terminal/launch.ts";
import { stdoutLost } from "../terminal/output.ts";
import { interruption } from "../terminal/signals.ts";
import { Editor } from "./editor.ts";
import { fromLegacy } from "./legacy.ts";
import { methodsFor } from "./methods.ts";
import { Threads } from "./threads.ts";

/** Serves one editor until it closes stdin. Returns the exit code. */
export async function serve(openProject: OpenProject, launch: ServerLaunch): Promise<number> {
  const messages = incomingMessages();
  const readable = new ReadableStream<AnyMessage>({
    async pull(stream) {
      const { done, value } = await messages.next();
      if (done) stream.close();
      else stream.enqueue(value as AnyMessage);
    },
  });
  const writable = new WritableStream<AnyMessage>({ write: sendMessage });
  const editor: Editor = new Editor(() => connection.client);
  const threads = new Threads(openProject, launch, editor);
  const connection = methodsFor(editor, threads).connect({ readable: readable.pipeThrough(fromLegacy()), writable });

  AbortSignal.any([interruption(), stdoutLost]).addEventListener("abort", () => connection.close());
  await connection.closed;
  await threads.closeAll();
  return EXIT.completed;
}
