// This file provides a collector that receives and decodes the traces that bmo exports.

import protobuf from "protobufjs";

/** The fields of OTLP's trace export that tests look at, by their numbers in the protocol. */
const ExportRequest = protobuf
  .parse(`syntax = "proto3";
    message Export { repeated ResourceSpans resources = 1; }
    message ResourceSpans { Resource resource = 1; repeated ScopeSpans scopes = 2; }
    message Resource { repeated Pair attributes = 1; }
    message ScopeSpans { repeated Span spans = 2; }
    message Span {
      bytes traceId = 1; bytes spanId = 2; string traceState = 3; bytes parentId = 4; string name = 5; int32 kind = 6;
      fixed64 start = 7; fixed64 end = 8; repeated Pair attributes = 9; repeated Event events = 11; Status status = 15;
    }
    message Event { string name = 2; repeated Pair attributes = 3; }
    message Status { string message = 2; int32 code = 3; }
    message Pair { string key = 1; Value value = 2; }
    message Value { oneof kind { string text = 1; bool flag = 2; int64 whole = 3; double real = 4; List list = 5; } }
    message List { repeated Value values = 1; }`)
  .root.lookupType("Export");

const KINDS = ["unspecified", "internal", "server", "client", "producer", "consumer"];

const plain = (value) => value.list?.values.map(plain) ?? Object.values(value)[0];
const tableOf = (pairs) => Object.fromEntries(pairs.map(({ key, value }) => [key, plain(value)]));
const hex = (bytes = []) => Buffer.from(bytes).toString("hex");

function spansIn(body: Uint8Array) {
  const { resources } = ExportRequest.toObject(ExportRequest.decode(body), { longs: Number, arrays: true });
  return resources.flatMap(({ resource, scopes }) =>
    scopes
      .flatMap((scope) => scope.spans)
      .map((span) => ({
        ...span,
        traceId: hex(span.traceId),
        spanId: hex(span.spanId),
        parentId: hex(span.parentId),
        kind: KINDS[span.kind],
        isError: span.status?.code === 2,
        attributes: tableOf(span.attributes),
        events: span.events.map(({ name, attributes }) => ({ name, ...tableOf(attributes) })),
        resource: tableOf(resource.attributes),
      })),
  );
}

/** An OTLP/HTTP collector on loopback. `answer` can make it a bad one. */
export function startCollector(answer: () => Response | Promise<Response> = () => new Response()) {
  const requests: { path: string; headers: Record<string, string>; body: Buffer }[] = [];
  const server = Bun.serve({
    hostname: "127.0.0.1",
    port: 0,
    async fetch(request) {
      const { pathname, search } = new URL(request.url);
      const body = Buffer.from(await request.arrayBuffer());
      requests.push({ path: pathname + search, headers: request.headers.toJSON(), body });
      return answer();
    },
  });
  const { origin } = server.url;
  return {
    origin,
    requests,
    /** Config that sends traces here. More keys of the table may follow it. */
    toml: (path = "") => `\n[options.telemetry.otel]\nenabled = true\nendpoint = "${origin}${path}"\n`,
    /** The spans come in the order in which they ended. */
    spans: () => requests.flatMap(({ body }) => spansIn(body)),
    /** Every byte that was sent, to search for what must not be there. */
    text: () => requests.map(({ body }) => body.toString()).join("\n"),
    [Symbol.dispose]: () => void server.stop(true),
  };
}
