// This file fakes what Bedrock adds to the Messages API: binary frames and signed requests.

import { createHmac } from "node:crypto";
import { messagesWire } from "./messages.ts";
import { Rejection } from "./rules.ts";
import type { FakeWire } from "./types.ts";

const STRING_HEADER = 7;

/** Bedrock streams each event of the Messages API in base64, in a binary frame. */
export const bedrockWire: FakeWire = {
  ...messagesWire,
  contentType: "application/vnd.amazon.eventstream",
  overflow: () => "Input is too long for requested model.",
  errorBody: ({ message }) => ({ message }),
  frame(event) {
    if ("error" in event) {
      const headers = { ":message-type": "exception", ":exception-type": "throttlingException" };
      return frameOf(headers, { message: "Overloaded" });
    }
    const bytes = Buffer.from(JSON.stringify(event)).toString("base64");
    return frameOf({ ":message-type": "event", ":event-type": "chunk" }, { bytes });
  },
};

function frameOf(headers: Record<string, string>, payload: object): Buffer {
  const fields = Object.entries({ ...headers, ":content-type": "application/json" }).flatMap(([name, value]) => [
    Buffer.of(name.length),
    Buffer.from(name),
    Buffer.of(STRING_HEADER, 0, value.length),
    Buffer.from(value),
  ]);
  const head = Buffer.concat(fields);
  const body = Buffer.from(JSON.stringify(payload));
  const prelude = checksummed(Buffer.concat([word(16 + head.length + body.length), word(head.length)]));
  return checksummed(Buffer.concat([prelude, head, body]));
}

function word(value: number): Buffer {
  const bytes = Buffer.alloc(4);
  bytes.writeUInt32BE(value);
  return bytes;
}

function checksummed(bytes: Buffer): Buffer {
  return Buffer.concat([bytes, word(Bun.hash.crc32(bytes))]);
}

/** Works out AWS Signature Version 4 from what really arrived. The server's key is the secret access key. */
export function checkSignature({ url, method, headers }: Request, body: string, secret: string): void {
  const form = /Credential=\w+\/(\S+), SignedHeaders=(\S+), Signature=(\w+)/;
  const [, scope = "", names = "", given] = form.exec(headers.get("authorization") ?? "") ?? [];
  const { pathname, search } = new URL(url);
  const path = pathname.split("/").map(encodeURIComponent).join("/");
  const signed = names.split(";").map((name) => `${name}:${headers.get(name)}\n`);
  const canonical = [method, path, search.slice(1), signed.join(""), names, Bun.SHA256.hash(body, "hex")].join("\n");
  const claim = ["AWS4-HMAC-SHA256", headers.get("x-amz-date"), scope, Bun.SHA256.hash(canonical, "hex")].join("\n");
  let digest: Buffer = Buffer.from(`AWS4${secret}`);
  for (const part of [...scope.split("/"), claim]) digest = createHmac("sha256", digest).update(part).digest();
  if (digest.toString("hex") !== given) throw new Rejection("The request signature does not match.", 403);
}
