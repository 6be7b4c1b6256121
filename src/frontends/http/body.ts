import { isTable } from "../../api/index.ts";
import { getErrorMessage, UsageProblem } from "../../core/errors.ts";
import { formatSize } from "../../core/format.ts";
import { MAX_PROMPT_BYTES } from "../../core/message.ts";
import { HttpProblem } from "./problems.ts";

/** The JSON object that a request carries. No body is an empty one. */
export async function readBody(request: Request): Promise<Record<string, unknown>> {
  const bytes = await readBytes(request);
  if (bytes.length === 0) return {};
  if (!/^application\/json\s*(;|$)/i.test(request.headers.get("content-type") ?? "")) {
    throw new HttpProblem(415, "The body must be JSON. Send it with `Content-Type: application/json`.");
  }
  const body = parse(bytes);
  if (isTable(body)) return body;
  throw new UsageProblem('The body must be a JSON object, such as {"text": "hello"}.');
}

async function readBytes({ body, headers }: Request): Promise<Buffer> {
  checkSize(Number(headers.get("content-length")));
  const chunks: Uint8Array[] = [];
  let size = 0;
  for await (const chunk of body ?? []) {
    size += chunk.length;
    checkSize(size);
    chunks.push(chunk);
  }
  return Buffer.concat(chunks);
}

function checkSize(size: number): void {
  if (size <= MAX_PROMPT_BYTES) return;
  const limit = formatSize(MAX_PROMPT_BYTES);
  throw new HttpProblem(413, `The body is over the limit of ${limit}. Put long text in a file, and name that.`);
}

function parse(bytes: Uint8Array): unknown {
  try {
    return JSON.parse(new TextDecoder("utf-8", { fatal: true }).decode(bytes));
  } catch (error) {
    throw new UsageProblem(`The body is not JSON in UTF-8: ${getErrorMessage(error)}.`);
  }
}
